#!/bin/sh
# The finetune milestone, on module 20's tiny models.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

models=modules/20_transformer/tests/models

tune() {
    run make milestone NAME=finetune SRC=solutions MODEL="$models/gpt2" DATA="$scratch/text" \
        OUT="$scratch/out" TOKENS=5 "$@"
}

write_text() { for _ in $(seq 60); do echo 'to be or not to be'; done >"$scratch/text"; }

test_adapters_lower_the_loss_and_give_it_again_from_their_file() {
    write_text
    for family in gpt2 llama; do
        tune MODEL="$models/$family" STEPS=30 CONTEXT=32
        expect_success
        gate=$(grep 'Gate met' "$output")
        tune MODEL="$models/$family" CONTEXT=32 ADAPTERS="$scratch/out/finetune/adapters.safetensors"
        expect_output "$gate"
        refuse_output 'weights learn'
    done
    tune ADAPTERS="$scratch/out/finetune/adapters.safetensors"
    expect_failure
    expect_output 'adapters.safetensors: '
}

test_learning_what_the_held_out_text_lacks_misses_the_gate() {
    printf '%0900d' 0 >"$scratch/text"
    for _ in $(seq 4); do printf 'abcdefgijklmnopqrsuvwxyz!'; done >>"$scratch/text"
    tune STEPS=300 CONTEXT=16
    expect_failure
    expect_output 'Gate missed'
}

test_what_cannot_be_tuned_on_is_refused() {
    echo 'too short' >"$scratch/text"
    tune
    expect_failure
    expect_output 'fine-tuning takes at least 200'
    write_text
    tune STRETCH=0
    expect_output 'add STRETCH=1'
    tune ADAPTERS="$scratch/none"
    expect_failure
    expect_output "$scratch/none"
    [ ! -e "$scratch/out" ] || fail 'it started to train'
}

run_tests
