# shellcheck shell=sh disable=SC2154 # harness.sh sets $scratch
# What the tests of handouts and of the autograder share.

root=$PWD
PHRASE='only for the tests of handouts'

# write_course JSON_MEMBERS: sets $course.
write_course() {
    course="$scratch/my course.json"
    echo "{\"secret_seed\": \"$PHRASE\"${1:+, $1}}" >"$course"
}

# hand_out MODULE OPTION...: sets $handout, and $work to its modules.
hand_out() {
    handout="$scratch/Ann's handout $1"
    work=$handout/modules
    assigned=$1
    shift
    run make handout MODULE="$assigned" OUT="$handout" "$@"
    expect_success
}

# lend_build TREE: saves it from compiling what this tree has compiled, from the same sources.
lend_build() {
    mkdir -p "$1/build" build/cache
    ln -s "$root/build/cache" "$1/build/cache"
    for part in config.mk grader kindling; do cp -R "build/$part" "$1/build/"; done
}

# solve MODULE_ID...: in the handout.
solve() {
    for id; do cp "$root/solutions/$id"/*.c "$work/$id/"; done
}

as_student() { run make -C "$handout" "$@"; }

# expect_packed ZIP PATH...: exactly these, in this order once sorted.
expect_packed() {
    packed=$(unzip -Z1 "$1" | LC_ALL=C sort | tr '\n' ' ')
    shift
    [ "$packed" = "$* " ] || fail "the zip holds: $packed"
}

need_zip() { { command -v zip && command -v unzip; } >/dev/null || skip 'zip or unzip is missing'; }
