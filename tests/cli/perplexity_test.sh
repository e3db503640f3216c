#!/bin/sh
# The perplexity milestone, and the weights that it compares, on module 20's tiny models.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

use() {
    model="$scratch/$1"
    cp -R "modules/20_transformer/tests/models/$1" "$model"
    cp "tests/fixtures/logits/$1.json" "$model/logits.json"
    head -c 2000 datasets/tinyshakespeare.txt >"$scratch/text"
}

measure() {
    run make milestone NAME=perplexity SRC=solutions MODEL="$model" DATA="$scratch/text" "$@"
}

# expect_row NAME CONDITION: an awk condition on that row's perplexity and kl.
expect_row() {
    awk -v name="$1" "\$1 == name { perplexity = \$2; kl = \$3; ok = $2 } END { exit !ok }" \
        "$output" || fail "expected $2 for $1"
}

# 150 tokens are two whole windows and part of a third. The figure is from transformers, in float64.
test_float32_has_hugging_faces_perplexity_and_fewer_bits_stray_further() {
    use gpt2
    measure TOKENS=150
    expect_success
    expect_output '150 tokens, in windows of 64'
    expect_row float32 'perplexity > 284.31 && perplexity < 284.33 && kl == 0'
    expect_row int8 'kl > 0 && kl < 0.001'
    expect_row int4 'kl > 0.001 && kl < 0.1'
}

# Byte 9,504 is the last norm's first gain, which becomes 32. With all of the head in integers, the
# divergences would be 0.0027 and 0.22.
test_an_input_with_a_huge_gain_stays_in_floats() {
    use gpt2
    printf '\0\0\0B' | dd of="$model/model.safetensors" bs=1 seek=9504 conv=notrunc 2>/dev/null
    measure TOKENS=150
    expect_output 'no logits to compare with'
    expect_row int8 'kl > 0 && kl < 0.002'
    expect_row int4 'kl > 0 && kl < 0.14'
}

test_a_short_text_is_read_whole_and_an_empty_one_is_refused() {
    use llama
    printf 'abc' >"$scratch/text"
    measure
    expect_success
    expect_output '2 tokens, in windows of 2'
    : >"$scratch/text"
    measure
    expect_failure
    expect_output 'nothing to predict'
}

test_unknown_weights_and_int4_without_the_stretch_exercises_are_refused() {
    use gpt2
    run make milestone NAME=gpt2 SRC=solutions MODEL="$model" WEIGHTS=int2
    expect_failure
    expect_output 'expected float32, int8 or int4'
    run make milestone NAME=gpt2 SRC=solutions MODEL="$model" WEIGHTS=int4 STRETCH=0
    expect_failure
    expect_output 'add STRETCH=1'
}

run_tests
