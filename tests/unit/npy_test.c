// .npy files: NumPy's own, and headers written here.
#include <stdio.h>

#include "formats/npy.h"
#include "readers.h"

#define FIXTURES "tests/fixtures/npy/"
#define DICT(descr, shape) "{'descr': '" descr "', 'fortran_order': False, 'shape': " shape ", }"

static bool read_npy(const char *path, KnError *error) {
    return kn_read_npy(path, error) != NULL;
}

static const char *npy_file(const char *header, const void *data, size_t bytes) {
    size_t length = strlen(header);
    uint8_t start[] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    KnBytes parts[] = {{start, sizeof start}, {header, length}, {data, bytes}};
    KnError error;
    ck_assert(kn_write_file_parts(scratch_path("made.npy"), parts, 3, &error));
    return scratch_path("made.npy");
}

START_TEST(every_dtype_that_numpy_has_is_read) {
    KnError error;
    for (int dtype = 0; dtype < KN_DTYPE_COUNT; dtype++) {
        char path[100];
        snprintf(path, sizeof path, FIXTURES "%s.npy", kn_dtype_name(dtype));
        if (dtype != KN_BFLOAT16)
            check_array_ramp(kn_read_npy(path, &error), &error, dtype);
    }
}

START_TEST(versions_orders_and_edge_shapes_are_read) {
    KnError error;
    check_array_ramp(kn_read_npy(FIXTURES "version2.npy", &error), &error, KN_FLOAT32);
    check_array_ramp(kn_read_npy(FIXTURES "version3.npy", &error), &error, KN_FLOAT32);
    check_array_ramp(kn_read_npy(FIXTURES "fortran_big_endian.npy", &error), &error, KN_FLOAT64);
    KnArray *scalar = kn_read_npy(FIXTURES "scalar.npy", &error);
    ck_assert_int_eq(scalar->shape.ndim, 0);
    ck_assert_float_eq(*(float *)scalar->data, 2.5F);
    ck_assert(kn_shape_equal(kn_read_npy(FIXTURES "empty.npy", &error)->shape, KN_SHAPE(0, 3)));
}

START_TEST(any_spelling_of_the_header_is_read_and_bools_become_0_or_1) {
    KnError error;
    const char *header = "{\"shape\":(3L,),'fortran_order' : True,\n\"descr\":\"|b1\"}";
    KnArray *array = kn_read_npy(npy_file(header, BYTES("\0\x02\xff")), &error);
    ck_assert_msg(array, "%s", error.message);
    ck_assert_mem_eq(array->data, "\0\1\1", 3);
}

START_TEST(a_large_fortran_array_is_reordered_without_a_second_copy) {
    enum { ROWS = 101, COLUMNS = 203 };
    static int32_t by_column[COLUMNS][ROWS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        by_column[i % COLUMNS][i / COLUMNS] = i;
    const char *header = "{'descr': '<i4', 'fortran_order': True, 'shape': (101, 203)}";
    KnError error;
    KnArray *array = kn_read_npy(npy_file(header, by_column, sizeof by_column), &error);
    int misplaced = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        misplaced += ((int32_t *)array->data)[i] != i;
    ck_assert_int_eq(misplaced, 0);
    ck_assert_int_lt(kn_memory_stats().peak_bytes, sizeof by_column + 4096);
}

START_TEST(other_files_are_named) {
    check_wrong_files(read_npy);
    ck_assert_contains(refusal(read_npy, FIXTURES "objects.npy"), "pickled Python objects");
    ck_assert_contains(refusal(read_npy, FIXTURES "structured.npy"), "a structured array");
    ck_assert_contains(refusal(read_npy, "tests/fixtures/idx/uint8.idx"), "it is an IDX file");
    ck_assert_contains(refusal(read_npy, "tests/fixtures/safetensors/edges.safetensors"),
                       "it is a safetensors file");
    ck_assert_contains(refusal_of(read_npy, BYTES("\x93NUMPY\x04\0\0\0")), "version 4.0");
    ck_assert_contains(refusal_of(read_npy, BYTES("\x93NUMPY\x02\0\xff\xff\xff\xff")),
                       "header of 4294967295 bytes, which is over the limit");
}

START_TEST(bad_headers_are_refused) {
    static const struct {
        const char *header, *cause;
    } cases[] = {
        {"", "expected '{' at byte 0"},
        {"{descr", "expected a string at byte 1"},
        {"{'descr", "closing quote"},
        {"{'descr' '<f4'}", "expected ':'"},
        {"{'descr': '<f4' 'shape': ()}", "expected ',' or '}'"},
        {"{'descr': '<f4', 'shape': ()}", "lacks 'fortran_order'"},
        {"{'shape': (), 'shape': ()}", "repeated key 'shape'"},
        {"{'colour': 1}", "key 'colour'"},
        {"{'fortran_order': 0}", "expected True or False"},
        {DICT("<f4", "()") " x", "only spaces after"},
        {DICT("<u2", "(2,)"), "unsupported dtype <u2"},
        {DICT("<U5", "(2,)"), "unsupported dtype <U5"},
        {DICT("", "(2,)"), "unsupported dtype"},
        {DICT("<f4", "[1]"), "expected '('"},
        {DICT("<f4", "(1 1)"), "expected ',' or ')'"},
        {DICT("<f4", "(-1,)"), "expected a size"},
        {DICT("<f4", "(9223372036854775808,)"), "expected a size"},
        {DICT("<f4", "(1,1,1,1,1,1,1,1,1)"), "limit of 8"},
        {DICT("<f4", "(4611686018427387904, 4)"), "over the limit"},
        {DICT("|u1", "(2147483649,)"), "over the limit of 2147483648"},
        {DICT("|u1", "(2147483648,)"), "promises 2147483648 bytes of data, and 4 follow"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_contains(refusal(read_npy, npy_file(cases[i].header, BYTES("data"))),
                           cases[i].cause);
    ck_assert_int_lt(kn_memory_stats().peak_bytes, 100000);
}

START_TEST(every_truncation_is_refused) {
    check_truncations(read_npy, FIXTURES "int16.npy", 1);
    check_truncations(read_npy, FIXTURES "version2.npy", 1);
}

START_TEST(mutations_are_survived) {
    check_mutations(read_npy, FIXTURES "fortran_big_endian.npy", 80);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_dtype_that_numpy_has_is_read);
    tcase_add_test(tests, versions_orders_and_edge_shapes_are_read);
    tcase_add_test(tests, any_spelling_of_the_header_is_read_and_bools_become_0_or_1);
    tcase_add_test(tests, a_large_fortran_array_is_reordered_without_a_second_copy);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, bad_headers_are_refused);
    tcase_add_test(tests, every_truncation_is_refused);
    tcase_add_test(tests, mutations_are_survived);
}
