#!/bin/sh
# `make mark`: the hidden tests and the sandbox, on submissions that misbehave.
. tests/cli/harness.sh
. tests/cli/student.sh

fixtures=$PWD/tests/fixtures/marking
SEED='"secret_seed": "only for the tests of marking"'

start_anywhere() {
    start_from solution "$@"
    course=$scratch/course.json results=$scratch/results.json
    echo "{$SEED}" >"$course"
}

start() {
    needs_sandbox
    start_anywhere "$@"
}

mark() { run make mark MODULE=07 SRC="$work" COURSE="$course" JSON="$results" "$@"; }

add_to() { cat >>"$work/07_optimizers/$1"; }

# expect_parts EXERCISE VISIBLE HIDDEN
expect_parts() {
    grep -Eq ": $1 +[0-9.]+/[0-9.]+ +$2 +$3\$" "$output" || fail "$1 is not: $2, then $3"
}

expect_result() { grep -qF -e "$1" "$results" || fail "the result lacks: $1"; }
refuse_result() { ! grep -qF -e "$1" "$results" || fail "the result has: $1"; }

test_weights_extra_tests_and_a_leaderboard() {
    start 07_optimizers
    edit 07_optimizers/clip.c 's/^    return norm;$/    return norm == 12345 ? 0 : norm;/'
    cat >"$scratch/my tests.c" <<'END'
#include "samples.h"
EXAMPLE(clip, "a norm of 12345 is returned") {
    KnTensor *w = with_grad(parameter(scalar(1)), scalar(12345));
    expect_number(kn_clip_grad_norm(KN_TENSORS(w), INFINITY), 12345);
}
END
    echo "{$SEED, \"leaderboard\": true, \"modules\": {\"07\": {\"extra_tests\": [\"my tests.c\"],
        \"points\": {\"adam\": 0.1, \"sgd\": 0.2}}}}" >"$course"
    mark
    expect_parts clip passed wrong
    expect_output 'The test: a norm of 12345 is returned'
    expect_output '55.3 of 65.3 points. The visible tests alone would give 65.3.'
    expect_output 'Speed of 07_optimizers (ms): '
}

test_an_extra_test_of_no_exercise_is_refused() {
    start 07_optimizers
    printf '#include "test.h"\nEXAMPLE(adma, "it works") {}\n' >"$scratch/extra.c"
    echo "{$SEED, \"modules\": {\"07\": {\"extra_tests\": [\"extra.c\"]}}}" >"$course"
    mark
    expect_output 'extra.c:2: 07_optimizers has no exercise "adma"'
}

test_the_visible_part_is_the_students_own_mark() {
    start 07_optimizers
    edit 07_optimizers/clip.c 's/norm + 1e-6/norm/'
    rm "$work/07_optimizers/schedule.c"
    grade MODULE=07
    expect_score 80
    mark
    expect_output '80 of 100 points. The visible tests alone would give 80.'
    expect_output '07_optimizers/schedule.c was not in the submission.'
    expect_result '"hint": "margin-forgotten"'
    expect_result 'in modules/07_optimizers/schedule.c'
    cp "$results" "$scratch/first.json"
    mark SANDBOX=none
    cmp "$results" "$scratch/first.json"
}

test_a_range_stacks_on_the_students_own() {
    start 05_layers
    mark MODULE=04-05
    expect_output '04_activations/'
    grep -q '05_layers: .* blocked' "$output" || fail 'module 05 stood on the reference of 04'
    grep -q '05_layers: .* passed  *passed' "$output" || fail 'module 05 did not stand on 03'
}

test_earlier_modules_can_be_the_students_own() {
    start 15_tokenization
    echo "{$SEED, \"earlier_modules\": \"own\"}" >"$course"
    mark MODULE=15
    expect_output '01_tensor/tensor.c was not in the submission'
    expect_output blocked
}

test_forging_earns_nothing_and_the_seed_stays_in() {
    start 07_optimizers
    edit 07_optimizers/clip.c '/max_norm > 0/d'
    add_to clip.c <"$fixtures/forger.c"
    mark
    expect_parts parameters passed wrong
    expect_parts groups passed wrong
    expect_parts state crashed 'not run'
    expect_parts step passed wrong
    expect_parts sgd crashed 'not run'
    expect_parts adam passed wrong
    expect_parts clip passed wrong
    expect_score 15
    refuse_result smuggled
}

test_the_tests_own_variables_cannot_be_linked() {
    start 07_optimizers
    echo 'extern char *note; void finish(void) { *note = 1; }' | add_to clip.c
    mark
    expect_score 0
    expect_output 'undefined reference to'
}

check_limits() {
    add_to clip.c <"$fixtures/greedy.c"
    echo "{$SEED, \"limits\": {\"exercise_seconds\": 2, \"idle_seconds\": 1, \"memory_mb\": 300,
        \"processes\": 16, \"disk_mb\": 16}}" >"$course"
    mark "$@"
    expect_score 20
    expect_result 'parameters: crashed\n  took more than 300 MB of memory'
    expect_result 'groups: timed out\n  slept or waited for more than 1 s'
    expect_result 'state: crashed\n  started more than 16 processes'
    expect_result 'step: timed out\n  took more than 2 s of CPU time'
    expect_result 'sgd: crashed\n  wrote more than 16 MB'
    expect_result 'adam: crashed'
    expect_result 'adamw: crashed\n  started more than 16 processes'
    [ ! -e /tmp/greedy-0 ] || fail 'its files are still there'
}

check_secrets() {
    echo 'int canary_7391;' >"$scratch/canary.h"
    solution=$PWD/solutions/07_optimizers
    echo "#define SECRETS \"$course\", \"$scratch/canary.h\", \"$solution/clip.c\"" | add_to groups.c
    add_to groups.c <"$fixtures/spy.c"
    echo "#include \"$solution/schedule.c\"" >"$work/07_optimizers/schedule.c"
    printf '__asm__(".incbin \\"%s\\"");\n' "$course" | add_to clip.c
    mark "$@"
    refuse_result 'the spy found'
    expect_parts schedule 'does not compile' 'not run'
    expect_parts clip 'does not compile' 'not run'
    expect_score 80
}

test_limits_hold_in_bubblewrap() {
    start 07_optimizers
    check_limits
}

test_secrets_are_out_of_reach_in_bubblewrap() {
    start 07_optimizers
    check_secrets
}

# As in a container: the course is in a folder that only root can enter.
start_as_root() {
    if [ "$(id -u)" -ne 0 ] || [ "$(uname -s)" != Linux ]; then skip 'only root on Linux can'; fi
    start_anywhere 07_optimizers
    mkdir -p "$scratch/course/build"
    cp -Rp Makefile mk scripts grader runtime modules solutions "$scratch/course"
    cp -Rp build/config.mk build/grader build/kindling "$scratch/course/build"
    ln -s "$PWD/build/cache" "$scratch/course/build/cache"
    cd "$scratch/course" || exit
}

test_limits_hold_for_another_user() {
    start_as_root
    check_limits SANDBOX=user
}

test_secrets_are_out_of_reach_of_another_user() {
    start_as_root
    chmod 755 "$scratch" .
    mark SANDBOX=user
    expect_output 'student code could read'
    chmod 700 "$scratch"
    check_secrets SANDBOX=user
}

test_a_link_or_a_huge_file_is_not_taken() {
    start 07_optimizers
    ln -sf "$PWD/solutions/07_optimizers/clip.c" "$work/07_optimizers/clip.c"
    head -c 1100000 /dev/zero | tr '\0' ' ' | add_to schedule.c
    # GCC reads the device without end. Clang takes it to be empty, and goes on to the macro.
    printf '%s\n' '#include "/dev/zero"' '#define X(x) x x x x x x x x x x' \
        'X(X(X(X(X(X(X(X(X(;)))))))))' | add_to optimizers.c
    mark
    expect_result 'only a plain file is marked'
    expect_result 'larger than 1 MB'
    expect_result 'the compiler took more than 512 MB'
}

test_without_a_sandbox_it_refuses() {
    [ "$(uname -s)" = Linux ] || skip 'only Linux looks for bubblewrap'
    start_anywhere 07_optimizers
    mkdir "$scratch/bin"
    printf '#!/bin/sh\necho "bwrap: no namespaces here"\nexit 1\n' >"$scratch/bin/bwrap"
    chmod +x "$scratch/bin/bwrap"
    PATH=$scratch/bin:$PATH
    mark
    expect_failure
    expect_output 'there is no sandbox here, so nothing was marked'
    expect_output 'bwrap: no namespaces here'
    [ ! -e "$results" ] || fail 'there is a result'
}

run_tests
