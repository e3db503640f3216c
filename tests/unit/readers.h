/// What the tests of the binary readers share. A test file wraps its reader as a Reader, then:
///
///     ck_assert_contains(refusal_of(read, BYTES("junk")), "is not");
///     check_truncations(read, "tests/fixtures/npy/int8.npy", 1);
#pragma once

#include <unistd.h>

#include "formats/file.h"
#include "runtime.h"
#include "unit.h"

typedef bool Reader(const char *path, KnError *error);

/// A string literal as two arguments: its bytes, NULs included, and their count.
#define BYTES(literal) literal, sizeof(literal) - 1

static inline KnArray *contents(const char *path) {
    KnError error;
    KnArray *bytes = kn_read_file(path, 1 << 24, &error);
    ck_assert_msg(bytes, "%s", error.message);
    return bytes;
}

static inline int next_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

/// The cause for which `read` refuses the file, or "" if it accepts it. A refusal must name the
/// file and leave no memory or descriptor behind, even before the scope closes.
static inline const char *refusal(Reader *read, const char *path) {
    static KnError error;
    error = (KnError){0};
    int64_t live = kn_memory_stats().live_bytes;
    int descriptor = next_descriptor();
    KnScope scope = kn_scope_open();
    bool accepted = read(path, &error);
    ck_assert(accepted || kn_memory_stats().live_bytes == live);
    kn_scope_close(scope);
    ck_assert_int_eq(next_descriptor(), descriptor);
    if (accepted)
        return "";
    size_t length = strlen(path);
    ck_assert_msg(strncmp(error.message, path, length) == 0 && strlen(error.message) > length + 2,
                  "\"%s\" does not name %s and a cause", error.message, path);
    return error.message + length + 2;
}

static inline const char *refusal_of(Reader *read, const void *bytes, size_t size) {
    const char *path = scratch_file("case", bytes, size);
    const char *cause = refusal(read, path);
    unlink(path);
    return cause;
}

/// A file of `size` bytes that starts with `start` and takes no room on the disk.
static inline const char *sparse_file(const void *start, size_t start_size, int64_t size) {
    const char *path = scratch_file("sparse", start, start_size);
    ck_assert_int_eq(truncate(path, size), 0);
    return path;
}

/// Elements 0, 1, 2... of shape (2, 3, 4), as tests/fixtures/make_arrays.py writes them.
static inline void check_ramp(KnDType dtype, KnShape shape, const void *data) {
    ck_assert(kn_shape_equal(shape, KN_SHAPE(2, 3, 4)));
    if (dtype == KN_FLOAT16 || dtype == KN_BFLOAT16) { // the bits of 23
        ck_assert_uint_eq(((const uint16_t *)data)[23], dtype == KN_FLOAT16 ? 0x4dc0 : 0x41b8);
        return;
    }
    for (int i = 0; i < 24; i++)
        ck_assert_double_eq(kn_load((const char *)data + i * kn_dtype_size(dtype), dtype),
                            dtype == KN_BOOL ? i != 0 : i);
}

static inline void check_array_ramp(const KnArray *array, const KnError *error, KnDType dtype) {
    ck_assert_msg(array, "%s", error->message);
    ck_assert_int_eq(array->dtype, dtype);
    check_ramp(dtype, array->shape, array->data);
}

/// The mistakes that have nothing to do with the format.
static inline void check_wrong_files(Reader *read) {
    ck_assert_contains(refusal(read, scratch_path("missing")), "cannot open: No such file");
    ck_assert_contains(refusal(read, scratch_path("")), "is a folder");
    ck_assert_contains(refusal_of(read, BYTES("")), "is empty");
    ck_assert_contains(refusal_of(read, BYTES("version https://git-lfs.github.com/spec/v1\n")),
                       "git lfs pull");
    ck_assert_contains(refusal_of(read, BYTES("\n<!DOCTYPE html><title>404</title>")), "web page");
    ck_assert_contains(refusal(read, "tests/fixtures/npy/archive.npz"), "zip archive");
    ck_assert_contains(refusal_of(read, BYTES("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j")), "pickle");
}

/// Every length of the fixture from `shortest` on is refused, as is one more byte.
static inline void check_truncations(Reader *read, const char *fixture, size_t shortest) {
    KnArray *file = contents(fixture);
    ck_assert_str_eq(refusal(read, fixture), "");
    for (size_t size = shortest; size < file->bytes; size++)
        ck_assert_contains(refusal_of(read, file->data, size), "is truncated");
    char *longer = file->data; // over the NUL that kn_read_file adds
    longer[file->bytes] = '\n';
    ck_assert_contains(refusal_of(read, longer, file->bytes + 1), "has trailing bytes");
}

/// Changes up to three of the fixture's first `span` bytes, many times. The sanitizers and
/// `refusal` judge each read, and none may allocate much more than the small file holds.
static inline void check_mutations(Reader *read, const char *fixture, int64_t span) {
    KnArray *file = contents(fixture);
    KnRandom random = {.seed = 7};
    int refused = 0;
    for (int64_t round = 0, draw = 0; round < 1000; round++) {
        uint8_t *bytes = kn_memdup(file->data, file->bytes);
        for (int change = 0; change <= round % 3; change++) {
            int64_t at = kn_random_below(random, draw++, span);
            bytes[at] = (uint8_t)kn_random_bits(random, draw++);
        }
        refused += *refusal_of(read, bytes, file->bytes) != '\0';
        kn_free(bytes);
    }
    ck_assert_int_gt(refused, 0);
    ck_assert_int_lt(kn_memory_stats().peak_bytes, 1 << 20);
}
