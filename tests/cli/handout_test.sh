#!/bin/sh
# `make handout`, what a student can do in one, `make submit` and JUNIT=.
. tests/cli/harness.sh
. tests/cli/student.sh
. tests/cli/handed.sh

# look_for_leaks FIRST_MODULE
look_for_leaks() {
    set -- awk -v first="$1" -f tests/cli/leaks.awk solutions/*/*.c* modules/*/*.h
    run find "$handout" -type f ! -name '*.png' ! -name '*.safetensors' -exec "$@" {} +
}

# refuse_files FIND_EXPRESSION...
refuse_files() {
    found=$(cd "$handout" && find . "$@")
    [ -z "$found" ] || fail "$handout holds: $found"
}

test_no_handout_gives_away_its_module_or_a_later_one() {
    write_course ''
    for manifest in modules/*/module.json; do
        id=$(basename "$(dirname "$manifest")")
        number=${id%%_*}
        hand_out "$number" COURSE="$course"
        look_for_leaks "$number"
        expect_success
        refuse_files -name '*.patch' -o -name survivors.tsv -o -name '*.py' -o -name .git -o \
            -name '.secret*' -o -name costs -o -name milestones -o -name bench -o -name build
        refuse_files -path "./solutions/$id"
        for part in "$handout"/solutions/* "$handout"/book/[0-9]* "$work"/*/module.json; do
            later=$(basename "${part%/module.json}" | cut -c 1-2)
            [ ! -e "$part" ] || [ "$later" -le "$number" ] || fail "a later module: $part"
        done
        [ "$number" = 13 ] || refuse_files -name ir_prelude.c
        [ "$number" = 19 ] || refuse_files -name formulas.h -o -name floats.h
        ! grep -rqF "$PHRASE" "$handout" || fail "the seed is in $handout"
        rm -rf "$handout"
    done
}

test_the_search_for_leaks_finds_one() {
    hand_out 07
    sed -n '/^void kn_adam_cpu/,/^}/s/^ *//p' solutions/07_optimizers/optimizers.c \
        >>"$handout/book/07_optimizers.md"
    look_for_leaks 07
    expect_failure
    expect_output 'book/07_optimizers.md'
}

# It builds its own grader, and module 01's has the fewest files to do it with.
test_a_handout_stands_alone() {
    need_zip
    hand_out 01
    mkdir "$handout/build" && ln -s "$root/build/cache" "$handout/build/cache"
    as_student
    expect_output 'Next: the exercise'
    as_student hint
    expect_output 'Hint 1 of 3'
    as_student submit
    expect_output 'only stubs for assignment 01, so nothing was packed'
    solve 01_tensor
    echo notes >"$work/01_tensor/notes.c"
    as_student check
    expect_success
    as_student submit
    expect_packed "$handout/out/submission-01.zip" 01_tensor/tensor.c 01_tensor/views.c
    as_student reset MODULE=01
    expect_output 'Your work is in .kindling/backups'
    for command in compare diff blame milestone costs demo test update handout; do
        as_student $command
        expect_failure
        grep -q '\*\*\* .*handout.*Stop' "$output" ||
            fail "make $command does not say that this is a handout"
    done
}

test_a_range_stacks_on_the_students_own_modules() {
    hand_out 04-06
    lend_build "$handout"
    solve 06_losses 05_layers
    as_student check MODULE=05
    expect_failure
    expect_output 'blocked by kn_'
    solve 04_activations
    as_student
    expect_output 'The assignment passes.'
    refuse_output '03 autograd'
    as_student check MODULE=03
    expect_output '03_autograd is given in this handout'
}

test_earlier_modules_can_be_the_students_own() {
    need_zip
    write_course '"earlier_modules": "own"'
    hand_out 15 COURSE="$course"
    refuse_files -name solutions
    look_for_leaks 01
    expect_success
    lend_build "$handout"
    solve 15_tokenization
    as_student check
    expect_failure
    solve 01_tensor
    as_student
    expect_output 'The assignment passes.'
    as_student submit
    expect_output '01_tensor/views.c'
}

test_a_stretch_exercise_that_is_set_counts_at_home() {
    write_course '"modules": {"03": {"stretch": ["checkpoint"], "points": {"checkpoint": 2.5}}}'
    hand_out 03 COURSE="$course"
    lend_build "$handout"
    solve 03_autograd
    as_student check MODULE=all
    expect_output '102.5 of 102.5 points'
}

test_nothing_is_overwritten() {
    mkdir "$scratch/out" && echo mine >"$scratch/out/.notes"
    run make handout MODULE=07 OUT="$scratch/out"
    expect_output 'has something in it already'
    [ "$(ls -A "$scratch/out")" = .notes ] || fail 'the folder was changed'
    run make handout MODULE=07 OUT="$scratch/out/.notes"
    expect_output 'cannot be the folder'
    write_course ''
    run make autograder MODULE=07 COURSE="$course" OUT="$scratch/out/.notes"
    expect_output 'must end with .zip'
    [ "$(cat "$scratch/out/.notes")" = mine ] || fail 'the file was changed'
}

test_a_range_that_would_hold_its_own_answers_is_refused() {
    run make handout MODULE=12-13 OUT="$scratch/out"
    expect_output 'runtime/ir_prelude.c'
    [ ! -e "$scratch/out" ] || fail 'something was written'
}

test_an_extra_test_among_the_visible_ones_is_refused() {
    write_course "\"modules\": {\"07\": {\"extra_tests\": [\"$root/modules/07_optimizers/tests/groups_test.c\"]}}"
    run make handout MODULE=07 COURSE="$course" OUT="$scratch/out"
    expect_output 'is secret, but would go to the students'
}

test_submit_in_the_full_course() {
    need_zip
    start_from solution 03_autograd
    rm "$work/03_autograd/shaping.c"
    run make submit MODULE=03 SRC="$work" OUT="$scratch/my work.zip"
    expect_output 'shaping.c   missing, so left out'
    expect_packed "$scratch/my work.zip" 03_autograd/arithmetic.c 03_autograd/backward.c \
        03_autograd/gradcheck.c 03_autograd/graph.c 03_autograd/recompute.c
}

test_a_path_may_start_from_home_whatever_the_shell() {
    start_from solution 07_optimizers
    run env HOME="$scratch" make submit MODULE=07 SRC=\~/"${work#"$scratch"/}" OUT=\~/hw.zip
    expect_success
    [ -f "$scratch/hw.zip" ] || fail 'the zip is not in the home folder'
}

test_junit_keeps_text_as_text() {
    start_from solution 07_optimizers
    printf '#error ]]></failure><b a="1">&amp; \033[1m \377 \357\277\277\n' \
        >>"$work/07_optimizers/clip.c"
    grade MODULE=07 JUNIT="$scratch/junit.xml"
    grep -q 'tests="9" failures="1"' "$scratch/junit.xml" || fail 'the counts are wrong'
    command -v python3 >/dev/null || skip 'python3 is not installed'
    run python3 -c 'import sys, xml.etree.ElementTree as tree
print(ascii(tree.parse(sys.argv[1]).find(".//testcase[@name=\"clip\"]/failure").text))' \
        "$scratch/junit.xml"
    expect_output ']]></failure><b a="1">&amp;'
}

run_tests
