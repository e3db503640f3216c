#!/bin/sh
# `make grade`: downloads as they come, rosters, and what it writes. CLASS_SIZE in the
# environment sets the size of the generated class.
. tests/cli/harness.sh
. tests/cli/student.sh

# Most tests hand in the same files, so they share the results that `make grade` keeps.
shared=$(mktemp -d)
trap 'rm -rf "$shared"' EXIT
python=${PYTHON:-python3}
composed=$(printf 'Jos\303\251') decomposed=$(printf 'Jose\314\201')

start() {
    needs_sandbox
    pkg-config libarchive yaml-0.1 libutf8proc || skip 'scripts/setup --teach has not been run'
    command -v zip >/dev/null || skip 'zip is not installed'
    start_from solution 07_optimizers
    in="$scratch/the [class]" out=$scratch/out roster=$scratch/roster.csv course=$scratch/course.json
    echo '{"secret_seed": "only for the tests of grading"}' >"$course"
    mkdir "$in" "$out"
    ln -s "$shared" "$out/.marked"
}

grade_class() { run make grade MODULE=07 SUBMISSIONS="$in" OUT="$out" COURSE="$course" "$@"; }

# hand_in PREFIX: the whole of $work, each file under that prefix in the download.
hand_in() {
    mkdir -p "$(dirname "$in/$1.")"
    for file in "$work"/07_optimizers/*.c; do cp "$file" "$in/$1${file##*/}"; done
}

# zip_up NAME: replaces a folder of the download by a zip of what it holds.
zip_up() { (cd "$in/$1" && zip -qr "../$(basename "$1").zip" .) && rm -r "${in:?}/$1"; }

expect_row() { grep -qxF -e "$1" "$out/grades.csv" || fail "no row $1 in: $(cat "$out/grades.csv")"; }
expect_in() { grep -qF -e "$2" "$out/$1" || fail "$1 lacks: $2"; }

test_a_generated_class_gets_its_marks_twice() {
    start
    run tests/class/check "${CLASS_SIZE:-11}" "$scratch/class"
    expect_success
}

test_a_mistake_reaches_the_feedback_and_the_report() {
    start
    hand_in ann/
    edit 07_optimizers/clip.c 's/norm + 1e-6/norm/'
    hand_in bo/ && hand_in cy/
    grade_class
    expect_in feedback/bo.txt '90 of 100 points'
    expect_in feedback/bo.txt 'Read book/07_optimizers.md#'
    expect_in report.html 'the mean is 93.3 and the median is 90'
    expect_in report.html '<th>07 margin-forgotten<td><div class="bar" title="2"'
    grep -q ': clip<td>.*title="1".*title="2".*class="count">2$' "$out/report.html"
}

test_work_is_found_however_it_was_saved() {
    start
    hand_in 'plain/'
    hand_in 'deep/hw 7/final/src/'
    hand_in 'packed/modules/07_optimizers/' && zip_up packed
    make submit MODULE=07 SRC="$work" OUT="$in/submitted.zip" >/dev/null
    hand_in 'twice/inner/07_optimizers/' && zip_up twice/inner && zip_up twice
    hand_in 'mac_LATE/' && hand_in 'mac_LATE/__MACOSX/' && echo junk >"$in/mac_LATE/__MACOSX/clip.c"
    hand_in 'renamed/' && mv "$in/renamed/clip.c" "$in/renamed/Clip (1).c.txt"
    hand_in 'copies/' && hand_in 'copies/backup/'
    hand_in 'whole/kindling/modules/07_optimizers/'
    for other in solutions/07_optimizers .kindling/07_optimizers modules/07_optimizers/tests runtime; do
        mkdir -p "$in/whole/kindling/$other" && echo other >"$in/whole/kindling/$other/clip.c"
    done
    hand_in 'notepad/'
    awk '{ printf "%s\r\n", $0 }' "$in/plain/clip.c" | iconv -f UTF-8 -t UTF-16 >"$in/notepad/clip.c"
    { printf '\357\273\277' && cat "$in/plain/groups.c"; } >"$in/notepad/groups.c"
    echo 'all:' >"$in/notepad/Makefile" && echo '#error' >"$in/notepad/clip.h"
    grade_class
    expect_success
    expect_row 'mac,,100,100,marked,late'
    for student in plain deep packed submitted twice renamed copies whole notepad; do
        expect_row "$student,,100,100,marked,"
        diff -r "$out/sources/plain" "$out/sources/$student"
    done
}

test_what_is_unclear_gets_no_mark() {
    start
    hand_in 'torn/' && echo '// newer?' >"$in/torn/clip-1.c"
    hand_in 'linked/' && ln -sf "$work/07_optimizers/clip.c" "$in/linked/clip.c"
    hand_in 'binary/' && printf 'a\0b' >"$in/binary/clip.c"
    hand_in 'extra/' && : >"$in/extra/clip_final.c"
    mkdir "$in/extra/06_losses" && : >"$in/extra/06_losses/clip.c"
    ln -s "$work" "$in/shortcut"
    mkdir "$in/empty" && : >"$in/essay.pdf"
    grade_class
    for student in torn linked binary shortcut empty essay.pdf; do
        expect_row "$student,,,100,unread,"
        expect_output "  $student"
    done
    expect_in feedback/torn.txt 'clip-1.c and clip.c differ, and either could be 07_optimizers/clip.c'
    expect_in feedback/linked.txt 'clip.c is a link'
    expect_in feedback/shortcut.txt 'is a link'
    expect_row 'extra,,100,100,check,'
    expect_in details.csv 'such a name: 06_losses/clip.c, clip_final.c.'
}

test_archives_stay_in_bounds() {
    start
    command -v "$python" >/dev/null || skip 'Python, which makes these archives, is not installed'
    "$python" tests/class/archives.py "$in" "$work/07_optimizers"
    grade_class
    expect_success
    expect_row 'climber,,100,100,check,'
    expect_row 'windows,,100,100,marked,'
    [ -z "$(find "$scratch" -name 'escaped*')" ] || fail 'a file left its folder'
    expect_in feedback/bomb.txt 'more bytes than the limit'
    expect_in feedback/swarm.txt 'more files than the limit'
    expect_in feedback/nest.txt 'more than 16 archives'
    expect_in feedback/cut.txt 'cut short'
    expect_in feedback/locked.txt 'needs a password'
    expect_in feedback/linker.txt 'is a link'
    expect_output 'Marked 2 of 8'
}

test_canvas_goes_by_id_and_takes_the_latest_upload() {
    start
    hand_in 'download/leeann_11_500_'
    mv "$in/download/leeann_11_500_clip.c" "$in/download/leeann_11_501_clip-1.c"
    echo 'old' >"$in/download/leeann_11_99_clip.c"
    : >"$in/download/leeann_12_text.html"
    hand_in 'download/leeann_LATE_19_600_'
    hand_in 'download/daydi_14_700_'
    zip_up download
    : >"$in/by email.pdf"
    printf '%s\r\n' 'Student,ID,SIS User ID,SIS Login ID,Section,Quiz (4),Homework (5),Final Score' \
        ',,,,,,Manual Posting,' '    Points Possible,,,,,5.00,20.00,(read only)' \
        '"Lee, Ann",12,s2,b,A,1,,9' '"Lee, Ann",11,s1,a,A,2,,9' '"Roy, Bo",13,s3,c,A,3,7,9' \
        '"Day, Di",14,s4,d,A,4,EX,9' >"$roster"
    grade_class ROSTER="$roster" COLUMN=homework
    printf '%s\n' 'Student,ID,SIS User ID,SIS Login ID,Section,Homework (5)' 'Points Possible,,,,,20' \
        '"Lee, Ann",12,s2,b,A,' '"Lee, Ann",11,s1,a,A,20' '"Roy, Bo",13,s3,c,A,7' \
        '"Day, Di",14,s4,d,A,EX' | diff - "$out/grades.csv"
    expect_output 'clip-1.c was taken'
    expect_output "scaled from 100 points to the roster's 20"
    expect_output 'Roy, Bo (13)'
    expect_output 'by email.pdf'
    expect_in details.csv 'leeann,19,100,100,unmatched,late,'
    expect_in details.csv '"Roy, Bo",13,,100,no submission matched,'
    printf '%s\n' 'Exported in May' '' 'Section,ID,Homework （5）,Student' 'A,11.0,,"Lee, Ann"' >"$roster"
    grade_class ROSTER="$roster" COLUMN=homework
    expect_row 'Student,ID,Section,Homework （5）'
    expect_row '"Lee, Ann",11,A,100'
}

test_moodle_goes_by_participant_or_else_by_name() {
    start
    hand_in "$decomposed Ruiz_7_assignsubmission_file/"
    hand_in 'Ann Lee_8_assignsubmission_file_/'
    hand_in 'Bo Roy_10_assignsubmission_file_'
    printf '%s\n' 'Identifier,"Full name",Status,Grade,"Maximum Grade","Last modified (grade)"' \
        "\"Participant 7\",\"$composed Ruiz\",Submitted,,100.00,-" 'Participant 8,Ann Lee,,,100.00,-' \
        'Participant 9,Ann Lee,,,100.00,-' 'Participant 10,Bo Roy,,,100.00,-' >"$roster"
    grade_class ROSTER="$roster"
    expect_row 'Identifier,Full name,Last modified (grade),Grade'
    expect_row 'Participant 8,Ann Lee,-,100'
    expect_row 'Participant 9,Ann Lee,-,'
    expect_row 'Participant 10,Bo Roy,-,100'
    printf '%s\n' 'First name;Last name;ID number;Email address' "$composed;Ruiz;8;j@example.edu" \
        'Ann;Lee;1;a@example.edu' 'Ann;Lee;2;b@example.edu' | iconv -f UTF-8 -t UTF-16 >"$roster"
    grade_class ROSTER="$roster"
    expect_row "$composed,Ruiz,8,j@example.edu,100"
    expect_row 'Ann,Lee,1,a@example.edu,'
    expect_output 'it could be Ann Lee (line 3) or Ann Lee (line 4)'
}

test_gradescope_names_every_member_of_a_group() {
    start
    hand_in 'assignment_1_export/submission_5/'
    hand_in 'assignment_1_export/submission_6/'
    cat >"$in/assignment_1_export/submission_metadata.yml" <<'END'
---
submission_5:
  :submitters:
  - :name: "Zo\xEB Day"
    :sid: '007'
  - {":name": Bo Roy, ":sid": , ":email": BO@example.edu}
submission_7:
  :submitters:
  - :name: Cy Poe
END
    grade_class
    expect_row 'Zoë Day,007,100,100,marked,'
    expect_row 'submission_6,,100,100,unmatched,'
    expect_row 'Cy Poe,,,100,unread,'
    printf 'Name,SID,Email\nZ. Day,007,\nRobert Roy,,bo@example.edu\n' >"$roster"
    grade_class ROSTER="$roster"
    expect_row 'Z. Day,007,,100'
    expect_row 'Robert Roy,,bo@example.edu,100'
}

test_folders_are_matched_to_one_student_or_none() {
    start
    for student in 'jose_ruiz' 'Ann Lee 2' 'BROY' 'Cy Poe' 'poe, cy'; do hand_in "$student/"; done
    hand_in 'jose_ruiz/.old/daydi_4_1_'
    printf '%s\n' 'Name,ID,Username' "\"Ruiz, $composed\",9," 'Ann Lee,1,' 'Ann Lee,2,' 'Bo Roy,3,broy' \
        'Cy Poe,5,' 'Di Day,4,' >"$roster"
    grade_class ROSTER="$roster"
    printf '%s\n' 'Name,ID,Username,Kindling 07' "\"Ruiz, $composed\",9,,100" 'Ann Lee,1,,' 'Ann Lee,2,,100' \
        'Bo Roy,3,broy,100' 'Cy Poe,5,,' 'Di Day,4,,' | diff - "$out/grades.csv"
    expect_in report.html 'would have Cy Poe and poe, cy'
}

test_names_stay_text() {
    start
    for student in '=1+1' '<img src=x>' '@a,"b"' "$(printf 'e\033[31m\302\233f\ng')" "$composed" jose; do
        hand_in "$student/"
        : >"$in/$student/<b>.c"
    done
    grade_class
    expect_row "'=1+1,,100,100,check,"
    expect_row "\"'@a,\"\"b\"\"\",,100,100,check,"
    expect_row 'e?[31m?f?g,,100,100,check,'
    expect_in report.html '&#60;img src=x&#62;'
    ! grep -Eq '<img|<b>' "$out/report.html" || fail 'a name became a tag'
    refuse_output "$(printf '\033')"
    expect_in results/a-b.json '"name": "@a,\"b\""'
    expect_in feedback/jose_2.txt '100 of 100'
}

test_only_what_has_changed_is_marked_again() {
    start
    hand_in ann/ && hand_in bo/
    grade_class
    echo 'a remark' >>"$out/feedback/bo.txt"
    mv "$in/bo" "$in/cy" && rm "$in/cy/schedule.c"
    grade_class
    expect_output 'To mark: 1. Unchanged since an earlier run: 1.'
    expect_row 'cy,,90,100,check,'
    expect_in previous/feedback/bo.txt 'a remark'
    [ ! -e "$out/feedback/bo.txt" ] || fail 'old feedback is still there'
    rm -r "$in/cy"
    echo '{"secret_seed": "only for the tests of grading", "modules": {"07": {"points": {"adam": 1}}}}' >"$course"
    grade_class
    expect_row 'ann,,81,81,marked,'
    own_root
    own_copy modules
    grade_class
    expect_output 'To mark: 0.'
    echo '// changed' >>modules/07_optimizers/tests/samples.h
    grade_class
    expect_output 'To mark: 1.'
}

test_a_changed_header_of_an_extra_test_counts() {
    start
    hand_in ann/
    echo '{"secret_seed": "only for the tests of grading", "modules": {"07": {"extra_tests": ["x.c"]}}}' >"$course"
    printf '#include "outer.h"\nEXAMPLE(clip, "it runs") { expect_int(ONE, 1); }\n' >"$scratch/x.c"
    printf '#include "samples.h"\n#include "inner.h"\n' >"$scratch/outer.h"
    echo '#define ONE 1' >"$scratch/inner.h"
    grade_class
    expect_row 'ann,,100,100,marked,'
    echo '#define ONE 2' >"$scratch/inner.h"
    grade_class
    expect_output 'the reference solution of 07_optimizers does not pass'
}

test_a_killed_run_is_resumed() {
    start
    rm "$out/.marked"
    hand_in ann/ && hand_in bo/ && echo '// the second student' >>"$in/bo/clip.c"
    # The first run is killed as it starts on Bo's marked file, once Ann's result has been kept.
    mkdir "$scratch/bin"
    cat >"$scratch/bin/bwrap" <<END
#!/bin/sh
order=\$(mktemp "$scratch/order.XXXXXX") && cat >"\$order"
if grep -q '// the second student' "\$order"; then
    until ls "$out"/.marked/*.json >/dev/null 2>&1; do sleep 1; done
    kill -KILL \$(ps -o ppid= -p \$PPID) \$PPID
    exit 1
fi
exec $(command -v bwrap) "\$@" <"\$order"
END
    chmod +x "$scratch/bin/bwrap"
    PATH=$scratch/bin:$PATH
    grade_class
    PATH=${PATH#*:}
    expect_failure
    [ ! -e "$out/grades.csv" ] || fail 'half a class was written'
    grade_class
    expect_output 'To mark: 1. Unchanged since an earlier run: 1.'
    expect_row 'bo,,100,100,marked,'
}

expect_refusal() {
    words=$1
    shift
    grade_class "$@"
    expect_failure
    expect_output "$words"
}

test_a_wrong_command_or_roster_is_refused() {
    start
    expect_refusal 'holds no submissions'
    expect_refusal 'does not exist' SUBMISSIONS="$scratch/nowhere"
    expect_refusal "one student's work" SUBMISSIONS="$work"
    expect_refusal 'no archive' SUBMISSIONS="$course"
    hand_in ann/
    expect_refusal 'is inside SUBMISSIONS' OUT="$in/marks"
    echo mine >"$scratch/grades.csv"
    expect_refusal 'did not write it' OUT="$scratch"
    printf 'Who,What\nAnn,1\n' >"$roster"
    expect_refusal 'no column headed' ROSTER="$roster"
    printf 'Student,ID,Section\nLee, Ann,1,A\n' >"$roster"
    expect_refusal 'line 2 has 4 cells' ROSTER="$roster"
    printf 'Student,ID,Section\nAnn,1,A\nBo,1,A\n' >"$roster"
    expect_refusal 'lines 2 and 3 are both student 1' ROSTER="$roster"
    printf 'Student,ID,Section\nAnn,1.2E+11,A\n' >"$roster"
    expect_refusal 'line 2 has "1.2E+11" under ID' ROSTER="$roster"
}

run_tests
