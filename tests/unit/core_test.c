// The allocator, objects, scopes, dtypes and random numbers.
#include <setjmp.h>

#include "runtime.h"
#include "unit.h"

static jmp_buf recovery;
static char failure[KN_MESSAGE_SIZE];

static void recover(const char *message) {
    memcpy(failure, message, strlen(message) + 1);
    longjmp(recovery, 1);
}

#define ck_assert_fails(call, part)                                                                \
    do {                                                                                           \
        kn_set_fail_handler(recover);                                                              \
        if (!setjmp(recovery)) {                                                                   \
            (void)(call);                                                                          \
            ck_abort_msg("%s did not fail", #call);                                                \
        }                                                                                          \
        ck_assert_contains(failure, part);                                                         \
    } while (0)

typedef struct Link {
    KnObject object;
    struct Link *next;
} Link;

static int destroyed;

static void destroy_link(void *object) {
    destroyed++;
    kn_release(((Link *)object)->next);
}

static Link *new_link(Link *next) {
    Link *link = kn_object_new(sizeof *link, destroy_link);
    link->next = kn_retain(next);
    return link;
}

START_TEST(allocations_are_aligned_and_counted) {
    kn_reset_peak_memory();
    char *block = kn_realloc(kn_strdup("kept"), 1000);
    ck_assert_str_eq(block, "kept");
    ck_assert_uint_eq((uintptr_t)block % 64, 0);
    ck_assert_int_eq(kn_memory_stats().live_bytes, 1000);
    kn_free(block);
    ck_assert_int_eq(kn_memory_stats().peak_bytes, 1005);
    ck_assert_fails(kn_alloc(SIZE_MAX), "out of memory");
}

START_TEST(a_returned_object_outlives_its_scope) {
    KnScope outer = kn_scope_open();
    KnScope inner = kn_scope_open();
    new_link(NULL);
    Link *kept = kn_scope_return(inner, new_link(NULL));
    ck_assert_int_eq(destroyed, 1);
    ck_assert_int_eq(kn_references(kept), 1);
    kn_scope_close(outer);
    ck_assert_int_eq(destroyed, 2);
}

START_TEST(a_long_chain_is_released_without_recursion) {
    KnScope scope = kn_scope_open();
    Link *head = NULL;
    for (int i = 0; i < 500000; i++)
        head = new_link(head);
    kn_retain(head);
    kn_scope_close(scope);
    ck_assert_int_eq(destroyed, 0);
    kn_release(head);
    ck_assert_int_eq(destroyed, 500000);
}

START_TEST(scopes_close_once_and_in_order) {
    static KnScope outer;
    outer = kn_scope_open();
    kn_scope_open();
    ck_assert_fails(kn_scope_close(outer), "never closed");
    ck_assert_int_eq(kn_scope_unwind(outer), 1);
    ck_assert_fails(kn_scope_close(outer), "already closed");
}

START_TEST(a_dict_keeps_its_order_and_releases_what_it_replaces) {
    KnDict *dict = kn_dict_new();
    KnScope scope = kn_scope_open();
    for (int i = 0; i < 20; i++)
        kn_dict_set(dict, kn_scope_format("link.%d", i % 10), new_link(NULL));
    kn_scope_close(scope);
    ck_assert_int_eq(destroyed, 10);
    ck_assert_int_eq(dict->count, 10);
    ck_assert_ptr_eq(kn_dict_get(dict, "link.7"), dict->entries[7].value);
    ck_assert_ptr_null(kn_dict_get(dict, "link"));
}

START_TEST(integers_refuse_values_they_cannot_hold) {
    static int64_t cell;
    kn_store(&cell, KN_INT8, -128.9);
    ck_assert_double_eq(kn_load(&cell, KN_INT8), -128);
    ck_assert_fails(kn_store(&cell, KN_UINT8, 256), "256 does not fit in uint8");
    ck_assert_fails(kn_store(&cell, KN_INT64, NAN), "does not fit in int64");
}

START_TEST(a_file_error_stays_on_one_line) {
    KnError error;
    ck_assert(!kn_file_error(&error, "a\nb", "cell %s", "\x1b[2J"));
    ck_assert_str_eq(error.message, "a?b: cell ?[2J");
}

START_TEST(draws_depend_only_on_seed_and_position) {
    kn_manual_seed(7);
    KnRandom first = kn_random_reserve(10);
    KnRandom second = kn_random_reserve(10);
    ck_assert_uint_eq(kn_random_bits(first, 13), kn_random_bits(second, 3));
    ck_assert_uint_ne(kn_random_bits(first, 0), kn_random_bits((KnRandom){.seed = 8}, 0));
}

START_TEST(draws_have_the_right_moments) {
    enum { N = 200000 };
    double uniform = 0, normal = 0, square = 0, fourth = 0;
    for (int i = 0; i < N; i++) {
        double z = kn_random_normal((KnRandom){.seed = 1}, i);
        uniform += kn_random_uniform((KnRandom){.seed = 2}, i);
        normal += z;
        square += z * z;
        fourth += z * z * z * z;
    }
    ck_assert_double_eq_tol(uniform / N, 0.5, 0.003);
    ck_assert_double_eq_tol(normal / N, 0, 0.01);
    ck_assert_double_eq_tol(square / N, 1, 0.015);
    ck_assert_double_eq_tol(fourth / N, 3, 0.1);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, allocations_are_aligned_and_counted);
    tcase_add_test(tests, a_returned_object_outlives_its_scope);
    tcase_add_test(tests, a_long_chain_is_released_without_recursion);
    tcase_add_test(tests, scopes_close_once_and_in_order);
    tcase_add_test(tests, a_dict_keeps_its_order_and_releases_what_it_replaces);
    tcase_add_test(tests, integers_refuse_values_they_cannot_hold);
    tcase_add_test(tests, a_file_error_stays_on_one_line);
    tcase_add_test(tests, draws_depend_only_on_seed_and_position);
    tcase_add_test(tests, draws_have_the_right_moments);
}
