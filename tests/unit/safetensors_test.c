// safetensors: files from Python's library, headers written here, and the writer.
#include "formats/safetensors.h"
#include "readers.h"

#define DTYPES "tests/fixtures/safetensors/dtypes.safetensors"
#define EDGES "tests/fixtures/safetensors/edges.safetensors"

// In these headers ' stands for ".
#define TENSOR(name, dtype, shape, offsets)                                                        \
    "'" name "':{'dtype':'" dtype "','shape':" shape ",'data_offsets':" offsets "}"

static KnSafetensors *opened(const char *path) {
    KnError error;
    KnSafetensors *file = kn_safetensors_open(path, &error);
    ck_assert_msg(file, "%s", error.message);
    return file;
}

static void *data_of(const KnSafetensors *file, const KnFileEntry *entry) {
    ck_assert_ptr_nonnull(entry);
    KnArray *array = kn_array_new(entry->dtype, entry->shape);
    ck_assert_uint_eq(entry->bytes, array->bytes);
    KnError error;
    ck_assert(kn_safetensors_read(file, entry, array->data, &error));
    return array->data;
}

static bool read_all(const char *path, KnError *error) {
    KnSafetensors *file = kn_safetensors_open(path, error);
    for (int i = 0; file && i < kn_safetensors_count(file); i++)
        data_of(file, kn_safetensors_entry(file, i));
    return file != NULL;
}

static const char *made_file(const char *header, const void *data, size_t bytes) {
    uint64_t length = strlen(header);
    char *json = kn_strdup(header);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    KnBytes parts[] = {{&length, sizeof length}, {json, length}, {data, bytes}};
    KnError error;
    ck_assert(kn_write_file_parts(scratch_path("made"), parts, 3, &error));
    kn_free(json);
    return scratch_path("made");
}

static void check_dtypes(const KnSafetensors *file) {
    ck_assert_int_eq(kn_safetensors_count(file), KN_DTYPE_COUNT);
    for (int dtype = 0; dtype < KN_DTYPE_COUNT; dtype++) {
        const KnFileEntry *entry = kn_safetensors_find(file, kn_dtype_name(dtype));
        check_ramp(dtype, entry->shape, data_of(file, entry));
        ck_assert_int_eq(entry->dtype, dtype);
    }
    ck_assert_str_eq(kn_safetensors_entry(file, 0)->name, "bfloat16");
    ck_assert_ptr_null(kn_safetensors_find(file, "float"));
    ck_assert_ptr_null(kn_safetensors_metadata(file, "note"));
}

static void check_edges(const KnSafetensors *file) {
    ck_assert_int_eq(kn_safetensors_count(file), 3);
    const KnFileEntry *scalar = kn_safetensors_find(file, "scalar");
    ck_assert_float_eq(*(float *)data_of(file, scalar), 2.5F);
    ck_assert_int_eq(scalar->shape.ndim, 0);
    ck_assert(kn_shape_equal(kn_safetensors_find(file, "empty")->shape, KN_SHAPE(0, 3)));
    float *odd = data_of(file, kn_safetensors_find(file, "größe \"x\""));
    ck_assert(isnan(odd[0]) && odd[1] == -INFINITY);
    ck_assert_str_eq(kn_safetensors_metadata(file, "note"), "two\nlines");
    ck_assert_ptr_null(kn_safetensors_metadata(file, "other"));
}

// Writes the file's tensors again, under another name.
static KnSafetensors *copied(const KnSafetensors *file, const KnMetadata *metadata, int count) {
    KnFileEntry entries[KN_DTYPE_COUNT];
    for (int i = 0; i < kn_safetensors_count(file); i++) {
        entries[i] = *kn_safetensors_entry(file, i);
        entries[i].data = data_of(file, &entries[i]);
    }
    KnError error;
    const char *path = scratch_path("copy");
    ck_assert(
        kn_safetensors_write(path, entries, kn_safetensors_count(file), metadata, count, &error));
    return opened(path);
}

START_TEST(pythons_files_are_read) {
    check_dtypes(opened(DTYPES));
    check_edges(opened(EDGES));
}

START_TEST(what_is_written_reads_back) {
    check_dtypes(copied(opened(DTYPES), NULL, 0));
    check_edges(copied(opened(EDGES), &(KnMetadata){"note", "two\nlines"}, 1));
    KnError error;
    ck_assert(kn_safetensors_write(scratch_path("none"), NULL, 0, NULL, 0, &error));
    ck_assert_int_eq(kn_safetensors_count(opened(scratch_path("none"))), 0);
}

START_TEST(misaligned_data_and_loose_bools_are_read) {
    const char *header = "{'__metadata__':null," TENSOR("x", "F32", "[]", "[3,7]") "," TENSOR(
        "e", "I8", "[0]", "[3,3]") "," TENSOR("m", "BOOL", "[3]", "[0,3]") "}";
    KnSafetensors *file = opened(made_file(header, BYTES("\0\x02\xff\0\0\x20\x40")));
    ck_assert_float_eq(*(float *)data_of(file, kn_safetensors_find(file, "x")), 2.5F);
    ck_assert_mem_eq(data_of(file, kn_safetensors_find(file, "m")), "\0\1\1", 3);
}

START_TEST(opening_reads_no_data_and_a_later_cut_is_noticed) {
    const char *path =
        made_file("{" TENSOR("big", "U8", "[5000000000]", "[0,5000000000]") "," TENSOR(
                      "last", "I8", "[]", "[5000000000,5000000001]") "}",
                  "", 0);
    int64_t header_end = (int64_t)contents(path)->bytes;
    ck_assert_int_eq(truncate(path, header_end + 5000000001), 0);
    KnSafetensors *file = opened(path);
    int8_t *last = data_of(file, kn_safetensors_find(file, "last"));
    ck_assert_int_eq(*last, 0);
    ck_assert_int_lt(kn_memory_stats().peak_bytes, 10000);
    ck_assert_int_eq(truncate(path, header_end), 0);
    KnError error;
    ck_assert(!kn_safetensors_read(file, kn_safetensors_find(file, "last"), last, &error));
    ck_assert_contains(error.message, "shrank while it was open");
}

START_TEST(other_files_are_named) {
    check_wrong_files(read_all);
    ck_assert_contains(refusal(read_all, "tests/fixtures/npy/int8.npy"), "it is a NumPy .npy file");
    ck_assert_contains(refusal_of(read_all, BYTES("{\"err\": {\"code\": 403}}")),
                       "it is JSON text");
    ck_assert_contains(refusal_of(read_all, BYTES("\xff\xff\xff\xff\xff\xff\xff\xff{}")),
                       "header of 18446744073709551615 bytes, which is over the limit of 8388608");
    // A header of 640 bytes starts as a pickle does.
    ck_assert_contains(refusal_of(read_all, BYTES("\x80\x02\0\0\0\0\0\0{")), "header needs 648");
}

START_TEST(bad_headers_are_refused) {
    static const struct {
        const char *header, *cause;
    } cases[] = {
        {"[]", "is not a safetensors file"},
        {"{'a':", "JSON header is malformed at byte 5"},
        {"{} x", "JSON header is malformed"},
        {"{'\xff':1}", "JSON header is malformed"},
        {"{" TENSOR("a", "U8", "[4]", "[0,4]") "," TENSOR("a", "I8", "[4]", "[0,4]") "}",
         "duplicate"},
        {"{'__metadata__':[]}", "metadata is not a JSON object"},
        {"{'__metadata__':{'step':1}}", "metadata 'step' is not a string"},
        {"{'a\\n':1}", "tensor 'a?' has no dtype"},
        {"{'a':{'dtype':'U8'}}", "tensor 'a' has no shape"},
        {"{" TENSOR("a", "F8_E4M3", "[4]", "[0,4]") "}", "unsupported dtype F8_E4M3"},
        {"{" TENSOR("a", "U8", "[4,1,1,1,1,1,1,1,1]", "[0,4]") "}", "9 dimensions"},
        {"{" TENSOR("a", "U8", "[1,-4]", "[0,4]") "}", "not a whole number, in dimension 1"},
        {"{" TENSOR("a", "U8", "[4.0]", "[0,4]") "}", "not a whole number, in dimension 0"},
        {"{" TENSOR("a", "F32", "[4611686018427387905]", "[0,4]") "}", "size overflows"},
        {"{" TENSOR("a", "U8", "[4]", "[4,0]") "}", "needs data_offsets"},
        {"{" TENSOR("a", "U8", "[4]", "[-4,0]") "}", "needs data_offsets"},
        {"{" TENSOR("a", "U8", "[4]", "[0,4,4]") "}", "needs data_offsets"},
        {"{" TENSOR("a", "F32", "[4]", "[0,4]") "}", "takes 16 bytes, but its offsets span 4"},
        {"{" TENSOR("a", "U8", "[3]", "[1,4]") "}", "follows a gap: it starts at byte 1"},
        {"{" TENSOR("a", "U8", "[3]", "[0,3]") "," TENSOR("b", "U8", "[2]", "[2,4]") "}",
         "tensor 'b' overlaps another"},
        {"{" TENSOR("a", "U8", "[3]", "[0,3]") "}", "has trailing bytes"},
        {"{" TENSOR("a", "U8", "[5]", "[0,5]") "}", "promises 5 bytes of data, and 4 follow"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_contains(refusal(read_all, made_file(cases[i].header, BYTES("data"))),
                           cases[i].cause);
}

START_TEST(every_truncation_is_refused) {
    check_truncations(read_all, EDGES, 1);
}

START_TEST(mutations_are_survived) {
    check_mutations(read_all, EDGES, 200);
}

// These bytes open in Python's safetensors. The wider tensor comes first, on an 8-byte boundary.
START_TEST(the_written_bytes_do_not_depend_on_the_order_given) {
    static const char expected[] =
        "\x90\0\0\0\0\0\0\0{\"__metadata__\":{\"a\":\"1\",\"b\":\"2\"},"
        "\"m\":{\"data_offsets\":[4,5],\"dtype\":\"U8\",\"shape\":[1]},"
        "\"w\":{\"data_offsets\":[0,4],\"dtype\":\"F32\",\"shape\":[]}}      \0\0\x20\x40m";
    KnFileEntry m = {.name = "m", .dtype = KN_UINT8, .shape = KN_SHAPE(1), .data = "m"};
    KnFileEntry w = {.name = "w", .dtype = KN_FLOAT32, .shape = KN_SCALAR, .data = &(float){2.5F}};
    KnFileEntry entries[] = {m, w, m};
    KnMetadata metadata[] = {{"a", "1"}, {"b", "2"}, {"a", "1"}};
    for (int first = 0; first < 2; first++) {
        KnError error;
        ck_assert(kn_safetensors_write(scratch_path("out"), entries + first, 2, metadata + first, 2,
                                       &error));
        KnArray *file = contents(scratch_path("out"));
        ck_assert_uint_eq(file->bytes, sizeof expected - 1);
        ck_assert_mem_eq(file->data, expected, file->bytes);
    }
}

// Why a second tensor and a second metadata pair cannot be written. The old file must stay.
static const char *write_refusal(const char *name, KnMetadata pair) {
    static KnError error;
    const char *path = scratch_file("old", BYTES("old"));
    KnFileEntry entries[] = {{.name = "a", .dtype = KN_INT16, .data = "xy"},
                             {.name = name, .dtype = KN_INT8, .data = "z"}};
    ck_assert(!kn_safetensors_write(path, entries, 2, (KnMetadata[]){{"k", "v"}, pair}, 2, &error));
    ck_assert_str_eq(contents(path)->data, "old");
    return error.message;
}

START_TEST(the_writer_refuses_what_could_not_be_read_back) {
    KnMetadata fine = {"key", "value"};
    ck_assert_contains(write_refusal("a", fine), "name 'a' is given twice");
    ck_assert_contains(write_refusal("", fine), "name '' is not allowed");
    ck_assert_contains(write_refusal("__metadata__", fine), "is not allowed");
    ck_assert_contains(write_refusal("\xff", fine), "is not valid UTF-8");
    ck_assert_contains(write_refusal("b", (KnMetadata){"k", "w"}), "metadata 'k' is given twice");
    ck_assert_contains(write_refusal("b", (KnMetadata){"key", "\xff"}), "is not valid UTF-8");
    char *huge = kn_format("%*s", KN_SAFETENSORS_HEADER_LIMIT, "");
    ck_assert_contains(write_refusal("b", (KnMetadata){"key", huge}), "over the limit of 8388608");
    kn_free(huge);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, pythons_files_are_read);
    tcase_add_test(tests, what_is_written_reads_back);
    tcase_add_test(tests, misaligned_data_and_loose_bools_are_read);
    tcase_add_test(tests, opening_reads_no_data_and_a_later_cut_is_noticed);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, bad_headers_are_refused);
    tcase_add_test(tests, every_truncation_is_refused);
    tcase_add_test(tests, mutations_are_survived);
    tcase_add_test(tests, the_written_bytes_do_not_depend_on_the_order_given);
    tcase_add_test(tests, the_writer_refuses_what_could_not_be_read_back);
}
