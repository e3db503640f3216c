// `make mark`: one folder, marked as it would be in a class.
#include <stdio.h>

#include "../fields.h"
#include "../options.h"
#include "../report.h"
#include "mark.h"

// Returns the part that failed first, or NULL.
static const json_t *print_exercise(const json_t *visible, const json_t *hidden) {
    printf("  %s %-36s %5g/%-5g %-18s %s\n", mark_of(has_passed(hidden) ? PASSED : WRONG),
           text_in(visible, "name"), number_in(hidden, "score"), number_in(hidden, "max_score"),
           text_in(json_object_get(visible, "extra_data"), "verdict"),
           text_in(json_object_get(hidden, "extra_data"), "verdict"));
    return !has_passed(visible) ? visible : !has_passed(hidden) ? hidden : NULL;
}

// Returns whether every exercise passed.
static bool print_tests(const json_t *tests) {
    const json_t *first_failed = NULL;
    printf("%s%60s%18s%s\n", kn_style(KN_DIM), "visible", "hidden", kn_style(KN_PLAIN));
    for (size_t i = 0; i + 1 < json_array_size(tests); i += 2) {
        const json_t *failed =
            print_exercise(json_array_get(tests, i), json_array_get(tests, i + 1));
        first_failed = first_failed ? first_failed : failed;
    }
    if (first_failed)
        printf("\n%s", indented(text_in(first_failed, "output"), 4));
    return !first_failed;
}

bool mark_command(void) {
    Assignment assignment = read_assignment();
    const char *folder = source_option();
    json_t *result = mark_submission(prepare_marker(&assignment), folder);
    const json_t *extra = json_object_get(result, "extra_data");
    const json_t *speeds = json_object_get(result, "leaderboard");
    write_results(result);
    if (text_in(extra, "error"))
        die("%s was not marked: %s", folder, text_in(extra, "error"));
    bool all_passed = print_tests(json_object_get(result, "tests"));
    printf("\n%s", indented(text_in(result, "output"), 2));
    for (size_t i = 0; i < json_array_size(speeds); i++)
        printf("  Speed of %s: %g\n", text_in(json_array_get(speeds, i), "name"),
               number_in(json_array_get(speeds, i), "value"));
    printf("  %g of %g points. The visible tests alone would give %g.\n",
           number_in(result, "score"), number_in(extra, "max_score"),
           number_in(extra, "visible_score"));
    return all_passed;
}
