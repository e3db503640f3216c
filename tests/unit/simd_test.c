// The partial loads and stores of module 12's simd.h, as a release build has them. The modules'
// tests run under the sanitizers, where they are loops, and so never reach a masked instruction.
#undef KN_SANITIZE
#include "simd.h"

#include "unit.h"

static const struct {
    int64_t count;
    int lanes;
} CASES[] = {{INT64_MIN + 1, 0},
             {-KN_LANES, 0},
             {-1, 0},
             {0, 0},
             {1, 1},
             {KN_LANES - 1, KN_LANES - 1},
             {KN_LANES, KN_LANES},
             {1LL << 32, KN_LANES}};

// Through a volatile, or the compiler would work out the mask by rules of its own.
static int64_t count_of(int number) {
    volatile int64_t count = CASES[number].count;
    return count;
}

START_TEST(floats_beyond_the_count_are_left_alone) {
    float memory[KN_LANES];
    kn_vec_store(memory, kn_vec_splat(7));
    KnVec loaded = kn_vec_load_part(memory, count_of(_i));
    kn_vec_store_part(memory, kn_vec_splat(9), count_of(_i));
    KnIntVec mask = kn_vec_first(count_of(_i));
    for (int lane = 0; lane < KN_LANES; lane++) {
        int inside = lane < CASES[_i].lanes;
        ck_assert_float_eq(loaded[lane], inside ? 7 : 0);
        ck_assert_float_eq(memory[lane], inside ? 9 : 7);
        ck_assert_int_eq(mask[lane], -inside);
    }
}
END_TEST

START_TEST(bytes_beyond_the_count_are_left_alone) {
    uint8_t memory[KN_LANES];
    memset(memory, 7, sizeof memory);
    KnIntVec loaded = kn_vec_load_bytes(memory, count_of(_i));
    kn_vec_store_bytes(memory, (KnIntVec){0} + 9, count_of(_i));
    for (int lane = 0; lane < KN_LANES; lane++) {
        ck_assert_int_eq(loaded[lane], lane < CASES[_i].lanes ? 7 : 0);
        ck_assert_int_eq(memory[lane], lane < CASES[_i].lanes ? 9 : 7);
    }
}
END_TEST

void add_tests(TCase *tests) {
    int count = sizeof CASES / sizeof *CASES;
    tcase_add_loop_test(tests, floats_beyond_the_count_are_left_alone, 0, count);
    tcase_add_loop_test(tests, bytes_beyond_the_count_are_left_alone, 0, count);
}
