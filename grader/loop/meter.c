#include "meter.h"

#include <stdio.h>
#include <stdlib.h>

#include "../cache.h"
#include "../comparison.h"
#include "../wrappers.h"
#include "display/terminal.h"

// Tests reach a module's layers and backward rules through these functions of earlier modules.
#define DOORS "kn_backward kn_backward_with kn_forward kn_forward_with"

Recipe metered_recipe(const Request *request) {
    Recipe recipe = test_recipe(request);
    recipe.release = true;
    add_wrapper_header(&recipe, "meter.h");
    Strings doors = split_words(DOORS);
    for (const Module *module = NULL; (module = next_module(recipe.modules, module));)
        for (int i = 0; i < module->n_functions; i++)
            if (module == request->module || has_item(doors, module->functions[i].name))
                wrap(&recipe, &module->functions[i], "METER");
    return recipe;
}

static Grade *prepare_metered(Request request, bool is_reference) {
    request.own_stack = false;
    Recipe recipe = metered_recipe(&request);
    if (is_reference)
        recipe.folders[request.module->number] = NULL;
    return prepare_grade(request, recipe);
}

Cost measure(const Grade *grade, int exercise) {
    const char *path = temporary_file(".costs", "");
    Cases cases = {.seed = grade->request.seed};
    Grade *metered = limited_to(grade, cases);
    push(&metered->request.settings, kn_format("KN_METER=%s", path));
    Cost total = {.measured = run_seeded(metered, exercise, cases).outcome.verdict == PASSED};
    Strings lines = split_lines(read_text(path));
    for (int i = 0; i < lines.count; i++) {
        char *rest;
        total.seconds += fmax(0, strtod(lines.at[i], &rest)) / 1e9;
        total.peak_bytes = fmax(total.peak_bytes, strtod(rest, &rest));
        total.allocations += strtod(rest, &rest);
    }
    return total;
}

static const char *time_text(double seconds) {
    return seconds < 1e-3 ? kn_format("%6.1f us", seconds * 1e6)
                          : kn_format("%6.1f ms", seconds * 1e3);
}

static const char *bytes_text(double bytes) {
    return bytes < 1e4   ? kn_format("%5.0f B ", bytes)
           : bytes < 1e7 ? kn_format("%5.0f KB", bytes / 1e3)
                         : kn_format("%5.0f MB", bytes / 1e6);
}

// Yellow where the student's is at least twice the reference's.
static const char *pair(const char *mine, const char *reference, bool is_worse) {
    return kn_format("%s%s%s %s", kn_style(is_worse ? KN_YELLOW : KN_PLAIN), mine,
                     kn_style(KN_PLAIN), reference);
}

static void print_row(const char *name, Cost mine, Cost reference) {
    if (!mine.measured || !reference.measured) {
        printf("  %-18s not measured: its cases fail on %s, optimised\n", name,
               reference.measured ? "your code" : "the reference");
        return;
    }
    printf("  %-18s%s  %s  %s\n", name,
           pair(time_text(mine.seconds), time_text(reference.seconds),
                mine.seconds > 2 * reference.seconds),
           pair(bytes_text(mine.peak_bytes), bytes_text(reference.peak_bytes),
                mine.peak_bytes > 2 * reference.peak_bytes),
           pair(kn_format("%7.0f", mine.allocations), kn_format("%9.0f", reference.allocations),
                mine.allocations > 2 * reference.allocations));
}

void print_costs(Request request, const bool *chosen) {
    const Module *module = request.module;
    const Grade *mine = prepare_metered(request, false),
                *reference = prepare_metered(request, true);
    printf("\n%s%39s%19s%19s\n%29s%10s%10s%9s%9s%10s%s\n", kn_style(KN_DIM), "time", "peak memory",
           "allocations", "yours", "reference", "yours", "ref.", "yours", "reference",
           kn_style(KN_PLAIN));
    for (int i = 0; i < module->n_exercises; i++) {
        if (!chosen[i])
            continue;
        Cost cost = measure(mine, i); // one at a time, so that they do not slow each other
        print_row(module->exercises[i].name, cost, measure(reference, i));
    }
    printf("\n  Optimised, and summed over the small cases above. For large inputs:\n"
           "  make costs MODULE=%02d, and again with SRC=modules\n",
           module->number);
}
