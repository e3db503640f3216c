#!/bin/sh
# The course file, and the seed that is drawn without one.
. tests/cli/harness.sh

# A file that is read to its end gets as far as this option, and so nothing is built.
read_course() { run make mark MODULE=07 COURSE="$scratch/course.json" SANDBOX=stop-here; }

# refused TEXT MESSAGE: the text is printf's format.
refused() {
    # shellcheck disable=SC2059
    printf "$1" >"$scratch/course.json"
    read_course
    expect_failure
    expect_output "course.json$2"
}

test_a_mistake_is_named_by_line_and_key() {
    refused '{\n"limits": {\n"memory_mb": "1 GB"}}' \
        ':3: limits.memory_mb: expected a number, found text in quotes'
    refused '{"limits": {"processes": 2}}' ':1: limits.processes: 2 is not from 16 to 1024'
    refused '{"limits": {"case_seconds": 1.5}}' ':1: limits.case_seconds: 1.5 is not a whole number'
    refused '{"leaderboard": true,\n"seed": 1}' ':2: seed: there is no such key. The choices'
    refused '{"earlier_modules": "mine"}' ':1: earlier_modules: expected "reference" or "own"'
    refused '[]' ':1: expected an object'
}

test_modules_and_exercises_must_exist() {
    refused '{"modules": {\n"77": {}}}' ':2: modules.77: there is no such module'
    refused '{"modules": {"7": {},\n"optimizers": {}}}' ':2: modules.optimizers: 07_optimizers is here twice'
    refused '{"modules": {"05": {"points": {}},\n"07": {"points": {"sgd": 1,\n\n"adma": 2}}}}' \
        ':4: modules.07.points.adma: 07_optimizers has no exercise "adma". The choices are: param'
    refused '{"modules": {"07": {"points": {"sgd": -1}}}}' ':1: modules.07.points.sgd: -1 is not from'
    refused '{"modules": {"07": {"stretch": [\n"adam"]}}}' \
        ':2: modules.07.stretch: 07_optimizers has no stretch exercise "adam"'
    refused '{"modules": {"07": {"extra_tests": ["gone.c"]}}}' ':1: modules.07.extra_tests: cannot read'
}

test_an_exercise_that_needs_a_gpu_is_refused() {
    name=$(sed -n 's/.*"name": "\([a-z0-9_]*\)".*"gpu".*/\1/p' modules/19_gpu/module.json | sed 1q)
    refused "{\"modules\": {\"19\": {\"stretch\": [\"$name\"]}}}" ":1: modules.19.stretch: $name needs a GPU"
}

test_broken_json_is_explained() {
    refused '{\n"leaderboard": true,\n}' ':3: JSON allows no comma after the last item'
    refused '{\n// mine\n}' ':2: JSON has no comments'
    refused '{\342\200\234limits\342\200\235: {}}' ':1: JSON takes straight double quotes'
    refused '{"limits": {},\n"limits": {}}' ':2: duplicate object key'
    refused '\377\376{\0}\0' ': is UTF-16 text'
    refused '' ':1: '
}

test_a_seed_must_be_long_and_is_never_quoted() {
    refused '{"secret_seed": 2027}' ':1: secret_seed: expected 16 or more characters'
    refused '{"secret_seed": "hunter2"}' ':1: secret_seed: expected 16 or more characters'
    refuse_output hunter2
    refused '{"secret_seed" "hunter2"}' ':1: '
    refuse_output hunter2
}

test_a_byte_order_mark_and_crlf_change_nothing() {
    refused '\357\273\277{\r\n"secret_seed": "caf\303\251, {with}: \\"brackets\\"",\r\n"x": 1}\r\n' ':3: x: '
    printf '\357\273\277{\r\n\t"leaderboard": true\r\n}\r\n' >"$scratch/course.json"
    read_course
    expect_output 'SANDBOX=stop-here is not a choice'
}

test_a_range_must_run_forwards() {
    run make mark MODULE=08-05
    expect_output 'write MODULE=05-08'
    run make mark
    expect_output 'name the assignment'
}

test_a_drawn_seed_is_private_and_is_kept() {
    make build/kindling
    mkdir "$scratch/course" "$scratch/empty"
    ln -s "$PWD/Makefile" "$PWD/mk" "$PWD/scripts" "$PWD/grader" "$PWD/runtime" "$PWD/modules" \
        "$PWD/solutions" "$PWD/build" "$scratch/course"
    cd "$scratch/course" || exit
    run make mark MODULE=07 SRC="$scratch/empty" SANDBOX=none
    expect_output 'Drew a secret seed'
    grep -Eq '^[0-9a-f]{32}$' .secret-seed
    [ -n "$(find .secret-seed -perm 600)" ] || fail 'others can read the seed'
    cp .secret-seed first
    run make mark MODULE=07 SRC="$scratch/empty" SANDBOX=none
    expect_output '0 of 100 points'
    cmp .secret-seed first
}

run_tests
