// The CSV reader: what it reads, what it refuses, and that the fixes it offers work.
#include <stdio.h>

#include "formats/csv.h"
#include "readers.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const char *const fixtures[] = {"tests/fixtures/csv/clean.csv",
                                       "tests/fixtures/csv/spreadsheet.csv",
                                       "tests/fixtures/csv/pandas.tsv"};

static bool read_csv(const char *path, KnError *error) {
    return kn_read_csv(path, (KnCsvOptions){0}, error) != NULL;
}

static KnTable *table_at(const char *path, KnCsvOptions options) {
    KnError error;
    KnTable *table = kn_read_csv(path, options, &error);
    ck_assert_msg(table, "%s", error.message);
    return table;
}

START_TEST(every_form_gives_the_same_table) {
    KnTable *table = table_at(fixtures[_i], (KnCsvOptions){0});
    const float expected[] = {5.1F, 1234.5F, 0, 1, -3, 20, 1, 0, 0.25F, NAN, 0, 1};
    const float *got = table->features->data;
    ck_assert(kn_shape_equal(table->features->shape, KN_SHAPE(3, 4)));
    for (int i = 0; i < COUNT(expected); i++)
        ck_assert(isnan(expected[i]) ? isnan(got[i]) : got[i] == expected[i]);
    ck_assert_mem_eq(table->labels->data, ((int64_t[]){1, 0, 1}), 3 * sizeof(int64_t));
    ck_assert_str_eq(table->feature_names[2], "colour=blue");
    ck_assert_str_eq(table->class_names[0], "a");
    ck_assert_int_eq(table->n_missing, 1);
}

START_TEST(digit_three_is_class_three) {
    KnTable *table = table_at("datasets/digits.csv", (KnCsvOptions){0});
    ck_assert(kn_shape_equal(table->features->shape, KN_SHAPE(1797, 64)));
    ck_assert_int_eq(((int64_t *)table->labels->data)[3], 3);
    ck_assert_str_eq(table->class_names[3], "3");
    ck_assert_str_eq(table->notes, "");
}

static const struct {
    const char *text, *cause;
    KnCsvOptions fix;
    float first; ///< the first feature of the first row, after the fix
} fixable[] = {
    {"x;y\n1.234;a\n2;b\n", "DECIMAL=comma", {.decimal = "comma"}, 1234},
    {"x;y\n1.234;a\n2;b\n", "DECIMAL=point", {.decimal = "point"}, 1.234F},
    {"x,y\n\"1,234\",a\n2,b\n", "1234 or 1.234", {.decimal = "point"}, 1234},
    {"0,1,2\n5,6,0\n7,8,1\n", "HEADER=yes", {.header = "yes"}, 5},
    {"0,1,2\n5,6,0\n7,8,1\n", "HEADER=no", {.header = "no"}, 0},
    {"label,x\n0,5\n1,6\n", "LABEL=label", {.label = "label"}, 5},
    {"k,x\n0,5.5\n1,6\n", "this is a classifier", {.label = "K"}, 5.5F},
    {"x,y\n2,a\n5more,b\n", "TEXT=x", {.text = "x"}, 1},
    {"$(x),z,y\n1,3,a\n2o,4,b\n", "IGNORE=1", {.ignore = "1"}, 3},
};

START_TEST(the_offered_fix_works) {
    const char *path = scratch_file("a.csv", fixable[_i].text, strlen(fixable[_i].text));
    ck_assert_contains(refusal(read_csv, path), fixable[_i].cause);
    ck_assert_float_eq(*(float *)table_at(path, fixable[_i].fix)->features->data,
                       fixable[_i].first);
}

static const char *const refused[][2] = {
    {"x,y\n", "no rows"},
    {"x\n1\n2\n", "one column"},
    {"x,y\r\n1,\"a\r\nb\"\r\n2o,c\r\n", "line 4, column \"x\": \"2o\""},
    {"x,z,y\n1,2,a\n3,4,b\n5,6", "line 4 has 2 cells"},
    {"x,y\n1,a\n2,\"b", "never closed"},
    {"x,y\n1,setosa\n2,b\n3,seto", "cut short"},
    {"x,y\n1,a\n2,\n", "line 3 has no label"},
    {"x,y\n1e39,a\n2,b\n", "too large for float32"},
    {"x;y\n1.5;a\n2,5;b\n", "has a decimal comma"},
    {"x,y\n5 kg,a\n6 kg,b\n", "not a plain number"},
    {"x,y\n1,Yes\n2,yes\n", "spell them alike"},
    {"x,y\n1,caf\xc3\xa9\n2,cafe\xcc\x81\n", "spell them alike"},
    {"x,y\n1,no\n2,\xef\xbc\xae\xef\xbd\x8f\n", "spell them alike"},
    {"x,y\n1,a\n2,a\n", "two classes"},
    {"x,y\n1,a\n2,b\n3,a\n4,b\n10,Summe\n", "line 6 holds the totals"},
    {"x,y\n1,\xe9t\n", "line 2 is not UTF-8"},
    {"\xff\xfe", "UTF-16"},
    {"PK\3\4", ".xlsx"},
};

START_TEST(a_refusal_names_its_cause) {
    ck_assert_contains(refusal_of(read_csv, refused[_i][0], strlen(refused[_i][0])),
                       refused[_i][1]);
}

START_TEST(identifiers_are_not_features) {
    char text[1024] = "id,name,x,y\n";
    for (int i = 0; i < 30; i++)
        snprintf(text + strlen(text), 32, "%d,p%d,%d,%d\n", i + 1, i, i % 7, i % 2);
    const char *path = scratch_file("a.csv", text, strlen(text));
    ck_assert_contains(refusal(read_csv, path), "IGNORE=name");
    KnTable *table = table_at(path, (KnCsvOptions){.ignore = "name"});
    ck_assert_int_eq(table->n_features, 1);
    ck_assert_contains(table->notes, "left out \"id\"");
}

START_TEST(a_first_row_with_gaps_is_no_title) {
    const char *path = scratch_file("a.csv", BYTES("r,,,a\nb,1,2,b\nr,3,4,a\n"));
    ck_assert_int_eq(table_at(path, (KnCsvOptions){0})->labels->shape.size[0], 3);
}

START_TEST(an_oversized_file_is_refused) {
    ck_assert_contains(refusal(read_csv, sparse_file(BYTES("x,y\n"), KN_CSV_MAX_BYTES + 1)),
                       "limit");
}

START_TEST(mutations_neither_crash_nor_leak) {
    check_mutations(read_csv, fixtures[_i], (int64_t)contents(fixtures[_i])->bytes);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_form_gives_the_same_table, 0, COUNT(fixtures));
    tcase_add_test(tests, digit_three_is_class_three);
    tcase_add_loop_test(tests, the_offered_fix_works, 0, COUNT(fixable));
    tcase_add_loop_test(tests, a_refusal_names_its_cause, 0, COUNT(refused));
    tcase_add_test(tests, identifiers_are_not_features);
    tcase_add_test(tests, a_first_row_with_gaps_is_no_title);
    tcase_add_test(tests, an_oversized_file_is_refused);
    tcase_add_loop_test(tests, mutations_neither_crash_nor_leak, 0, COUNT(fixtures));
}
