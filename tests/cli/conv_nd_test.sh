#!/bin/sh
# Module 10's stretch layers, in networks that learn from the bundled text and digits.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

# expect_loss_under NAME LIMIT
expect_loss_under() {
    loss=$(sed -n "s/^$1: .* a loss of \([0-9.]*\) .*/\1/p" "$output")
    awk -v loss="$loss" -v limit="$2" 'BEGIN { exit !(loss != "" && loss < limit) }' ||
        fail "the loss on $1 is '$loss', expected under $2"
}

# The characters' own frequencies give 3.3, and a guess among the videos' 40 classes gives 3.7.
test_a_sequence_and_a_video_network_learn() {
    run make costs MODULE=10 KERNELS=fast STEPS=150
    expect_success
    expect_loss_under 'the next character' 3.1
    expect_loss_under 'moving digits' 3
}

run_tests
