# shellcheck shell=sh
# What the end-to-end tests share. A NAME_test.sh sources this from the repository's root, defines
# functions named test_*, and ends with `run_tests`. Each runs under `set -e` in a subshell, with an
# empty folder in $scratch, and prints one TAP line.

only=${1:-}

# The tools' messages are in English, and BSD's sed and awk take any bytes.
export LC_ALL=C

# run COMMAND...: leaves the exit status in $status and all the output in the file $output.
run() {
    status=0
    "$@" >"$output" 2>&1 </dev/null || status=$?
}

fail() {
    echo "$*"
    exit 1
}

# skip REASON: for a test whose optional tool is missing.
skip() {
    echo "$*"
    exit 77
}

expect_success() { [ "$status" -eq 0 ] || fail "exit status $status, expected 0"; }
expect_failure() { [ "$status" -ne 0 ] || fail "exit status 0, expected a failure"; }
expect_output() { grep -qF -e "$1" "$output" || fail "the output lacks: $1"; }
refuse_output() { ! grep -qF -e "$1" "$output" || fail "the output has: $1"; }

has_sanitizers() { echo "${SANITIZE-$(cat build/config.mk)}" | grep -q KN_SANITIZE; }

needs_sandbox() {
    bwrap --unshare-all --ro-bind / / --proc /proc true 2>/dev/null || skip 'bubblewrap cannot run'
}

# await_halfway PID: until that milestone has done half of its steps, or has ended.
await_halfway() {
    while kill -0 "$1" 2>/dev/null && ! grep -q '^training.* 50%' "$output"; do sleep 0.05; done
}

# run_tests: all of them or, if the script was given a word, those whose names have it.
# Each has the same path for $scratch, so a file that two of them copy there is compiled once.
run_tests() {
    scratch=$(mktemp -d) || exit
    output=$scratch/.output
    trap 'rm -rf "$scratch"; exit 130' HUP INT TERM
    # shellcheck disable=SC2013 # function names hold no spaces
    for name in $(sed -n 's/^\(test_[a-z0-9_]*\)().*/\1/p' "$0"); do
        case $name in *"$only"*) ;; *) continue ;; esac
        rm -rf "$scratch" && mkdir -m 700 "$scratch" || exit
        (
            trap 'exit 130' HUP INT TERM # so that the test's own EXIT trap runs
            set -e
            "$name"
        ) >"$scratch/.log" 2>&1
        case $? in
        0) echo "ok - $0: $name" ;;
        77) echo "ok - $0: $name # SKIP $(cat "$scratch/.log")" ;;
        *)
            echo "not ok - $0: $name"
            tail -n 40 "$scratch/.log" "$output" 2>/dev/null | sed 's/^/# /'
            ;;
        esac
    done
    rm -rf "$scratch"
}
