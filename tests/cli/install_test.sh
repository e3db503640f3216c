#!/bin/sh
# `make install`, and programs outside the checkout that are built on what it installs.
. tests/cli/harness.sh
. tests/cli/student.sh
. tests/cli/installed.sh

# build COMMAND: in $scratch. pkg-config writes a path's spaces for a shell to read.
build() {
    run sh -c "cd \"\$0\" && $1" "$scratch"
    expect_success
}

expect_training() {
    run "$1"
    expect_success
    awk '/^step/ { loss[n++] = $4 } /about/ { miss = $NF + 1.2 }
         END { exit !(loss[0] > 0.5 && loss[n - 1] < 0.1 && miss * miss < 0.04) }' "$output" ||
        fail 'it did not learn to multiply'
}

expect_features() {
    run env -u KN_CC XDG_CACHE_HOME="$scratch/cache-$1" KN_NAN=1 "$scratch/$1"
    expect_output 'compiled: 10, builds: 1'
    expect_output "version $(pkg-config --modversion kindling)"
    expect_output 'kn_log made the first NaN'
}

test_the_shared_library_serves_c_and_cplusplus() {
    install_library
    expect_success
    expect_output 'your modules       none'
    ! grep -rlF "$PWD/" "$prefix/lib/pkgconfig" "$prefix/include" || fail 'those lead back here'
    [ "$(wc -l <examples/standalone/train.c)" -le 30 ] || fail 'the example is over 30 lines'
    copy_example standalone
    expect_training "$example/train"

    # The user has a header of their own under each of our names.
    mkdir "$scratch/mine"
    for header in runtime/*.h modules/*/*.h; do
        echo '#error this is not Kindling' >"$scratch/mine/${header##*/}"
    done
    cp tests/library/features.c "$scratch"
    flags="-iquote mine -Wall -Wextra -Werror $(pkg-config --cflags --libs kindling)"
    build "${CC:-cc} -std=c11 -Wpedantic features.c $flags -o c"
    expect_features c
    command -v c++ >/dev/null || return 0
    build "c++ -x c++ features.c $flags -o cplusplus"
    expect_features cplusplus
}

test_the_static_library_needs_nothing_that_was_installed() {
    install_library
    rm "$prefix"/lib/libkindling.[sd]*
    cp examples/standalone/train.c tests/library/features.c "$scratch"
    for name in train features; do
        build "${CC:-cc} $name.c $(pkg-config --static --cflags --libs kindling) -o $name"
    done
    nm -g "$prefix/lib/libkindling.a" | awk 'NF == 3 && $2 != "U" && $3 !~ /^_?kn_/' >"$output"
    [ ! -s "$output" ] || fail "it exports names that could be a user's"
    expect_features features
    rm -r "$prefix"
    expect_training "$scratch/train"
}

test_only_what_passes_is_the_students_and_nothing_is_a_stub() {
    start_from solution 01_tensor 06_losses
    start_from stubs 04_activations 07_optimizers
    for file in clip groups optimizers schedule; do
        cp solutions/07_optimizers/$file.c "$work/07_optimizers/"
    done
    printf '%s\n' '#include <stdio.h>' '#include <stdlib.h>' \
        '__attribute__((constructor)) static void sign(void) {' \
        '    if (getenv("SIGN")) puts("by Ann");' '}' >>"$work/07_optimizers/clip.c"
    echo 'not C' >>"$work/06_losses/pairwise.c"
    install_library SRC="$work"
    expect_success
    expect_output 'your modules       01 07'
    expect_output 'reference modules  02 03 04 05 06 08'
    expect_output 'reference stretch  07_optimizers/psgd.c'
    grep -q 'your modules       01 07' "$prefix/include/kindling.h" || fail 'the header is silent'
    nm -g "$prefix/lib/libkindling.a" | grep ' W ' | grep -v ' kn_world$' >"$output" &&
        fail 'it holds stubs, which are weak symbols'
    copy_example standalone
    export SIGN=1
    expect_training "$example/train"
    expect_output 'by Ann'
}

test_stubs_alone_are_refused() {
    start_from stubs 01_tensor
    install_library SRC="$work"
    expect_failure
    expect_output 'passes its tests yet'
    [ ! -e "$prefix" ] || fail 'something was installed'
}

test_destdir_stages_what_will_live_in_prefix() {
    run env DESTDIR="$scratch/stage" make install PREFIX="$scratch/final"
    expect_success
    [ ! -e "$scratch/final" ] || fail 'it wrote to PREFIX itself'
    run cat "$scratch/stage$scratch/final/lib/pkgconfig/kindling.pc"
    expect_output "prefix=$scratch/final"
    refuse_output stage
}

test_a_prefix_that_cannot_work_is_refused() {
    run make install
    expect_output 'say where the library should go'
    run make install PREFIX="$scratch/a:b"
    expect_output "has ':' in it"
    : >"$scratch/file"
    run make install PREFIX="$scratch/file/below"
    expect_failure
    expect_output "$scratch/file"
}

run_tests
