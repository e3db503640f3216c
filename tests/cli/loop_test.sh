#!/bin/sh
# The learner's loop, each command on a planted bug. compare_test.sh and reset_test.sh have the rest.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

round_slices_down() { edit 01_tensor/views.c 's|(end - start - 1) / step + 1|(end - start) / step|'; }

test_a_failure_ends_with_commands_that_can_be_pasted() {
    start_from solution 01_tensor
    round_slices_down
    own_root
    run make check MODULE=01 SRC="$work"
    expect_output 'make debug MODULE=01 ONLY=slice SRC='
    run sh -c "$(sed -n 's/^ *\(make hint .*work.\)$/\1/p' "$output")"
    expect_output 'Hint 1 of 3'
}

test_hint_takes_one_step_a_call_and_starts_again() {
    start_from solution 01_tensor
    round_slices_down
    own_root
    run make hint SRC="$work"
    expect_output 'The number of steps rounds up'
    refuse_output 'Hint 2'
    run make hint SRC="$work"
    expect_output 't[1:6:2] takes elements'
    refuse_output 'Hint 3'
    run make hint SRC="$work"
    expect_output 'wrap dim, and fail unless step is at least 1'
    refuse_output 'view->'
    edit 01_tensor/views.c 's|view->offset += start|view->offset = start|; s|(end - start) / step|(end - start - 1) / step + 1|'
    run make hint SRC="$work"
    expect_output 'Hint 1 of 3'
    expect_output 'with an offset of its own'
}

# await TEXT: until the watcher has printed it. The limit only keeps a broken one from hanging.
await() {
    tries=0
    until grep -qF -e "$1" "$output"; do
        [ $((tries += 1)) -lt 1200 ] || fail "the watcher never printed: $1"
        sleep 0.1
    done
}

test_watch_sees_a_rename_with_an_old_time_and_moves_on() {
    start_from solution 01_tensor
    round_slices_down
    : >"$output"
    make watch SRC="$work" >>"$output" 2>&1 &
    watcher=$!
    trap 'kill $watcher' EXIT
    await 'Watching'
    expect_output 'slice: a step of 2'
    cp solutions/01_tensor/views.c "$work/saving"
    touch -r "$work/01_tensor/views.c" "$work/saving"
    mv "$work/saving" "$work/01_tensor/views.c"
    await 'work/02_kernels. Ctrl-C'
    expect_output '01_tensor passes'
    expect_output 'broadcast: to do'
}

# debug DEBUGGER COMMAND...
debug() {
    command -v "$1" >/dev/null || skip "no $1"
    debugger=$1
    shift
    printf '%s\n' "$@" quit | make debug SRC="$work" DEBUGGER="$debugger" >"$output" 2>&1 || true
    ! grep -Eq 'ptrace|not allowed to attach' "$output" || skip 'this machine allows no debugger'
}

test_gdb_stops_in_the_function_and_at_the_check() {
    start_from solution 01_tensor
    round_slices_down
    debug gdb 'tensor &*t' continue
    expect_output 'dim=0, start=0, end=5'
    expect_output '&*t = [0, 1, 2, 3, 4]'
    expect_output 'The check at modules/01_tensor/tests/views_test.c'
}

test_gdb_shows_the_line_of_a_crash() {
    start_from solution 01_tensor
    edit 01_tensor/views.c 's|view->offset += start|view->strides[dim + 40] = 1; &|'
    debug gdb continue 'print dim + 40'
    expect_output ' = 40'
}

test_lldb_stops_in_the_function() {
    start_from solution 01_tensor
    round_slices_down
    debug lldb
    expect_output 'start=0, end=5, step=2) at views.c'
}

test_diff_hides_what_does_not_pass() {
    start_from solution 01_tensor
    round_slices_down
    edit 01_tensor/views.c 's|^KnTensor \*kn_alias.*|/* } */ & // my "own" }|'
    run make diff SRC="$work"
    expect_success
    expect_output 'my "own" }'
    expect_output 'static void destroy_tensor'
    expect_output 'Hidden until yours passes: slice.'
    refuse_output clamp_bound
    run make diff SRC="$work" ONLY=slice SPOIL=1
    expect_output '(end - start - 1) / step + 1'
    expect_output 'static int64_t clamp_bound'
    refuse_output kn_raw_permute
}

test_blame_names_a_module_that_passes_its_own_tests() {
    start_from solution 01_tensor 02_kernels 03_autograd
    run make blame MODULE=03 ONLY=backward SRC="$work"
    expect_success
    expect_output 'nothing to blame'
    edit 01_tensor/tensor.c 's|kn_full(t->shape, value,|kn_full(t->shape, t->node ? 2 * value : value,|'
    run make blame MODULE=03 ONLY=backward SRC="$work" ROUNDS=1
    expect_failure
    expect_output 'The fault is in your 01_tensor.'
    expect_output '01 tensor against the reference'
}

test_blame_does_not_excuse_the_module_itself() {
    start_from solution 01_tensor 02_kernels
    edit 02_kernels/iterator.c 's|^KnShape kn_broadcast_shapes.*{|& return a;|'
    run make blame MODULE=02 ONLY=broadcast SRC="$work"
    expect_output 'fails on the reference modules too'
}

# The square root of a negative gradient, in the optimised build alone.
test_a_milestone_is_blamed_and_its_nan_named_and_its_graph_drawn() {
    start_from solution 04_activations 05_layers
    edit 05_layers/linear.c '/^void kn_linear_backward/a\
#ifdef __OPTIMIZE__\
grad = kn_sqrt(grad);\
#endif
'
    run make blame NAME=xor SRC="$work" ROUNDS=1
    expect_output 'The fault is in your 05_layers.'
    run make milestone NAME=xor SRC="$work" OUT="$scratch/out" NAN=1 GRAPH=1
    expect_failure
    expect_output 'kn_linear_backward made the first NaN, in the backward pass'
    expect_output 'make blame NAME=xor'
    grep -q 'label="linear' "$scratch/out/xor/graph.dot" || fail 'the graph has no linear'
}

test_check_names_a_nan_and_draws_the_graph() {
    start_from solution 03_autograd
    edit 03_autograd/arithmetic.c 's|^void kn_mul_backward.*{|& grad = kn_sqrt(kn_neg(kn_exp(grad)));|'
    own_root
    run make check MODULE=03 ONLY=mul SRC="$work" GRAPH=1
    expect_output 'kn_mul_backward made the first NaN, in the backward pass'
    grep -q 'label="mul' out/graph.dot || fail 'the graph has no mul'
}

test_check_does_not_trace_a_nan_that_the_test_planted() {
    start_from solution 13_compiler
    edit 13_compiler/row_code.c 's|top%d = to_rank(%s) > top%d ? to_rank|top%d = %s > from_rank(top%d) ? to_rank|'
    run make check MODULE=13 ONLY=generate_rows SRC="$work"
    expect_output 'a maximum may be negative, infinite or NaN'
    refuse_output 'first NaN'
}

test_a_stretch_link_error_is_not_remembered_against_the_core() {
    start_from solution 03_autograd
    echo "// $scratch" >>"$work/03_autograd/graph.c"
    printf 'void nowhere(void);\nvoid call(void) { nowhere(); }\n' >>"$work/03_autograd/recompute.c"
    run make check MODULE=03 STRETCH=1 SRC="$work"
    expect_output nowhere
    run make SRC="$work"
    grep -q '^03 .* 100 of 100 points' "$output" || fail 'the core does not pass'
}

test_compile_commands_compile() {
    own_root
    run make compile_commands.json
    expect_success
    # The arguments of the entry for a file that includes earlier modules' headers, one on a line.
    sed -n '\|"file": "modules/05_layers/linear.c"|,/]/s/^   "\(.*\)",*$/\1/p' compile_commands.json |
        sed 's|^modules/05_layers/linear.c|solutions/05_layers/linear.c|' >"$scratch/arguments"
    xargs sh -c '"$@" -fsyntax-only' sh <"$scratch/arguments" || fail 'the command does not compile'
    grep -q solutions/05 "$scratch/arguments" || fail 'there is no entry'
}

run_tests
