#!/bin/sh
# make browser, with its page in headless Chromium. browser_check.js is the part that runs there.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

needs_wasm() { scripts/probe-wasm >/dev/null 2>&1 || skip 'no Clang for WebAssembly'; }

needs_chromium() {
    needs_wasm
    chromium=$(command -v chromium || command -v chromium-browser || command -v google-chrome) ||
        skip 'no Chromium'
}

# The seed is not the default one, since the pixels' statistics depend on it.
train_digits() {
    run make milestone NAME=digits SRC=solutions OUT="$scratch/out" SEED=3 "$@"
    expect_output Saved
}

train_writer() {
    for _ in $(seq 100); do echo '</script><i>Größe & "言葉" 🙂'; done >"$scratch/text"
    run make milestone NAME=shakespeare SRC=solutions DATA="$scratch/text" OUT="$scratch/out" \
        CONTEXT=16 BATCH=2 "$@"
    expect_output Saved
}

build_page() { run make browser SRC=solutions OUT="$scratch/out" "$@"; }

# Leaves the console in $output. Chromium's own sandbox refuses root, and no host name resolves.
open_page() {
    page=$scratch/out/browser
    {
        cat "$page/index.html" && echo '<script>'
        cat "$page/native.js" tests/cli/browser_check.js && echo '</script>'
    } >"$page/check.html"
    : >"$page/log"
    "$chromium" --headless --no-sandbox --disable-gpu --disable-background-networking \
        --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr \
        --user-data-dir="$scratch/profile" "file://$page/check.html" >"$page/log" 2>&1 &
    for _ in $(seq 1200); do
        if grep -q 'found: no more' "$page/log" || ! kill -0 $! 2>/dev/null; then break; fi
        sleep 0.1
    done
    kill $! 2>/dev/null || true
    wait $! || true
    grep CONSOLE "$page/log" >"$output" || fail "Chromium ran nothing: $(tail "$page/log")"
}

expect_native_logits() {
    expect_output 'the digit logits match'
    expect_output 'the text logits match'
}

test_the_page_reads_and_writes_as_the_native_models_do() {
    needs_chromium
    train_digits
    train_writer STEPS=120
    build_page
    expect_success
    open_page
    expect_native_logits
    expect_output 'the mouse drew 0123456789.'
    expect_output 'the touch drew 0123456789.'
    expect_output 'with no prompt it wrote 1000 characters'
    expect_output 'the vocabulary is shown'
    expect_output 'it wrote </script><i>Größe & "言葉" 🙂 </script><i>Größe'
    expect_output 'it added 0 elements'
    expect_output 'cannot read Ж (U+0416), a tab, 🦉 (U+1F989).'
    expect_output 'The WebAssembly stopped: kindling: encode'
}

# This one has delta attention, latent attention, and a context that no weight's shape tells.
test_a_variant_has_the_native_logits() {
    needs_chromium
    train_digits EPOCHS=1
    train_writer STEPS=10 VARIANT=hybrid
    build_page VARIANT=hybrid
    expect_success
    open_page
    expect_native_logits
}

# only_in_wasm CODE: a student's module 04 that passes natively, and starts with this for the page.
only_in_wasm() {
    start_from solution 04_activations
    { printf '#ifdef __wasm__\n%b\n#endif\n' "$1" && cat solutions/04_activations/pointwise.c; } \
        >"$work/04_activations/pointwise.c"
    build_page SRC="$work"
    expect_output 'your modules       04'
}

test_the_page_runs_the_students_own_code() {
    needs_chromium
    train_digits EPOCHS=1
    train_writer STEPS=10
    only_in_wasm '#include <math.h>\n#define expf(x) expf(1.01F * (x))'
    open_page
    expect_output 'the digit logits match'
    expect_output 'the text logits differ'
    only_in_wasm '#include <immintrin.h>\n__m256 twice(__m256 x) { return _mm256_add_ps(x, x); }'
    expect_failure
    expect_output 'does not compile for WebAssembly'
    only_in_wasm 'int mlp_new(int width) { return width; }'
    expect_failure
    expect_output 'make that helper static'
}

test_a_missing_or_damaged_model_is_named() {
    needs_wasm
    build_page
    expect_failure
    expect_output 'Train it first: make milestone NAME=digits'
    train_digits EPOCHS=1
    train_writer STEPS=1
    build_page VARIANT=latent
    expect_failure
    expect_output 'Train it first: make milestone NAME=shakespeare VARIANT=latent'
    echo '{"context": 64}' >"$scratch/out/shakespeare/sizes.json"
    build_page
    expect_failure
    expect_output 'sizes.json: Object item not found: width'
    [ ! -e "$scratch/out/browser/index.html" ] || fail 'a page was written'
}

run_tests
