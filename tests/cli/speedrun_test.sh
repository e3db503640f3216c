#!/bin/sh
# The speedrun milestone, which is also where module 12's optimised build is checked.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

speedrun() { run make milestone NAME=speedrun SRC=solutions OUT="$scratch/out" "$@"; }

test_every_rung_is_right() {
    speedrun
    expect_success
    expect_output 'Gate met: 0 wrong products'
    expect_output 'microkernel'
    command -v gnuplot >/dev/null || return 0
    for picture in ladder roofline; do
        [ -s "$scratch/out/speedrun/$picture.png" ] || fail "no $picture.png"
    done
}

test_a_file_that_is_not_openblas() {
    echo 'some notes' >"$scratch/notes.txt"
    speedrun OPENBLAS="$scratch/notes.txt"
    expect_failure
    expect_output 'notes.txt is not an OpenBLAS library'
}

run_tests
