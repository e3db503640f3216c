#include <setjmp.h>
#include <stdio.h>

#include "anomaly.h"
#include "tensor.h"
#include "unit.h"

static jmp_buf stop;
static char message[KN_MESSAGE_SIZE];

static void on_failure(const char *line) {
    snprintf(message, sizeof message, "%s", line);
    longjmp(stop, 1);
}

// Two elements, `stride` apart.
static KnTensor *pair(float first, float between, float last, int64_t stride) {
    KnStorage *storage = kn_scope_alloc(sizeof *storage);
    *storage = (KnStorage){.data = kn_scope_alloc(3 * sizeof(float)), .bytes = 3 * sizeof(float)};
    memcpy(storage->data, (float[]){first, between, last}, storage->bytes);
    KnTensor *t = kn_scope_alloc(sizeof *t);
    *t = (KnTensor){.storage = storage, .shape = KN_SHAPE(2), .strides = {stride}};
    return t;
}

// Launches a kernel that writes the first `count` square roots. Returns the message, or "".
static const char *take_roots(KnTensor *out, const KnTensor *x, int count) {
    KnLaunch launch = {"root", (KnArgument[]){{"out", out, .written = true}, {"x", .tensor = x}}, 2,
                       KN_CPU};
    kn_set_fail_handler(on_failure);
    if (setjmp(stop))
        return message;
    kn_launch_begin(&launch);
    for (int i = 0; i < count; i++)
        ((float *)out->storage->data)[i] = sqrtf(((float *)x->storage->data)[i * x->strides[0]]);
    kn_launch_end(&launch);
    return "";
}

START_TEST(names_the_element_and_its_input) {
    kn_set_detect_anomaly(true);
    ck_assert_contains(take_roots(pair(0, 0, 0, 1), pair(4, 1, -9, 2), 2),
                       "The kernel root wrote it to out[1], from x = -9");
}
END_TEST

START_TEST(tells_a_nan_that_was_in_the_data) {
    kn_set_detect_anomaly(true);
    ck_assert_contains(take_roots(pair(NAN, NAN, 0, 1), pair(NAN, 1, 1, 1), 2), "found it in x");
}
END_TEST

START_TEST(passes_over_gaps_and_stale_memory) {
    kn_set_detect_anomaly(true);
    ck_assert_str_eq(take_roots(pair(NAN, NAN, NAN, 1), pair(4, NAN, 9, 2), 1), "");
}
END_TEST

START_TEST(can_be_turned_off) {
    kn_set_detect_anomaly(true);
    kn_set_detect_anomaly(false);
    ck_assert_str_eq(take_roots(pair(0, 0, 0, 1), pair(-1, -1, -1, 1), 2), "");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, names_the_element_and_its_input);
    tcase_add_test(tests, tells_a_nan_that_was_in_the_data);
    tcase_add_test(tests, passes_over_gaps_and_stale_memory);
    tcase_add_test(tests, can_be_turned_off);
}
