#!/bin/sh
# make reset and make update, neither of which may lose a byte of a student's work.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

reset() { run make reset MODULE=01 SRC="$work" "$@"; }

test_every_reset_has_its_own_backup() {
    start_from stubs 01_tensor
    own_root
    cp "$work/01_tensor/views.c" "$scratch/stub"
    for n in 1 2 3; do
        printf 'version %s\0with a zero byte\r\n' $n | tee "$scratch/$n" >"$work/01_tensor/views.c"
        reset
        expect_success
        cmp "$scratch/stub" "$work/01_tensor/views.c"
        cp "$output" "$scratch/said$n"
    done
    reset
    expect_output 'nothing to reset'
    for n in 1 2 3; do
        sh -c "$(sed -n 's/^To undo this: //p' "$scratch/said$n")"
        cmp "$scratch/$n" "$work/01_tensor/views.c"
    done
}

test_only_resets_one_exercise() {
    start_from solution 01_tensor
    own_root
    reset ONLY=expand
    expect_success
    cmp solutions/01_tensor/views.c .kindling/backups/*/01_tensor/views.c
    grade MODULE=01
    expect_verdict expand 'to do'
    expect_score 90
}

test_nothing_changes_without_a_backup() {
    start_from solution 01_tensor
    own_root
    : >.kindling
    reset
    expect_failure
    cmp solutions/01_tensor/views.c "$work/01_tensor/views.c"
}

test_the_reference_is_not_reset() {
    own_root
    rm solutions
    mkdir -p solutions/01_tensor
    echo reference >solutions/01_tensor/views.c
    run make reset MODULE=01 SRC=./solutions/
    expect_failure
    [ "$(cat solutions/01_tensor/views.c)" = reference ] || fail 'it was changed'
}

test_stubs_are_not_added_to_a_utf16_file() {
    start_from stubs 01_tensor
    printf '\377\376/\0/\0 \0m\0i\0n\0e\0' | tee "$scratch/saved" >"$work/01_tensor/views.c"
    run make stubs MODULE=01 SRC="$work"
    expect_output 'Save it as UTF-8'
    cmp "$scratch/saved" "$work/01_tensor/views.c"
}

commit() { git add -A && git commit -q -m "$1"; }

# A course of one module in $scratch/course, and a student's clone of it, which is entered.
clone_course() {
    command -v git >/dev/null || skip 'no git'
    export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@localhost GIT_CONFIG_GLOBAL=/dev/null
    export GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@localhost
    root=$PWD
    mkdir -p "$scratch/course/modules/01_tensor"
    cp modules/01_tensor/*.h modules/01_tensor/module.json "$scratch/course/modules/01_tensor"
    cp .gitattributes "$scratch/course"
    make stubs MODULE=01 SRC="$scratch/course/modules" >/dev/null
    (cd "$scratch/course" && printf '/*\n!/modules\n!/.git*\n' >.gitignore && git init -q && commit first)
    git clone -q "$scratch/course" "$scratch/mine"
    cd "$scratch/mine"
    for part in Makefile build grader mk runtime scripts; do ln -s "$root/$part" .; done
    cp "$root"/solutions/01_tensor/*.c modules/01_tensor/
}

add_a_function_upstream() {
    echo 'int kn_newcomer(void);' >>"$scratch/course/modules/01_tensor/views.h"
    printf '\nint kn_newcomer(void) {\n    kn_todo("kn_newcomer");\n}\n' |
        tee "$scratch/stub" >>"$scratch/course/modules/01_tensor/views.c"
    (cd "$scratch/course" && commit second)
}

expect_work_and_new_stub() {
    expect_success
    cmp "$root/solutions/01_tensor/tensor.c" modules/01_tensor/tensor.c
    { cat "$root/solutions/01_tensor/views.c" && printf '\n// Exercise: reshape\n' && cat "$scratch/stub"; } |
        cmp - modules/01_tensor/views.c
}

test_update_keeps_work_and_appends_the_new_stub() {
    clone_course
    add_a_function_upstream
    run make update
    expect_work_and_new_stub
}

test_update_keeps_work_that_was_committed() {
    clone_course
    commit mine
    add_a_function_upstream
    run make update
    expect_work_and_new_stub
}

test_a_pull_that_fails_gives_the_work_back() {
    clone_course
    add_a_function_upstream
    echo '// an edit to a header' >>modules/01_tensor/views.h
    run make update
    expect_failure
    cmp "$root/solutions/01_tensor/views.c" modules/01_tensor/views.c
}

run_tests
