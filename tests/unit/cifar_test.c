// CIFAR-10 batches.
#include "formats/cifar.h"
#include "readers.h"

#define FIXTURE "tests/fixtures/cifar/two.bin"
enum { RECORD = 3073, TWO_RECORDS = 2 * RECORD };

static bool read_cifar(const char *path, KnError *error) {
    KnArray stale, *images = &stale, *labels = &stale;
    bool accepted = kn_read_cifar10(path, &images, &labels, error);
    ck_assert(accepted || (!images && !labels));
    return accepted;
}

START_TEST(images_and_labels_are_separated) {
    KnArray *images, *labels;
    KnError error;
    ck_assert(kn_read_cifar10(FIXTURE, &images, &labels, &error));
    ck_assert(images->dtype == KN_UINT8 && kn_shape_equal(images->shape, KN_SHAPE(2, 3, 32, 32)));
    ck_assert(labels->dtype == KN_UINT8 && kn_shape_equal(labels->shape, KN_SHAPE(2)));
    ck_assert_mem_eq(labels->data, "\x09\0", 2);
    for (size_t i = 0; i < images->bytes; i++)
        ck_assert_uint_eq(((uint8_t *)images->data)[i], i % 251);
}

START_TEST(an_image_that_resembles_another_format_is_read) {
    ck_assert_str_eq(refusal(read_cifar, sparse_file(BYTES("\0\0\x08\x03"), RECORD)), "");
}

START_TEST(other_files_are_named) {
    check_wrong_files(read_cifar);
    ck_assert_contains(refusal(read_cifar, "tests/fixtures/idx/int16.idx.gz"), "unpack it first");
    ck_assert_contains(refusal(read_cifar, sparse_file("", 0, TWO_RECORDS + 2)), "CIFAR-100");
}

START_TEST(bad_labels_and_huge_files_are_refused) {
    KnArray *file = contents(FIXTURE);
    ((uint8_t *)file->data)[RECORD] = 10;
    ck_assert_contains(refusal_of(read_cifar, file->data, file->bytes), "index 1 has the label 10");
    ck_assert_contains(refusal(read_cifar, sparse_file("", 0, (KN_CIFAR_LIMIT + 1LL) * RECORD)),
                       "300001 images, which is over the limit");
}

// With no header, a file cut exactly between records is a valid shorter batch.
START_TEST(every_truncation_inside_a_record_is_refused) {
    const char *path = scratch_file("cut", contents(FIXTURE)->data, TWO_RECORDS);
    for (int size = TWO_RECORDS; size > 0; size--) {
        ck_assert_int_eq(truncate(path, size), 0);
        const char *cause = refusal(read_cifar, path);
        if (size % RECORD == 0)
            ck_assert_str_eq(cause, "");
        else
            ck_assert_contains(cause, size == RECORD + 1 ? "CIFAR-100" : "is truncated");
    }
}

START_TEST(mutations_are_survived) {
    check_mutations(read_cifar, FIXTURE, 16);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, images_and_labels_are_separated);
    tcase_add_test(tests, an_image_that_resembles_another_format_is_read);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, bad_labels_and_huge_files_are_refused);
    tcase_add_test(tests, every_truncation_inside_a_record_is_refused);
    tcase_add_test(tests, mutations_are_survived);
}
