# shellcheck shell=sh disable=SC2154 # harness.sh sets $scratch
# What the tests of the installed library share.

# install_library OPTION...: into $prefix, where pkg-config then looks first.
install_library() {
    prefix="$scratch/Ann's library"
    export PKG_CONFIG_PATH="$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
    run make install PREFIX="$prefix" "$@"
}

# copy_example NAME: builds examples/NAME outside the checkout, in $example.
copy_example() {
    example=$scratch/$1
    cp -R "examples/$1" "$example"
    run make -B -C "$example"
    expect_success
}
