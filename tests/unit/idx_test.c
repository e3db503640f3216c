// IDX files, plain and compressed.
#include <stdio.h>
#include <zlib.h>

#include "formats/idx.h"
#include "readers.h"

#define FIXTURES "tests/fixtures/idx/"
#define THREE_BYTES "\0\0\x08\x01\0\0\0\x03" // the header of a uint8 array of shape (3)

static bool read_idx(const char *path, KnError *error) {
    return kn_read_idx(path, error) != NULL;
}

// Appends one gzip member to a scratch file.
static const char *gzipped(const char *name, const void *bytes, size_t size) {
    const char *path = scratch_path(name);
    gzFile file = gzopen(path, "ab");
    ck_assert_uint_eq(gzfwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(gzclose(file), Z_OK);
    return path;
}

// A uint8 array of shape (2^20), large enough for zlib to unpack it without its own buffer.
static const char *large_gzipped(size_t data_bytes) {
    char *bytes = kn_alloc_zeroed(8 + data_bytes);
    memcpy(bytes, (char[]){0, 0, 8, 1, 0, 0x10, 0, 0}, 8);
    const char *path = gzipped("large.gz", bytes, 8 + data_bytes);
    kn_free(bytes);
    return path;
}

START_TEST(all_six_types_are_read) {
    const KnDType dtypes[] = {KN_UINT8, KN_INT8, KN_INT16, KN_INT32, KN_FLOAT32, KN_FLOAT64};
    KnError error;
    for (int i = 0; i < 6; i++) {
        char path[100];
        snprintf(path, sizeof path, FIXTURES "%s.idx", kn_dtype_name(dtypes[i]));
        check_array_ramp(kn_read_idx(path, &error), &error, dtypes[i]);
    }
    check_array_ramp(kn_read_idx(FIXTURES "int16.idx.gz", &error), &error, KN_INT16);
}

START_TEST(scalars_empty_arrays_and_joined_gzip_members_are_read) {
    KnError error;
    KnArray *scalar = kn_read_idx(scratch_file("scalar", BYTES("\0\0\x0b\0\xff\xfe")), &error);
    ck_assert_int_eq(scalar->shape.ndim, 0);
    ck_assert_int_eq(*(int16_t *)scalar->data, -2);
    ck_assert_uint_eq(
        kn_read_idx(scratch_file("none", BYTES("\0\0\x08\x01\0\0\0\0")), &error)->bytes, 0);
    gzipped("joined.gz", BYTES(THREE_BYTES "x"));
    ck_assert_mem_eq(kn_read_idx(gzipped("joined.gz", BYTES("yz")), &error)->data, "xyz", 3);
}

START_TEST(other_files_are_named) {
    check_wrong_files(read_idx);
    ck_assert_contains(refusal_of(read_idx, BYTES("1,2\n")), "starts with the bytes 31 2c 32 0a");
    ck_assert_contains(refusal(read_idx, gzipped("page.gz", BYTES("<html>"))),
                       "once unpacked: it is a web page");
}

START_TEST(bad_headers_are_refused) {
    ck_assert_contains(refusal_of(read_idx, BYTES("\0\0\x0a\0x")), "unknown IDX type 0x0a");
    ck_assert_contains(refusal_of(read_idx, BYTES("\0\0\x08\x09")),
                       "9 dimensions, and the limit is 8");
    ck_assert_contains(refusal_of(read_idx, BYTES("\0\0\x08\x01\x40\0\0\x01")),
                       "uint8 (1073741825), which is over the limit of 1073741824");
    ck_assert_contains(refusal_of(read_idx, BYTES("\0\0\x0e\x02\xff\xff\xff\xff\xff\xff\xff\xff")),
                       "(4294967295, 4294967295), which is over the limit");
}

START_TEST(claims_are_checked_before_memory_is_taken) {
    ck_assert_contains(refusal_of(read_idx, BYTES("\0\0\x08\x01\x20\0\0\0xy")),
                       "promises 536870912 bytes of data, and 2 follow");
    ck_assert_contains(refusal(read_idx, gzipped("claim.gz", BYTES("\0\0\x08\x01\x20\0\0\0xy"))),
                       "of gzip can hold");
    ck_assert_int_lt(kn_memory_stats().peak_bytes, 10000);
}

START_TEST(compressed_data_must_match_its_header) {
    ck_assert_contains(refusal(read_idx, gzipped("short.gz", BYTES(THREE_BYTES "xy"))),
                       "is truncated: its header promises 3 bytes of data, and 2 follow");
    const char *bomb = large_gzipped(32 << 20);
    kn_reset_peak_memory();
    ck_assert_contains(refusal(read_idx, bomb), "promises 1048576 bytes of data, and more follow");
    ck_assert_int_lt(kn_memory_stats().peak_bytes, 2 << 20);
}

START_TEST(the_gzip_checksum_is_required) {
    KnArray *file = contents(large_gzipped(1 << 20));
    ck_assert_str_eq(refusal_of(read_idx, file->data, file->bytes), "");
    for (size_t cut = 1; cut <= 12; cut++)
        ck_assert_contains(refusal_of(read_idx, file->data, file->bytes - cut), "breaks off");
    ((uint8_t *)file->data)[file->bytes - 8] ^= 1;
    ck_assert_str_eq(refusal_of(read_idx, file->data, file->bytes),
                     "its gzip data is damaged: incorrect data check");
}

START_TEST(every_truncation_is_refused) {
    check_truncations(read_idx, FIXTURES "int16.idx", 1);
    check_truncations(read_idx, FIXTURES "int16.idx.gz", 2); // one byte does not yet say gzip
}

START_TEST(mutations_are_survived) {
    check_mutations(read_idx, FIXTURES "int16.idx", 20);
    check_mutations(read_idx, FIXTURES "int16.idx.gz", 60);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, all_six_types_are_read);
    tcase_add_test(tests, scalars_empty_arrays_and_joined_gzip_members_are_read);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, bad_headers_are_refused);
    tcase_add_test(tests, claims_are_checked_before_memory_is_taken);
    tcase_add_test(tests, compressed_data_must_match_its_header);
    tcase_add_test(tests, the_gzip_checksum_is_required);
    tcase_add_test(tests, every_truncation_is_refused);
    tcase_add_test(tests, mutations_are_survived);
}
