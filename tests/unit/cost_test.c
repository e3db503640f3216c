// The register of cost formulas, and the clock.
#include <stdlib.h>

#include "clock.h"
#include "cost.h"
#include "runtime.h"
#include "unit.h"

static KnCost unchanged(const KnLaunch *launch, KnCost usual) {
    (void)launch;
    return usual;
}

START_TEST(a_formula_is_found_by_its_text_until_it_is_removed) {
    for (int i = 0; i < 2 * KN_MAX_COST_FORMULAS; i++)
        kn_register_cost("dot", unchanged);
    ck_assert(kn_registered_cost(kn_scope_format("dot")) == unchanged);
    ck_assert(kn_registered_cost("do") == NULL);
    kn_register_cost("dot", NULL);
    ck_assert(kn_registered_cost("dot") == NULL);
}
END_TEST

static void exit_with_three(const char *message) {
    ck_assert_contains(message, "no room for extra");
    _Exit(3);
}

START_TEST(one_kernel_too_many_is_refused) {
    kn_set_fail_handler(exit_with_three);
    for (int i = 0; i < KN_MAX_COST_FORMULAS; i++)
        kn_register_cost(kn_scope_format("k%d", i), unchanged);
    ck_assert(kn_registered_cost("k255") == unchanged);
    ck_assert(kn_registered_cost("extra") == NULL);
    kn_register_cost("extra", unchanged);
}
END_TEST

static double before_time_began(void) {
    return -7;
}

START_TEST(the_clock_can_be_replaced_and_restored) {
    kn_set_clock(before_time_began);
    ck_assert_double_eq(kn_now(), -7);
    kn_set_clock(NULL);
    ck_assert_double_ge(kn_now(), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_formula_is_found_by_its_text_until_it_is_removed);
    tcase_add_exit_test(tests, one_kernel_too_many_is_refused, 3);
    tcase_add_test(tests, the_clock_can_be_replaced_and_restored);
}
