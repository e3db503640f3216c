#!/bin/sh
# scripts/fetch-fashion-mnist, against a server on this machine that publishes four tiny files.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/server.sh
. tests/cli/server.sh

FETCH=scripts/fetch-fashion-mnist
FILES='train-images-idx3-ubyte train-labels-idx1-ubyte t10k-images-idx3-ubyte t10k-labels-idx1-ubyte'

publish() {
    serve
    cache=$XDG_CACHE_HOME/kindling/fashion-mnist
    for file in $FILES; do
        echo "$file" | gzip >"$site/$file.gz"
        sum=$(echo "$file" | { sha256sum 2>/dev/null || shasum -a 256; })
        echo "${sum%% *}  $file"
    done >"$scratch/sums"
    export KN_FASHION_URL="$address" KN_FASHION_SUMS="$scratch/sums"
    export KN_FASHION_INSTALLED="$scratch/none"
}

expect_full_cache() {
    diff -r "$site" "$cache" || fail 'the cache differs from what is published'
}

# expect_error TEXT: a failure with one line of explanation, and no partial file.
expect_error() {
    expect_failure
    expect_output "$1"
    [ "$(grep -vc '^Downloading ' "$output")" -eq 1 ] || fail 'expected one line'
    [ -z "$(find "$scratch" -name 'partial.*')" ] || fail 'a partial file was left'
}

test_an_installed_copy_needs_no_download() {
    publish
    [ "$(KN_FASHION_INSTALLED=$site $FETCH)" = "$site" ]
    [ "$(downloads)" -eq 0 ]
}

test_files_are_downloaded_once_and_only_the_folder_is_printed() {
    publish
    [ "$($FETCH)" = "$cache" ]
    expect_full_cache
    [ "$($FETCH 2>&1)" = "$cache" ]
    [ "$(downloads)" -eq 4 ]
}

test_damaged_files_are_fetched_again() {
    publish
    $FETCH
    echo other | gzip >"$cache/t10k-images-idx3-ubyte.gz"
    # Without its last byte a file still gives all of its contents.
    whole=$site/train-labels-idx1-ubyte.gz
    head -c $(($(wc -c <"$whole") - 1)) "$whole" >"$cache/train-labels-idx1-ubyte.gz"
    $FETCH
    expect_full_cache
    [ "$(downloads)" -eq 6 ]
}

test_a_wrong_checksum_is_not_kept() {
    publish
    echo other | gzip >"$site/t10k-images-idx3-ubyte.gz"
    run $FETCH
    expect_error 't10k-images-idx3-ubyte.gz has the wrong checksum'
    [ ! -e "$cache/t10k-images-idx3-ubyte.gz" ]
}

test_a_missing_file_is_named() {
    publish
    rm "$site/train-images-idx3-ubyte.gz"
    run $FETCH
    expect_error "answered 404 for $KN_FASHION_URL/train-images-idx3-ubyte.gz"
}

test_offline_says_where_to_put_the_files() {
    publish
    kill $server
    wait $server || :
    run $FETCH
    expect_error "put the four .gz files in $cache"
}

test_the_offline_option_never_downloads() {
    publish
    run $FETCH --offline
    expect_error 'has no intact'
    [ ! -s "$scratch/requests" ]
}

test_a_dropped_connection_is_reported() {
    publish
    touch "$site/hang-up"
    run $FETCH
    expect_error 'broke off'
}

test_an_interrupted_run_leaves_nothing_and_the_next_succeeds() {
    publish
    touch "$site/stall"
    $FETCH &
    fetch=$!
    await -e "$site/stalled"
    [ -z "$(find "$cache" -name '*.gz')" ] || fail 'half a file has its final name'
    kill $fetch
    rm "$site/stall"
    if wait $fetch; then fail 'the interrupted run succeeded'; fi
    [ -z "$(ls "$cache")" ] || fail 'a partial file was left'
    [ "$($FETCH)" = "$cache" ]
}

test_parallel_runs_all_succeed() {
    publish
    runs=''
    for _ in 1 2 3 4; do
        $FETCH &
        runs="$runs $!"
    done
    for pid in $runs; do wait "$pid"; done
    expect_full_cache
}

test_the_committed_sums_match_an_installed_copy() {
    installed=/usr/share/datasets/fashion-mnist
    [ -d $installed ] || skip 'dataset-fashion-mnist is not installed'
    mkdir "$scratch/kindling"
    ln -s $installed "$scratch/kindling/fashion-mnist"
    XDG_CACHE_HOME=$scratch KN_FASHION_INSTALLED=$scratch/none $FETCH --offline
}

run_tests
