#!/bin/sh
# Speculative decoding in the gpt2 and chat milestones, on module 20's small models.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

models=modules/20_transformer/tests/models

# write MILESTONE FAMILY NAME OPTION...: leaves the text, without the figures, in $scratch/NAME.
write() {
    milestone=$1 model=$scratch/$2 text=$scratch/$3
    [ -d "$model" ] || { cp -R "$models/$2" "$model" && cp "tests/fixtures/logits/$2.json" "$model/logits.json"; }
    shift 3
    status=0
    printf 'one two one two\none two\n' |
        make milestone NAME="$milestone" SRC=solutions MODEL="$model" "$@" >"$output" 2>&1 || status=$?
    sed '1,/Gate met/d; /^\[read /d' "$output" >"$text"
}

expect_drafts() {
    expect_success
    grep -aq 'accepted [1-9][0-9]* of [1-9]' "$output" || fail 'no draft was accepted'
}

test_drafts_leave_the_greedy_text_as_it_is_past_a_full_context() {
    write gpt2 gpt2 plain TEMPERATURE=0 TOKENS=300
    for draft in prompt "$models/gpt2"; do
        write gpt2 gpt2 drafted TEMPERATURE=0 TOKENS=300 DRAFT="$draft"
        expect_drafts
        cmp "$scratch/plain" "$scratch/drafted" || fail "DRAFT=$draft writes another text"
    done
}

test_a_sampled_conversation_is_the_same_with_drafts_from_the_prompt() {
    write chat llama plain TEMPERATURE=0.1 TOKENS=30
    write chat llama drafted TEMPERATURE=0.1 TOKENS=30 DRAFT=prompt
    expect_drafts
    cmp "$scratch/plain" "$scratch/drafted" || fail 'it is another conversation'
}

test_a_helper_with_other_tokens_is_refused() {
    cp -R "$models/gpt2" "$scratch/other"
    sed 's/"X":/"swapped":/; s/"Y":/"X":/; s/"swapped":/"Y":/' "$models/gpt2/tokenizer.json" \
        >"$scratch/other/tokenizer.json"
    write gpt2 gpt2 text DRAFT="$scratch/other"
    expect_failure
    expect_output 'has another vocabulary'
}

run_tests
