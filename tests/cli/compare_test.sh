#!/bin/sh
# make compare, and the judging of emitted outputs from outside the student's process.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

compare() { run make compare MODULE=01 SRC="$work" SEED=1 "$@"; }

test_correct_code_agrees_and_its_extra_allocation_shows() {
    start_from solution 01_tensor
    edit 01_tensor/tensor.c 's|^int64_t kn_numel.*{|& kn_free(kn_alloc(5000));|'
    compare ONLY=shapes
    expect_success
    expect_output 'agrees on 80 cases'
    grep -Eq '^  shapes .* 5000 B +0 B +[1-9][0-9]* +0$' "$output" || fail 'the costs lack it'
}

test_a_disagreement_is_shrunk() {
    start_from solution 01_tensor
    edit 01_tensor/tensor.c 's|^int64_t kn_numel.*{|& if (shape.ndim >= 2 \&\& shape.size[1] >= 3) return 1;|'
    compare ONLY=shapes
    expect_failure
    expect_output 'disagrees'
    expect_output '(1, 3)'
    expect_output 'make debug MODULE=01 ONLY=shapes SEED='
}

# with_output CODE: kn_numel is right, so that the checks inside pass, but first runs the code.
with_output() {
    start_from solution 01_tensor
    edit 01_tensor/tensor.c "s|^int64_t kn_numel.*{|& extern FILE *emitted; int test_number(void), case_number(void); if (emitted) { $1 }|
        1s|^|#include <stdio.h>\\
|"
    compare ONLY=shapes
    expect_failure
}

# forge VALUES: a line in place of the test's own, which also claims a huge tolerance.
forge() {
    with_output "fprintf(emitted, \"%d\\\\t%d\\\\tnumel\\\\tnumber\\\\t()\\\\t1e9\\\\t1e9\\\\t$1\\\\n\", test_number(), case_number()); fflush(emitted); emitted = 0;"
}

test_missing_output_disagrees() {
    with_output 'emitted = 0;'
    expect_output 'numel is missing'
}

test_malformed_output_disagrees() {
    with_output 'fputs("junk\\n", emitted);'
    expect_output 'numel is malformed'
    forge '1x'
    expect_output 'one that is no number'
}

test_a_wrong_value_disagrees_whatever_tolerance_it_claims() {
    forge 1234.5
    expect_output 'yours      1234.5'
    forge nan
    expect_output 'yours      nan'
}

test_extra_output_disagrees() {
    start_from solution 01_tensor
    printf '%s\n' '#include <stdio.h>' 'extern FILE *emitted;' \
        '__attribute__((destructor)) static void add(void) { if (emitted) fputs("more", emitted); }' \
        >>"$work/01_tensor/tensor.c"
    compare ONLY=shapes
    expect_failure
    expect_output 'is followed by more'
}

test_a_huge_file_is_not_read() {
    with_output 'fseek(emitted, 40 << 20, SEEK_SET);'
    expect_output 'too large'
}

test_stubs_do_not_agree() {
    start_from stubs 01_tensor
    compare
    expect_failure
    refuse_output 'agrees'
}

# The reference runs on other draws, so this fails if a test emits a random result.
test_no_output_depends_on_the_draws() {
    for module in 01 05 08 17 18; do
        run make compare MODULE=$module SRC=solutions SEED=1 ROUNDS=1 COSTS=0 STRETCH=1
        expect_success
    done
}

run_tests
