#!/bin/sh
# scripts/fetch-model, against a server on this machine that publishes one of module 20's models.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/server.sh
. tests/cli/server.sh

FETCH=scripts/fetch-model

publish() {
    serve
    files=$site/some/model/resolve/main cache=$XDG_CACHE_HOME/kindling/models/some/model
    mkdir -p "$files"
    cp modules/20_transformer/tests/models/llama/* "$files"
}

expect_whole_model() {
    [ "$($FETCH some/model 2>"$output")" = "$cache" ] || fail 'it did not print the folder'
    diff -r "$files" "$cache" || fail 'the cache differs from what is published'
}

expect_refusal() {
    run $FETCH some/model
    expect_failure
    expect_output "$1"
    [ ! -e "$cache/model.safetensors" ] || fail 'there are weights under their final name'
}

break_off() {
    echo weights >"$site/hang-up"
    expect_refusal 'broke off'
    rm "$site/hang-up"
}

test_a_model_is_downloaded_once() {
    publish
    expect_whole_model
    [ "$(downloads)" -eq 4 ]
    : >"$scratch/requests"
    expect_whole_model
    [ "$($FETCH --offline some/model)" = "$cache" ]
    [ ! -s "$scratch/requests" ]
}

test_the_options_hold_back_downloads() {
    publish
    run $FETCH --offline some/model
    expect_failure
    [ ! -s "$scratch/requests" ]
    $FETCH --config some/model
    [ "$(ls "$cache")" = config.json ]
}

test_a_download_carries_on_where_it_broke_off() {
    publish
    break_off
    expect_whole_model
    expect_output 'from byte 5 on'
    grep -q '"GET /store/.*" 206' "$scratch/requests"
}

test_a_server_that_cannot_resume_sends_it_all() {
    publish
    break_off
    touch "$site/no-ranges"
    expect_whole_model
}

test_the_start_of_an_older_version_is_not_reused() {
    publish
    break_off
    echo 'other weights' >"$files/model.safetensors"
    expect_whole_model
}

test_damaged_weights_are_not_kept() {
    publish
    touch "$site/garble"
    expect_refusal 'model.safetensors arrived damaged'
    rm "$site/garble"
    expect_whole_model
}

test_a_run_in_progress_is_left_alone_and_a_killed_one_does_no_harm() {
    publish
    echo weights >"$site/stall"
    $FETCH some/model &
    killed=$!
    await -e "$site/stalled"
    kill -9 $killed
    wait $killed || :
    runs=''
    for _ in 1 2 3; do
        $FETCH some/model &
        runs="$runs $!"
    done
    rm "$site/stall"
    for pid in $runs; do wait "$pid"; done
    expect_whole_model
}

test_what_the_site_lacks_is_named() {
    publish
    mv "$files/model.safetensors" "$files/model.safetensors.index.json"
    expect_refusal 'sharded'
    rm "$files/model.safetensors.index.json"
    expect_refusal 'no model.safetensors'
    rm "$files/config.json"
    expect_refusal 'no such model'
    kill $server
    wait $server || :
    expect_refusal "cannot reach $address"
}

test_only_an_owner_and_a_name_are_accepted() {
    publish
    for name in '' gpt2 a/b/c ../b a/.. /a a/ -a/b 'a/b c' 'a/b?x' 'a/{b,c}' 'a/b;c'; do
        run $FETCH "$name"
        expect_failure
        expect_output 'no name such as'
    done
    [ ! -s "$scratch/requests" ] && [ ! -e "$XDG_CACHE_HOME" ]
}

run_tests
