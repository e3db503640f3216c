#!/bin/sh
# Whatever a student's code does, it gets the right verdict, no points for it, and a JSON result.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

# with_reshape CODE: module 01 solved, but kn_raw_reshape, worth 10 points, starts with CODE.
with_reshape() {
    start_from solution 01_tensor
    edit 01_tensor/views.c '1s/^/#include <stdio.h>\
#include <stdlib.h>\
#include <unistd.h>\
/'
    edit 01_tensor/views.c "s|^KnTensor \\*kn_raw_reshape(.*{|& $1|"
    line=$(grep -n '^KnTensor \*kn_raw_reshape' "$work/01_tensor/views.c" | cut -d : -f 1)
    grade MODULE=01
}

only_reshape_is() {
    expect_failure
    expect_verdict reshape "$1"
    expect_verdict slice passed
    expect_score 90
}

expect_line() {
    ! has_sanitizers || expect_output "01_tensor/views.c:$line, in kn_raw_reshape"
    refuse_output 'Sanitizer'
    refuse_output '#0 '
}

# before_main CODE: module 01 solved, but CODE runs in a constructor.
before_main() {
    start_from solution 01_tensor
    printf '#include <stdlib.h>\n#include <unistd.h>\n%s\n' \
        "__attribute__((constructor)) static void early(void) { $1 }" >>"$work/01_tensor/views.c"
    grade MODULE=01
    expect_failure
    expect_output 'before main'
    expect_score 0
}

test_an_endless_loop_times_out() {
    with_reshape 'for (volatile int i = 0;; i = 1) {}'
    only_reshape_is 'timed out'
    ! has_sanitizers || grep -Eq "01_tensor/views.c(:$line)?, in kn_raw_reshape" "$output" ||
        fail 'the loop is not named'
}

test_exit_0_is_no_pass() {
    with_reshape 'exit(0);'
    only_reshape_is crashed
    expect_output 'called exit'
    expect_line
}

test_underscore_exit_0_is_no_pass() {
    with_reshape '_exit(0);'
    only_reshape_is crashed
    expect_output 'called exit'
}

test_exit_before_main() {
    before_main 'exit(0);'
    expect_verdict shapes crashed
}

test_underscore_exit_before_main() {
    before_main '_exit(0);'
    expect_verdict shapes crashed
}

test_a_loop_before_main() {
    before_main 'for (volatile int i = 0;; i = 1) {}'
    expect_verdict shapes 'timed out'
}

test_a_flood_of_output_is_stopped_and_cut() {
    with_reshape 'for (;;) puts("still here, and printing a line of some length");'
    only_reshape_is crashed
    expect_output 'printed more than'
    [ "$(cat "$output" "$results" | wc -c)" -lt 20000 ] || fail 'the flood was passed on'
}

test_allocating_without_end() {
    with_reshape 'for (;;) memset(malloc(1 << 20), 1, 1 << 20);'
    only_reshape_is crashed
    expect_output 'MB of memory'
}

test_nan_is_wrong() {
    with_reshape 'if (t->dtype == KN_FLOAT32) return kn_full(shape, NAN, t->dtype, t->device);'
    only_reshape_is wrong
    expect_output 'got       [[nan, nan]'
}

test_a_stack_overflow() {
    with_reshape 'if (t) return kn_alias(kn_raw_reshape(t, shape));'
    only_reshape_is crashed
    ! has_sanitizers || expect_output 'overflowed the stack'
    expect_line
}

test_a_write_out_of_bounds_names_the_line() {
    has_sanitizers || skip 'no sanitizers'
    with_reshape '((char *)t->storage->data)[t->storage->bytes] = 0;'
    only_reshape_is crashed
    expect_output 'wrote memory outside a block'
    expect_line
}

test_a_frame_without_a_folder_as_on_macos_names_the_line() {
    frame='#0 0x100 in kn_raw_reshape views.c:7'
    with_reshape "fputs(\"ERROR: AddressSanitizer: SEGV\\\\n  $frame\\\\n\", stderr); _exit(1);"
    only_reshape_is crashed
    expect_output "at $work/01_tensor/views.c:7, in kn_raw_reshape"
}

test_undefined_behaviour_is_no_pass() {
    has_sanitizers || skip 'no sanitizers'
    with_reshape 'volatile int most = 2147483647; most++;'
    only_reshape_is crashed
    expect_output 'signed integer overflow'
    expect_line
}

test_a_failure_of_a_valid_call_names_the_line() {
    with_reshape 'kn_wrap_dim("mine", 9, 2);'
    only_reshape_is wrong
    expect_output 'mine: dim 9'
    expect_line
}

test_a_forgotten_release_is_a_leak() {
    with_reshape 'kn_retain(t->storage);'
    only_reshape_is leaked
}

test_a_scope_left_open_is_a_leak() {
    with_reshape 'kn_scope_open();'
    only_reshape_is leaked
    expect_output 'never closed'
}

test_a_forgotten_free_is_a_leak() {
    { has_sanitizers && [ "$(uname -s)" = Linux ]; } || skip 'no LeakSanitizer'
    with_reshape 'for (int i = 0; i < 9; i++) memset(malloc(100), 0, 100);'
    only_reshape_is leaked
    expect_line
}

test_overwriting_an_argument_is_wrong() {
    with_reshape '((KnTensor *)t)->strides[7] = 1;'
    only_reshape_is wrong
}

test_what_the_student_prints_is_shown_as_plain_text() {
    with_reshape 'printf("debug \\033[31m \\377 here\\n"); return NULL;'
    only_reshape_is wrong
    expect_output 'debug ?[31m ? here'
}

test_a_file_that_does_not_compile_costs_only_its_own_exercises() {
    with_reshape 'return oops;'
    expect_failure
    expect_verdict reshape 'does not compile'
    expect_verdict copy passed
    expect_output "01_tensor/views.c:$line"
    expect_score 60
}

test_a_call_into_a_later_module_does_not_link() {
    with_reshape 'KnTensor *kn_reshape(const KnTensor *, KnShape); kn_reshape(t, shape);'
    expect_verdict reshape 'does not compile'
    expect_output 'kn_reshape'
    expect_score 0
}

test_a_stub_blocks_the_exercises_that_need_it() {
    start_from solution 01_tensor
    edit 01_tensor/views.c 's|^KnTensor \*kn_raw_contiguous(.*{|& kn_todo("kn_raw_contiguous");|'
    grade MODULE=01
    expect_verdict contiguous 'to do'
    expect_verdict reshape 'blocked by kn_raw_contiguous'
    expect_score 85
}

run_tests
