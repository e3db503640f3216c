#!/bin/sh
# The capstone milestone on a small budget, with entries in a scratch folder.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

enter() {
    run make milestone NAME=capstone SRC=solutions ENTRY="$scratch/entry.c" OUT="$scratch/out" \
        BUDGET=20
}

# write_entry SED_SCRIPT: the baseline, made small, and changed further by the script.
write_entry() {
    sed -e 's/train_baseline/train_entry/; s/width = 128, .layers = 4/width = 32, .layers = 1/' \
        -e "$1" milestones/capstone/baseline.c >"$scratch/entry.c"
}

expect_no_record() { [ ! -e "$scratch/out/capstone/entries-20.json" ] || fail 'it was recorded'; }

test_the_first_entry_is_the_baseline_and_later_ones_join_the_table() {
    enter
    expect_output 'a copy of the baseline'
    losses=$(awk -F '|' '/^\| (baseline|entry 1)/ { print $3, $5, $6 }' "$output" | uniq -c)
    echo "$losses" | grep -Eq '^ *2 .* 809856 +3.239' || fail "the two rows differ: $losses"
    write_entry 's|// This is the place.*|kn_halve_model(model, KN_BFLOAT16);|'
    cp "$scratch/entry.c" "$scratch/mine.c"
    enter
    expect_success
    cmp "$scratch/entry.c" "$scratch/mine.c"
    cmp "$scratch/out/capstone/entry-20-2.c" "$scratch/mine.c"
    grep -q '^| entry 2  \*' "$scratch/out/capstone/report.md" || fail 'entry 2 is not on the front'
    grep -q '^| baseline   ' "$scratch/out/capstone/report.md" || fail 'the baseline is still on it'
}

test_an_entry_that_does_not_compile_gets_the_compilers_message() {
    write_entry 's/contest.vocabulary/contest.alphabet/'
    enter
    expect_failure
    expect_output 'entry.c does not compile'
    expect_output 'alphabet'
}

test_one_step_past_the_budget_is_stopped() {
    write_entry 's/\.steps = steps/.steps = steps + 1/'
    enter
    expect_failure
    expect_output 'past its budget of 20 GFLOP'
    expect_no_record
}

test_a_model_that_sees_the_future_is_caught() {
    attention='(KnSelfAttention *)kn_get_submodule(model, "blocks.0.attention")'
    write_entry "s|// This is the place.*|($attention)->options.causal = false;|"
    enter
    expect_failure
    expect_output 'sees the future: its logits moved'
    expect_no_record
}

test_a_damaged_record_is_left_alone() {
    mkdir -p "$scratch/out/capstone"
    echo '[{"loss": 2}]' >"$scratch/out/capstone/entries-20.json"
    enter
    expect_failure
    expect_output 'is not a list of entries'
    grep -qxF '[{"loss": 2}]' "$scratch/out/capstone/entries-20.json" || fail 'it was replaced'
}

run_tests
