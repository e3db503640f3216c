# shellcheck shell=sh
# What the end-to-end tests share. A NAME_test.sh sources this from the repository's root, defines
# functions named test_*, and ends with `run_tests`. Each runs under `set -e` in a subshell, with an
# empty folder in $scratch, and prints one TAP line.

only=${1:-}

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

# run_tests: all of them or, if the script was given a word, those whose names have it.
run_tests() {
    # shellcheck disable=SC2013 # function names hold no spaces
    for name in $(sed -n 's/^\(test_[a-z0-9_]*\)().*/\1/p' "$0"); do
        case $name in *"$only"*) ;; *) continue ;; esac
        scratch=$(mktemp -d)
        output=$scratch/.output
        (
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
        rm -rf "$scratch"
    done
}
