#include "cost.h"

#include <pthread.h>
#include <string.h>

#include "error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// One more than the limit, so that every search ends at an entry with no name.
static const char *kernels[KN_MAX_COST_FORMULAS + 1];
static KnCostFormula *formulas[KN_MAX_COST_FORMULAS + 1];

static int place_of(const char *kernel) {
    int i = 0;
    while (kernels[i] && strcmp(kernels[i], kernel) != 0)
        i++;
    return i;
}

void kn_register_cost(const char *kernel, KnCostFormula *formula) {
    pthread_mutex_lock(&lock);
    int i = place_of(kernel);
    if (i < KN_MAX_COST_FORMULAS) {
        kernels[i] = kernel;
        formulas[i] = formula;
    }
    pthread_mutex_unlock(&lock);
    kn_require(i < KN_MAX_COST_FORMULAS, "register_cost", "no room for %s: the limit is %d kernels",
               kernel, KN_MAX_COST_FORMULAS);
}

KnCostFormula *kn_registered_cost(const char *kernel) {
    pthread_mutex_lock(&lock);
    KnCostFormula *formula = formulas[place_of(kernel)];
    pthread_mutex_unlock(&lock);
    return formula;
}
