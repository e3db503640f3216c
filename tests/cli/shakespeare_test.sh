#!/bin/sh
# The shakespeare milestone, for a few steps on short texts.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

# train OPTION...: on $scratch/text, with steps small enough to take a few milliseconds.
train() {
    run make milestone NAME=shakespeare SRC=solutions DATA="$scratch/text" OUT="$scratch/out" \
        CONTEXT=16 BATCH=2 "$@"
}

model() { echo "$scratch/$1/shakespeare/model.safetensors"; }

test_a_text_in_any_language_is_learnt_however_it_was_saved() {
    for _ in $(seq 150); do printf 'Größe, слово, 言葉 🙂\n'; done >"$scratch/clean"
    train STEPS=40 DATA="$scratch/clean" OUT="$scratch/clean-out"
    expect_success
    expect_output '2850 characters of 15 kinds'
    expect_output 'no position sees the future'
    expect_output 'Attention in layer 3'
    grep -q '言' "$scratch/clean-out/shakespeare/tokenizer.json" || fail 'no tokenizer was saved'
    { printf '\357\273\277' && awk '{ printf "%s\r\n", $0 }' "$scratch/clean"; } >"$scratch/text"
    train STEPS=40
    expect_success
    cmp "$(model out)" "$(model clean-out)"
}

test_bf16_products_learn_other_weights_or_say_why_they_cannot() {
    for _ in $(seq 150); do echo 'to be or not to be'; done >"$scratch/text"
    for precision in float32 bf16; do
        train STEPS=30 PRECISION=$precision OUT="$scratch/$precision"
        expect_success
    done
    ! cmp -s "$(model float32)" "$(model bf16)" || fail 'the weights are those of float32'
    for case in 'PRECISION=half:expected float32 or bf16' 'STRETCH=0:add STRETCH=1' \
        "KERNELS=plain:needs module 12's kernels"; do
        train STEPS=1 PRECISION=bf16 "${case%:*}"
        expect_failure
        expect_output "${case#*:}"
    done
}

test_an_untrained_model_misses_the_gate() {
    head -c 5000 datasets/tinyshakespeare.txt >"$scratch/text"
    train STEPS=1
    expect_failure
    expect_output 'Gate missed'
}

test_each_variant_trains_in_its_own_folder_and_reports_its_cache() {
    for _ in $(seq 150); do echo 'to be or not to be'; done >"$scratch/text"
    for case in multi-head:4096 multi-query:1024 grouped-query:2048 latent:768 \
        sliding-window:4096 block-sparse:4096 delta:0 hybrid:192 experts:4096; do
        train STEPS=30 VARIANT="${case%:*}"
        expect_success
        expect_output "Its cache takes ${case#*:} bytes a token"
        expect_output 'tokens a second'
        [ -e "$scratch/out/shakespeare/${case%:*}/model.safetensors" ] || fail 'nothing was saved'
    done
    expect_output 'Layer 3 shares its work'
}

test_byte_pairs_are_learnt_alike_by_both_trainers() {
    for _ in $(seq 150); do printf 'Größe, слово, 言葉 🙂\n'; done >"$scratch/text"
    train STEPS=40 VOCABULARY=270
    expect_success
    expect_output '14 merges in'
    expect_output 'counting incrementally'
    expect_output 'tokens of 270 kinds'
    expect_output 'on 283 validation characters' # of 285: the first token, Gr, is not predicted
    train STEPS=1 VOCABULARY=270 STRETCH=0 OUT="$scratch/core"
    expect_output 'recounting in each round'
    cmp "$scratch/out/shakespeare/bpe-270/tokenizer.json" \
        "$scratch/core/shakespeare/bpe-270/tokenizer.json"
}

refuses() {
    message=$1
    shift
    train "$@"
    expect_failure
    expect_output "$message"
    [ ! -e "$scratch/out" ] || fail 'it started to train'
}

test_what_cannot_be_learnt_from_is_refused() {
    refuses "$scratch/text"
    : >"$scratch/text"
    refuses 'has 0 characters'
    printf 'a\000b' >"$scratch/text"
    refuses 'is not UTF-8 text'
    printf '%03000d' 0 >"$scratch/text"
    refuses 'the number of different characters is 1'
    head -c 3000 datasets/tinyshakespeare.txt >"$scratch/text"
    refuses 'only 2700 characters train' CONTEXT=4096
    refuses 'VOCABULARY' VOCABULARY=255
    refuses 'expected one of multi-head' VARIANT=mamba
    refuses 'add STRETCH=1' VARIANT=delta STRETCH=0
    refuses 'lower BATCH or CONTEXT' CONTEXT=1024 BATCH=1024
    dd if=/dev/null of="$scratch/text" bs=1048576 seek=33 2>/dev/null
    refuses 'limit'
}

# Halfway is just after the checkpoint of step 250.
test_an_interrupted_run_ends_with_the_same_bits() {
    command -v pkill >/dev/null || skip 'no pkill'
    head -c 5000 datasets/tinyshakespeare.txt >"$scratch/text"
    train STEPS=504 OUT="$scratch/whole"
    : >"$output"
    make milestone NAME=shakespeare SRC=solutions DATA="$scratch/text" OUT="$scratch/out" \
        CONTEXT=16 BATCH=2 STEPS=504 >"$output" 2>&1 &
    await_halfway $!
    pkill -P "$(pgrep -P $! || echo $!)" || true
    wait $! || true
    [ ! -e "$(model out)" ] || skip 'the run ended before it could be stopped'
    train STEPS=504
    expect_output 'Carrying on from step'
    cmp "$(model out)" "$(model whole)"
}

run_tests
