#!/bin/sh
# An answer that looks up the committed values, and computes nothing, earns nothing. Each one here is
# a table made from a module's examples and its expected.json. It gets past both, and the failure
# that is shown comes from the seeded cases, which run last.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh

# answer_from_table MODULE_ID FILE FUNCTION: the function starts with $scratch/table, which returns.
answer_from_table() {
    start_from solution "$1"
    edit "$1/$2" "/^[A-Za-z].* $3(.*{\$/r $scratch/table"
}

# only_seeded_cases_fail MODULE_ID EXERCISE
only_seeded_cases_fail() {
    title=$(sed -n "s/^SEEDED($2, \"\\(.*\\)\") {/\\1/p" modules/"$1"/tests/*.c | head -n 1)
    [ -n "$title" ] || fail "$2 has no seeded test"
    for seed in 0 1 2; do
        grade MODULE="$1" ONLY="$2" SEED=$seed
        expect_failure
        expect_verdict "$2" wrong
        expect_score 0
        expect_output "$title"
    done
}

test_a_table_of_broadcast_shapes_fails() {
    tests=modules/02_kernels/tests
    shape='\(KN_[A-Z]*[^K]*\)' list='\[\([0-9,]*\)\]'
    {
        sed -n "s/.*expect_shape(kn_broadcast_shapes(\"add\", $shape, $shape), $shape);/\\1;\\2;\\3/p" \
            $tests/iterator_test.c
        sed -n "s/^{\"a\":$list,\"b\":$list,\"out\":$list}.*/KN_SHAPE(\\1);KN_SHAPE(\\2);KN_SHAPE(\\3)/p" \
            $tests/expected.json
    } | sed -e 's/KN_SHAPE()/KN_SCALAR/g' \
        -e 's/\(.*\);\(.*\);\(.*\)/if (kn_shape_equal(a, \1) \&\& kn_shape_equal(b, \2)) return \3;/' \
        >"$scratch/table"
    echo 'kn_fail(op, "%s and %s", kn_shape_text(a).text, kn_shape_text(b).text);' >>"$scratch/table"
    answer_from_table 02_kernels iterator.c kn_broadcast_shapes
    only_seeded_cases_fail 02_kernels broadcast
}

test_a_table_of_median_ranks_fails() {
    tests=modules/11_profiling/tests
    number='\([0-9]*\)' row='if (count == \1) return \2;'
    {
        sed -n "s/.*expect_int(kn_median_rank($number), $number);/$row/p" $tests/benchmark_test.c
        sed -n "s/^{\"count\":$number,\"out\":$number}.*/$row/p" $tests/expected.json
        echo 'return 0;'
    } >"$scratch/table"
    answer_from_table 11_profiling benchmark.c kn_median_rank
    only_seeded_cases_fail 11_profiling interval
}

run_tests
