#!/bin/sh
# RANKS=: module 09's ring and its data parallelism, on real MPI.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh

# The ranks are the parallel work here, and are often more than the cores.
export OMP_NUM_THREADS=1

needs_mpi() { { command -v mpirun && pkg-config ompi-c; } >/dev/null || skip 'no Open MPI'; }

# shakespeare FOLDER OPTION...: on a short text, with steps that take a few milliseconds.
shakespeare() {
    [ -e "$scratch/text" ] || head -c 5000 datasets/tinyshakespeare.txt >"$scratch/text"
    folder=$1
    shift
    make milestone NAME=shakespeare SRC=solutions DATA="$scratch/text" OUT="$scratch/$folder" \
        CONTEXT=16 "$@"
}

model() { echo "$scratch/$1/shakespeare/model.safetensors"; }

expect_once() { [ "$(grep -cF -e "$1" "$output")" -eq 1 ] || fail "not there exactly once: $1"; }

# The training loss at each quarter of the run, and then the validation loss.
losses() {
    sed -n -e 's/^training.*loss \([0-9.]*\).*/\1/p' \
        -e 's/.*validation characters is \([0-9.]*\),.*/\1/p' "$output"
}

# follows_one_process BATCH RANKS
follows_one_process() {
    run shakespeare alone STEPS=40 BATCH="$1"
    losses >"$scratch/alone.losses"
    run shakespeare shared STEPS=40 BATCH="$1" RANKS="$2"
    losses | paste "$scratch/alone.losses" - | tee "$scratch/both"
    awk '$1 - $2 > 0.002 || $2 - $1 > 0.002 { far = 1 } END { exit far || NR != 5 }' \
        "$scratch/both" || fail 'the losses differ'
}

test_the_ring_gives_the_sums_of_mpi_allreduce_on_1_to_5_ranks() {
    needs_mpi
    for ranks in 1 2 3 4 5; do
        run make costs MODULE=09 RANKS=$ranks
        expect_success
        expect_once "With $ranks in the ring, its sums match MPI_Allreduce's"
    done
}

test_two_ranks_follow_one_process_and_only_the_first_prints() {
    needs_mpi
    follows_one_process 4 2
    expect_success
    expect_once '5000 characters of'
    expect_once 'Saved'" $(model shared)"
    expect_once 'Gate met'
}

test_a_batch_need_not_divide() {
    needs_mpi
    follows_one_process 5 3
    follows_one_process 1 2
}

test_a_classifier_trains_on_ranks() {
    needs_mpi
    run make milestone NAME=digits SRC=solutions OUT="$scratch" EPOCHS=8 RANKS=2
    expect_success
    expect_once 'shared among 2 ranks'
}

test_a_mistake_in_the_data_is_reported_once() {
    needs_mpi
    : >"$scratch/text"
    run shakespeare out RANKS=3
    expect_failure
    expect_once 'has 0 characters'
}

test_what_ranks_cannot_do_is_said_in_one_line() {
    run make milestone NAME=digits SRC=solutions STRETCH=0 RANKS=2
    expect_failure
    expect_output 'add STRETCH=1'
    run make milestone NAME=xor SRC=solutions RANKS=2
    expect_failure
    expect_output 'xor runs as one process'
    run make milestone NAME=digits SRC=solutions RANKS=0
    expect_failure
    expect_output RANKS
}

test_without_mpi_only_ranks_is_refused() {
    printf '#!/bin/sh\ncase $* in *ompi*) exit 1 ;; esac\nexec %s "$@"\n' \
        "$(command -v pkg-config)" >"$scratch/pkg-config"
    chmod +x "$scratch/pkg-config"
    PATH=$scratch:$PATH
    run make milestone NAME=digits SRC=solutions OUT="$scratch" RANKS=2
    expect_failure
    expect_output 'scripts/setup --mpi'
    run make milestone NAME=digits SRC=solutions OUT="$scratch"
    expect_success
}

# leaves PID: the processes below it that have no children.
leaves() {
    children=$(pgrep -P "$1") || { echo "$1" && return; }
    for child in $children; do leaves "$child"; done
}

# Halfway is just after the checkpoint of step 250.
test_a_rank_that_dies_ends_the_job_and_the_run_resumes_to_the_same_bits() {
    needs_mpi
    command -v pgrep >/dev/null || skip 'no pgrep'
    run shakespeare whole STEPS=504 BATCH=3 RANKS=2
    : >"$output"
    shakespeare out STEPS=504 BATCH=3 RANKS=2 >"$output" 2>&1 </dev/null &
    await_halfway $!
    ranks=$(leaves $!)
    kill -KILL "$(echo "$ranks" | tail -n 1)" || true
    status=0
    wait $! || status=$?
    [ ! -e "$(model out)" ] || skip 'the run ended before it could be stopped'
    expect_failure
    expect_output 'ended by a signal'
    for rank in $ranks; do
        case $(ps -o stat= -p "$rank") in '' | Z*) ;; *) fail "process $rank still runs" ;; esac
    done
    cp -R "$scratch/out" "$scratch/alone"
    run shakespeare alone STEPS=504 BATCH=3
    expect_once 'Carrying on from step'
    run shakespeare out STEPS=504 BATCH=3 RANKS=2
    expect_once 'Carrying on from step'
    cmp "$(model out)" "$(model whole)"
}

run_tests
