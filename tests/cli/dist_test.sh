#!/bin/sh
# `make dist`, in a repository of the test's own that has the tools and two modules.
. tests/cli/harness.sh
. tests/cli/handed.sh

commit() {
    git add -A
    git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm "$1"
}

enter_repository() {
    command -v git >/dev/null || skip 'no git'
    mkdir -p "$scratch/a course/modules"
    cp -Rp .gitattributes .gitignore Makefile grader mk runtime scripts "$scratch/a course"
    cp -Rp modules/01_tensor modules/02_kernels "$scratch/a course/modules"
    lend_build "$scratch/a course"
    cd "$scratch/a course" || exit
    git init -q
}

test_the_tarball_has_stubs_and_only_what_is_tracked_and_is_the_same_each_time() {
    enter_repository
    mkdir capstone
    for file in modules/01_tensor/tensor.c modules/01_tensor/extra.c capstone/entry.c; do
        echo '// private work' >>$file
    done
    commit 'my answers'
    echo '// private work' | tee -a modules/01_tensor/views.c notes.txt >runtime/untracked.h
    before=$(git status --porcelain)
    run make dist
    expect_success
    [ "$(git status --porcelain)" = "$before" ] || fail 'it changed the checkout'

    # Other times on the files, and another time zone and umask.
    touch -t 200001010000 modules/*/*.h
    (umask 077 && TZ=Asia/Tokyo make dist OUT="$scratch/again" >/dev/null)
    cmp out/kindling-*.tar.gz "$scratch"/again/*.tar.gz

    tar -xzf out/kindling-*.tar.gz -C "$scratch"
    cd "$scratch"/kindling-[0-9]*.*.* || exit
    ! grep -rl 'private work' . || fail 'those went out'
    grep -q 'kn_todo("kn_numel")' modules/01_tensor/tensor.c || fail 'tensor.c has no stubs'
    cmp modules/01_tensor/tests/hints.md "$root/modules/01_tensor/tests/hints.md"
    [ "$(find modules -name '*.c' -path '*/tests/*' | wc -l)" -gt 2 ] || fail 'the tests are gone'
    [ -x scripts/setup ] || fail 'the scripts have lost their modes'
    [ -z "$(find . -name .git -o -name build -o -name out)" ] || fail 'it has more than the source'
    run scripts/dist again .
    expect_output 'needs git and a copy that came from git'
}

test_changes_that_are_not_committed_are_refused() {
    enter_repository
    commit first
    echo '// changed' >>modules/01_tensor/views.h
    run make dist
    expect_failure
    expect_output modules/01_tensor/views.h
    [ ! -e out ] || fail 'it wrote a tarball'
}

run_tests
