#!/bin/sh
# The shrink milestone with one epoch for each model, where Fashion-MNIST is there without a download.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

bytes_of() { wc -c <"$scratch/out/shrink/$1.safetensors"; }

shrink() {
    scripts/fetch-fashion-mnist --offline >/dev/null 2>&1 || skip 'Fashion-MNIST is not installed'
    run make milestone NAME=shrink SRC=solutions EPOCHS=1 OUT="$scratch/out" "$@"
    expect_success
}

test_every_version_is_smaller_and_int8_meets_the_gate() {
    shrink
    expect_output 'Gate met'
    expect_output 'on the Pareto front'
    for version in int8 calibrated sparse narrow distilled int4 low-rank; do
        [ $(($(bytes_of $version) * 10)) -lt $(($(bytes_of float32) * 3)) ] ||
            fail "$version takes 30% of float32's bytes or more"
        grep -Eq "^$version .* (7[5-9]|[89][0-9])\.[0-9]+%" "$output" || fail "$version is under 75%"
    done
    command -v gnuplot >/dev/null || return 0
    for picture in size latency; do
        [ -s "$scratch/out/shrink/$picture.png" ] || fail "no $picture.png"
    done
}

test_a_profile_counts_the_arithmetic_of_the_compressed_products() {
    shrink PROFILE=1
    for kernel in int8_matmul int4_matmul sparse_matmul; do
        awk -v kernel=$kernel '$1 == kernel && $6 != "-" { found = 1 } END { exit !found }' \
            "$output" || fail "$kernel has no GFLOP/s"
    done
}

run_tests
