#!/bin/sh
# tests/run itself, on stand-ins for tests.
# shellcheck disable=SC2016 # the stand-ins' code is expanded when they run
. tests/cli/harness.sh
. tests/cli/student.sh

# stand_in NAME CODE: a test in $scratch, which is entered.
stand_in() {
    root=${root:-$PWD}
    cd "$scratch" || exit
    printf '%s\n' "$2" >"$1"
}

# The limit only keeps a broken runner from hanging.
await_file() { echo "n=0; until [ -e $1 ] || [ \$((n += 1)) -gt 600 ]; do sleep 0.1; done"; }

test_files_run_side_by_side_and_are_reported_in_order() {
    stand_in first "$(await_file ended); [ -e ended ] && echo 'ok - one # SKIP why'"
    stand_in second 'echo "ok - two"; echo "not ok - three"; : >ended'
    stand_in silent :
    stand_in dying 'echo "ok - four"; exit 3'
    run env JOBS=2 "$root/tests/run" 'sh first' 'sh second' 'sh silent' 'sh dying'
    expect_failure
    [ "$(sed -n 's/^sh \([a-z]*\) .* ok$/\1/p' "$output" | xargs)" = 'first second silent dying' ]
    expect_output 'not ok - sh dying ended with status 3'
    [ "$(tail -n 1 "$output")" = '2 passed, 3 failed, 1 skipped' ]
}

test_settings_reach_the_makes_inside_and_options_do_not() {
    own_root
    cat >more.mk <<'END'
outer:
	@tests/run 'make -f Makefile -f more.mk inner'
inner:
	@echo 'ok # SKIP [$(OPENMP)] [$(NATIVE)] [$(KN_SRC)]'
END
    run make -f Makefile -f more.mk outer OPENMP= NATIVE='-mone -mtwo' SRC=mine
    expect_output '[] [-mone -mtwo] []'
}

run_tests
