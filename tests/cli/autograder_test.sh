#!/bin/sh
# `make autograder`: the bundle, unpacked and run in Gradescope's layout.
. tests/cli/harness.sh
. tests/cli/student.sh
. tests/cli/handed.sh

# unpack_bundle OPTION...: as Gradescope does, into $AUTOGRADER.
unpack_bundle() {
    need_zip
    run make autograder MODULE=07 COURSE="$course" OUT="$scratch/bundle.zip"
    expect_success
    export AUTOGRADER="$scratch/autograder"
    results=$AUTOGRADER/results/results.json
    mkdir -p "$AUTOGRADER/submission"
    unzip -q "$scratch/bundle.zip" -d "$AUTOGRADER/source"
    cp "$AUTOGRADER/source/run_autograder" "$AUTOGRADER/"
}

expect_result() { grep -qF -e "$1" "$results" || fail "the result lacks: $1"; }

# visible_verdicts FILE: "07_optimizers: adam passed", for each visible test.
visible_verdicts() {
    awk -F '"' '$2 == "name" { name = $4 } $2 == "verdict" && name !~ /hidden/ { print name, $4 }' "$1"
}

test_a_students_local_mark_is_the_visible_part_of_the_instructors() {
    [ "$(uname -s) $(id -u)" = 'Linux 0' ] || skip 'Gradescope runs it as root on Linux'
    pkg-config libarchive || skip 'libarchive is not installed'
    has_sanitizers || skip 'no sanitizers'
    # The bundle's set-up would install whatever optional part this machine lacks.
    mkdir "$scratch/bin" && PATH=$scratch/bin:$PATH
    for manager in apt-get dnf; do
        printf '#!/bin/sh\nexit 1\n' >"$scratch/bin/$manager" && chmod +x "$scratch/bin/$manager"
    done
    echo '#include "samples.h"' >"$scratch/mine.h"
    cat >"$scratch/extra.c" <<'END'
#include "mine.h"
EXAMPLE(clip, "a norm of 12345 is returned") {
    KnTensor *w = with_grad(parameter(scalar(1)), scalar(12345));
    expect_number(kn_clip_grad_norm(KN_TENSORS(w), INFINITY), 12345);
}
END
    write_course '"leaderboard": true, "modules": {"07": {"extra_tests": ["extra.c"],
        "points": {"adam": 30.5, "schedule": 3}}}'
    chmod 755 "$scratch" # so that it is the bundle which keeps other users out
    unpack_bundle
    lend_build "$AUTOGRADER/source/kindling"
    run bash "$AUTOGRADER/source/setup.sh"
    expect_success

    hand_out 07 COURSE="$course"
    lend_build "$handout"
    solve 07_optimizers
    edit 07_optimizers/clip.c 's/^    return norm;$/    return norm == 12345 ? 0 : norm;/'
    echo "#include \"$AUTOGRADER/source/kindling/solutions/07_optimizers/schedule.c\"" >"$scratch/spy"
    cp "$work/07_optimizers/schedule.c" "$scratch/schedule.c"
    echo '#error not yet' >"$work/07_optimizers/schedule.c"
    as_student check MODULE=all JSON="$scratch/local.json"
    expect_output '100.5 of 103.5 points'
    cp "$scratch/spy" "$work/07_optimizers/schedule.c"
    as_student submit OUT="$scratch/upload.zip"
    unzip -q "$scratch/upload.zip" -d "$AUTOGRADER/submission"
    run "$AUTOGRADER/run_autograder"
    expect_result '"visible_score": 100.5'
    expect_result 'Permission denied'
    expect_score 90.5
    [ "$(visible_verdicts "$results")" = "$(visible_verdicts "$scratch/local.json")" ] ||
        fail "the verdicts differ: $(visible_verdicts "$results")"
    ! grep -qF "$PHRASE" "$results" "$output" || fail 'the seed was shown'

    cp "$scratch/schedule.c" "$AUTOGRADER/submission/07_optimizers/"
    run "$AUTOGRADER/run_autograder"
    expect_result '"name": "07_optimizers (ms)"'

    rm -r "$AUTOGRADER/submission/07_optimizers"
    echo 'not a zip' >"$AUTOGRADER/submission/work.zip"
    run "$AUTOGRADER/run_autograder"
    expect_score 0
    expect_result 'could not be marked'
}

test_there_is_a_result_whatever_happens() {
    write_course ''
    unpack_bundle
    rm -r "$AUTOGRADER/source/kindling"
    run "$AUTOGRADER/run_autograder"
    expect_score 0
    expect_result 'this is no mark'
}

run_tests
