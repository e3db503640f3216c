#!/bin/sh
# One epoch of the fashion_cnn milestone, where Fashion-MNIST is there without a download.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

test_one_epoch_learns_and_shows_its_filters() {
    scripts/fetch-fashion-mnist --offline >/dev/null 2>&1 || skip 'Fashion-MNIST is not installed'
    run make milestone NAME=fashion_cnn SRC=solutions EPOCHS=1 OUT="$scratch/out"
    expect_output 'The model has 20490 weights'
    expect_output "The first layer's filters"
    expect_output 'What each filter finds in a boot'
    refuse_output 'memory grew'
    accuracy=$(sed -n 's/.* \([0-9]*\)\.[0-9]*% of the test set is right.*/\1/p' "$output")
    [ "${accuracy:-0}" -ge 87 ] || fail "the accuracy is ${accuracy:-missing}, expected 87% or more"
    if [ "$accuracy" -ge 90 ]; then expect_success; else expect_failure; fi
    command -v gnuplot >/dev/null || return 0
    for picture in filters features; do
        [ -s "$scratch/out/fashion_cnn/$picture.png" ] || fail "no $picture.png"
    done
}

run_tests
