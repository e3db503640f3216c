#!/bin/sh
# The options of `make check`, the build behind it, the progress map and the stubs.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

ROUNDS_DOWN='s|(end - start - 1) / step + 1|(end - start) / step|'

test_every_solution_earns_everything() {
    run make check MODULE=all SRC=solutions STRETCH=1
    expect_success
    [ "$(grep -c ' of .* points' "$output")" -eq "$(find modules -name module.json | wc -l)" ] ||
        fail 'a module was left out'
}

test_stubs_earn_nothing() {
    start_from stubs 01_tensor
    grade MODULE=01
    expect_failure
    expect_score 0
    expect_verdict reshape 'to do'
    expect_output "write kn_numel in $work/01_tensor/tensor.c"
}

test_a_module_has_four_names() {
    for name in 02 2 kernels 02_kernels; do
        run make check MODULE=$name SRC=solutions ONLY=broadcast
        expect_success
        expect_output '1 of  1 exercises'
    done
}

test_a_wrong_option_lists_the_choices() {
    run make check MODULE=tensors
    expect_failure
    expect_output '01_tensor'
    run make check MODULE=01 ONLY=slices
    expect_failure
    expect_output 'shapes, strides, storage'
    run make check MODUEL=01
    expect_output 'MODUEL is not an option'
    for bad in STACK=theirs STRETCH=yes SEED=-1 SRC=nowhere; do
        run make check MODULE=01 "$bad"
        expect_failure
        expect_output "$bad is not a"
    done
}

test_options_reach_no_shell_and_come_from_no_environment() {
    # shellcheck disable=SC2016 # it must stay unexpanded
    run make check 'MODULE=$(shell echo 01)`echo 01`'
    # shellcheck disable=SC2016
    expect_output 'no module "$(shell echo 01)`echo 01`"'
    run env ONLY=slice KN_ONLY=slice CK_RUN_CASE=none make check MODULE=01 SRC=solutions
    expect_output '100 of 100 points'
}

test_a_failure_shows_inputs_results_hint_and_reading_without_colour() {
    start_from solution 01_tensor
    edit 01_tensor/views.c "$ROUNDS_DOWN"
    grade MODULE=01
    expect_failure
    expect_output 'slice: a step of 2 takes every other element'
    expect_output 't = [0, 1, 2, 3, 4]'
    expect_output 'expected  shape (3)'
    expect_output 'but 5 / 2 is 2'
    expect_output 'book/01_tensor.md#views'
    refuse_output "$(printf '\033')"
    grep -q 'but 5 / 2 is 2' "$results" || fail 'the JSON lacks the hint'
}

test_an_older_file_is_rebuilt_by_its_content() {
    start_from solution 01_tensor
    grade MODULE=01 ONLY=slice
    expect_success
    edit 01_tensor/views.c "$ROUNDS_DOWN"
    touch -t 200001010000 "$work/01_tensor/views.c"
    grade MODULE=01 ONLY=slice
    expect_verdict slice wrong
}

test_only_the_manifests_sources_are_taken() {
    start_from solution 01_tensor
    echo '#error a stale header' >"$work/01_tensor/tensor.h"
    echo '#error a stray file' >"$work/01_tensor/extra.c"
    grade MODULE=01
    expect_success
}

test_a_file_saved_on_windows_and_a_warning_cost_nothing() {
    start_from solution 01_tensor
    {
        printf '\357\273\277'
        awk '{ printf "%s\r\n", $0 } END { printf "static int unused;" }' solutions/01_tensor/views.c
    } >"$work/01_tensor/views.c"
    grade MODULE=01
    expect_success
}

test_a_missing_function_or_file_is_to_do() {
    start_from solution 01_tensor
    edit 01_tensor/views.c '/^KnTensor \*kn_raw_reshape/,/^}/d'
    grade MODULE=01
    expect_verdict reshape 'to do'
    expect_score 90
    rm "$work/01_tensor/views.c"
    grade MODULE=01
    expect_output 'views.c, which does not exist'
    expect_score 60
}

test_an_old_bug_costs_nothing_unless_the_stack_is_mine() {
    start_from solution 01_tensor 02_kernels
    edit 01_tensor/views.c 's|view->offset += start \* t->strides\[dim\];||'
    grade MODULE=02
    expect_success
    grade MODULE=02 STACK=mine
    expect_verdict cat wrong
}

test_helpers_that_are_not_static_do_not_clash() {
    start_from solution 01_tensor 02_kernels
    echo 'int helper(void) { return 1; } int qsort;' >>"$work/01_tensor/views.c"
    echo 'int helper(void) { return 2; }' >>"$work/02_kernels/matmul.c"
    grade MODULE=02 STACK=mine
    expect_success
}

test_stretch_exercises_count_only_when_asked_for() {
    start_from solution 03_autograd
    echo 'half a thought' >"$work/03_autograd/recompute.c"
    grade MODULE=03
    expect_success
    expect_score 100
    grade MODULE=03 STRETCH=1
    expect_failure
    expect_verdict checkpoint 'does not compile'
}

test_a_seed_gives_its_own_cases_every_time() {
    start_from solution 01_tensor
    edit 01_tensor/views.c 's|^KnTensor \*kn_raw_clone(.*{|& if (t->offset) return kn_full_like(t, 0);|'
    for name in 1 1.again 2; do
        grade MODULE=01 ONLY=contiguous SEED=${name%.again}
        cp "$results" "$scratch/$name"
    done
    cmp "$scratch/1" "$scratch/1.again"
    ! cmp -s "$scratch/1" "$scratch/2" || fail 'SEED changed nothing'
}

test_runs_at_once_do_not_disturb_each_other() {
    start_from solution 01_tensor
    echo "// $scratch" >>"$work/01_tensor/tensor.c"
    jobs=''
    for _ in 1 2 3 4; do
        make -j2 check MODULE=01 SRC="$work" >/dev/null &
        jobs="$jobs $!"
    done
    for job in $jobs; do
        wait "$job" || fail 'a run failed'
    done
}

test_the_map_and_bare_check_find_the_next_exercise() {
    start_from solution 01_tensor
    start_from stubs 02_kernels
    run make SRC="$work"
    expect_success
    expect_output '12 of 12 exercises'
    expect_output 'Next: the exercise broadcast, in module 02'
    edit 01_tensor/views.c "$ROUNDS_DOWN"
    run make SRC="$work"
    expect_output 'Next: the exercise slice, in module 01'
    grade
    expect_verdict slice wrong
}

test_new_stubs_are_appended_and_work_is_kept() {
    start_from solution 01_tensor
    edit 01_tensor/views.c '/^KnTensor \*kn_raw_reshape/,/^}/d'
    cp "$work/01_tensor/views.c" "$scratch/before"
    run make stubs MODULE=01 SRC="$work"
    head -n "$(wc -l <"$scratch/before")" "$work/01_tensor/views.c" | cmp - "$scratch/before"
    grep -q 'kn_todo("kn_raw_reshape")' "$work/01_tensor/views.c" || fail 'no stub was added'
    cmp "$work/01_tensor/tensor.c" solutions/01_tensor/tensor.c
}

run_tests
