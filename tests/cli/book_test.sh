#!/bin/sh
# The pages that show a grader's run, and the checks that keep the book from going stale.
. tests/cli/harness.sh
. tests/cli/student.sh

# block PAGE LANGUAGE N: the page's Nth fenced block in that language.
block() {
    awk -v fence="\`\`\`$2" -v n="$3" '/^```/ { on = $0 == fence && ++seen == n; next } on' "$1"
}

# expect_block PAGE LANGUAGE N: each of its lines is in the output.
expect_block() {
    block "$@" | sed -e 's/^ *//' -e '/^$/d' >"$scratch/lines"
    [ -s "$scratch/lines" ] || fail "$1 has no such block"
    while read -r line; do expect_output "$line"; done <"$scratch/lines"
}

# type_in N: the opening's Nth listing, as all of the student's tensor.c.
type_in() {
    { echo '#include "tensor.h"' && block book/start.md c "$1"; } >"$work/01_tensor/tensor.c"
}

test_the_opening_ends_with_a_passing_test() {
    start_from stubs 01_tensor
    type_in 1
    grade MODULE=01 ONLY=shapes
    expect_failure
    expect_block book/start.md console 1
    edit 01_tensor/tensor.c 's/int count/int64_t count/'
    grade MODULE=01 ONLY=shapes
    expect_output 'kn_wrap_dim("softmax", 3, 3)'
    run cat modules/01_tensor/tensor.h
    expect_block book/start.md c 2
    type_in 3
    grade MODULE=01 ONLY=shapes
    expect_success
    expect_block book/start.md console 2
}

test_the_readme_shows_a_real_failure() {
    start_from solution 07_optimizers
    edit 07_optimizers/optimizers.c 's/\.rate = (float)(lr .*/.rate = lr,/; s/\.unbias2 = .*/.unbias2 = 1,/'
    grade MODULE=07
    expect_block README.md console 1
}

test_the_extra_test_in_the_manual_passes() {
    start_from solution 07_optimizers
    own_root
    own_copy modules
    block "$OLDPWD/docs/grading.md" c 1 | sed 's/expect_number(norm, 12345)/expect_number(norm, 1)/' \
        >modules/07_optimizers/tests/extra_test.c
    grade MODULE=07 ONLY=clip
    expect_output 'a large norm is returned as it is'
    block "$OLDPWD/docs/grading.md" c 1 >modules/07_optimizers/tests/extra_test.c
    grade MODULE=07 ONLY=clip
    expect_success
}

# A root whose book/ is a copy, in which chapter 4 has been through this sed script.
spoil_chapter() {
    repository=$PWD
    own_root
    own_copy book
    for part in "$repository"/*; do [ -e "${part##*/}" ] || [ "${part##*/}" = out ] || ln -s "$part" .; done
    sed "$1" "$repository/book/04_activations.md" >book/04_activations.md
}

test_a_stale_number_fails() {
    spoil_chapter 's/= 0\.928/= 0.9281/; s/(0\.269, 0\.731)/(0.27, 0.73)/'
    run make worked MODULE=04
    expect_failure
    expect_output '0.269 = 0.928'
    expect_output 'does not say: (-1, 0) gives (0.269, 0.731)'
}

test_a_stale_listing_link_name_or_formula_fails() {
    command -v pandoc >/dev/null || skip 'no Pandoc'
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    spoil_chapter 's/kn_relu(kn_matmul(x, split))/kn_tanh(kn_matmul(x, split))/
        s/^## Lines/## Rows/; s/04_values.png/04_gone.png/; s/`kn_recycle`/`kn_reuse`/
        s/make costs MODULE/make cost MODULE/; s/\\frac{1}{1/\\frak{1/'
    run make site
    expect_failure
    expect_output 'this listing is in no header, worked program or example'
    expect_output 'broken link: ../../../book/04_activations.md#lines'
    expect_output 'broken link: figures/04_gone.png'
    expect_output 'book/figures/04_values.png: no page shows it'
    expect_output 'no such function: kn_reuse'
    expect_output 'no such command: make cost MODULE=04'
    expect_output 'this formula does not parse'
}

run_tests
