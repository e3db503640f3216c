# shellcheck shell=sh disable=SC2154 # harness.sh sets $scratch and $output
# A student's folder for the end-to-end tests, so that they never read or touch modules/*/*.c.
# Its name has a space and a quote, as a real one may.

# start_from stubs|solution MODULE_ID...: sets $work.
start_from() {
    work="$scratch/Ann's work"
    kind=$1
    shift
    for id; do
        mkdir -p "$work/$id"
        [ "$kind" = stubs ] || cp solutions/"$id"/*.c "$work/$id/"
        make stubs MODULE="$id" SRC="$work" >/dev/null
    done
}

# edit FILE SED_SCRIPT: changes one of the student's files, which must then differ.
edit() {
    sed "$2" "$work/$1" >"$scratch/edited"
    ! cmp -s "$scratch/edited" "$work/$1" || fail "the edit changed nothing: $2"
    mv "$scratch/edited" "$work/$1"
}

# grade OPTION...: runs make check on the student's folder, with the JSON in $results.
grade() {
    results=$scratch/results.json
    run make check SRC="$work" JSON="$results" "$@"
}

expect_score() {
    grep -q "^  \"score\": $1,\$" "$results" || fail "expected a score of $1: $(head -n 2 "$results")"
}

# expect_verdict EXERCISE VERDICT: in the table, and in the JSON.
expect_verdict() {
    grep -Eq "^  [^ ]+ $1 +[0-9]+/[0-9]+ +$2" "$output" || fail "$1 is not: $2"
    sed -n "/\"name\": \".*: $1\"/,/\"verdict\"/p" "$results" | grep -qF "\"verdict\": \"${2% by *}\"" ||
        fail "the JSON does not say that $1 is: $2"
}

# own_root: moves to a stand-in for the repository, so that .kindling/ and out/ are the test's own.
own_root() {
    mkdir "$scratch/root"
    for part in Makefile bench book build datasets grader milestones mk modules runtime scripts \
        solutions tests; do
        ln -s "$PWD/$part" "$scratch/root/$part"
    done
    cd "$scratch/root" || exit
}

# own_copy FOLDER: after own_root, lets the test change that folder. The files keep their paths, so
# only those that it does change are compiled again.
own_copy() { mv "$1" "$1.link" && cp -R "$1.link/." "$1" && rm "$1.link"; }
