#!/bin/sh
# The milestones that need no download, and their checkpoints.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

milestone() { run make milestone SRC=solutions OUT="$scratch/out" "$@"; }

expect_pictures() {
    command -v gnuplot >/dev/null || return 0
    for picture; do
        [ "$(head -c 4 "$scratch/out/$picture" | tail -c 3)" = PNG ] || fail "no picture $picture"
    done
}

# flowers: a table in which colour and size together give the kind.
flowers() {
    awk 'BEGIN {
        print "size,colour,kind"
        for (i = 0; i < 200; i++) {
            size = (i * 37) % 100; red = (i % 3 == 0); rose = ((size > 50) == red)
            printf "%d.5,%s,%s\n", size, (red ? "red" : "blue"), (rose ? "rose" : "iris")
        }
    }'
}

test_xor() {
    milestone NAME=xor
    expect_success
    expect_output 'and the hidden layer 4'
    expect_pictures xor/boundary.png xor/loss.png
}

test_digits() {
    milestone NAME=digits
    expect_success
    expect_output 'Gate met'
    expect_output 'Confusion matrix'
    refuse_output 'Earned'
    expect_pictures digits/loss.png digits/accuracy.png digits/confusion.png digits/wrong.png
}

test_a_missed_gate_is_a_failure() {
    milestone NAME=digits EPOCHS=1
    expect_failure
    expect_output 'Gate missed'
}

test_an_unknown_milestone_lists_the_choices() {
    milestone NAME=mnist
    expect_failure
    expect_output 'fashion_mlp'
}

test_only_modules_that_pass_are_linked_and_all_are_needed_to_earn() {
    start_from solution 01_tensor 02_kernels 03_autograd 04_activations 05_layers 06_losses
    start_from stubs 07_optimizers
    own_root
    milestone NAME=xor SRC="$work"
    expect_success
    expect_output 'your modules       01 02 03 04 05 06'
    expect_output 'run it on your own modules 07.'
    cp solutions/07_optimizers/*.c "$work/07_optimizers/"
    # Only the student's own code would print this.
    printf '#include <stdio.h>\n%s\n' \
        '__attribute__((constructor)) static void mine(void) { puts("my optimizer"); }' \
        >>"$work/07_optimizers/optimizers.c"
    milestone NAME=xor SRC="$work"
    expect_output 'my optimizer'
    expect_output 'Earned'
    run make SRC="$work"
    expect_output 'xor             earned'
}

test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model() {
    flowers >"$scratch/clean.csv"
    milestone NAME=table DATA="$scratch/clean.csv"
    expect_success
    expect_output 'baseline of 47.5%'
    grep -Eq 'trained, (9.|100)\..% right' "$output" || fail 'it did not learn'
    mv "$scratch/out/table/model.safetensors" "$scratch/clean.safetensors"
    {
        printf '\357\273\277My flowers;;\r\n;;\r\n'
        flowers | awk '{ gsub(",", ";"); sub("[.]", ","); sub("iris", "\"iris\""); print $0 "\r" }'
    } >"$scratch/Tabelle 1.csv"
    milestone NAME=table DATA="$scratch/Tabelle 1.csv"
    expect_success
    cmp "$scratch/out/table/model.safetensors" "$scratch/clean.safetensors"
}

test_a_bad_table_is_one_line_that_names_it() {
    milestone NAME=table
    expect_failure
    expect_output 'DATA='
    flowers | head -n 5 >"$scratch/short.csv"
    milestone NAME=table DATA="$scratch/short.csv"
    expect_failure
    expect_output "$scratch/short.csv: has 4 rows"
    flowers >"$scratch/flowers.csv"
    milestone NAME=table DATA="$scratch/flowers.csv" LABEL=species
    expect_failure
    expect_output 'species'
}

# Each run is killed a little later than the one before, after it has saved at least once.
test_a_killed_run_continues_to_the_same_bits() {
    command -v pkill >/dev/null || skip 'no pkill'
    milestone NAME=digits EPOCHS=400
    mv "$scratch/out/digits/model.safetensors" "$scratch/whole.safetensors"
    for pause in 0.05 0.1 0.15; do
        touch "$scratch/started"
        make milestone NAME=digits EPOCHS=400 SRC=solutions OUT="$scratch/out" >"$output" 2>&1 &
        while kill -0 $! 2>/dev/null &&
            [ -z "$(find "$scratch/out" -name 'unfinished-*.safetensors' -newer "$scratch/started")" ]; do
            sleep 0.01
        done
        sleep $pause
        pkill -KILL -P "$(pgrep -P $! || echo $!)" || true
        wait $! || killed=yes
    done
    [ -n "${killed-}" ] || skip 'every run ended before it could be killed'
    milestone NAME=digits EPOCHS=400
    expect_success
    cmp "$scratch/out/digits/model.safetensors" "$scratch/whole.safetensors"
}

test_python_opens_a_checkpoint_and_finds_a_trained_model() {
    "${PYTHON:-python3}" -c 'import numpy, safetensors' 2>/dev/null || skip 'no Python safetensors'
    milestone NAME=digits
    run "${PYTHON:-python3}" tests/cli/read_checkpoint.py "$scratch/out/digits/model.safetensors"
    expect_success
}

test_a_classifier_trains_with_psgd() {
    run make milestone NAME=digits SRC=solutions OUT="$scratch" EPOCHS=8 OPTIMIZER=psgd
    expect_success
    grep -q 'optimizer.0.left' "$scratch/digits/model.safetensors" || fail 'it has no factors'
    run make milestone NAME=digits SRC=solutions OUT="$scratch" OPTIMIZER=psgd STRETCH=0
    expect_failure
    expect_output 'add STRETCH=1'
    run make milestone NAME=digits SRC=solutions OUT="$scratch" OPTIMIZER=lion
    expect_failure
    expect_output 'expected adamw or psgd'
}

test_prefetching_changes_no_bit_of_the_model() {
    run make milestone NAME=digits SRC=solutions OUT="$scratch/plain" EPOCHS=8
    run make milestone NAME=digits SRC=solutions OUT="$scratch/ahead" EPOCHS=8 PREFETCH=8
    expect_success
    cmp "$scratch/plain/digits/model.safetensors" "$scratch/ahead/digits/model.safetensors"
    run make milestone NAME=digits SRC=solutions OUT="$scratch" PREFETCH=2 STRETCH=0
    expect_failure
    expect_output 'add STRETCH=1'
}

run_tests
