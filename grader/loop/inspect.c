#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>

#include "../comparison.h"
#include "../options.h"
#include "../report.h"
#include "../wrappers.h"
#include "anomaly.h"

#define TEST_GRAPH "out/graph"

static bool has_failing_case(const Outcome *outcome) {
    return outcome->result && outcome->title && !outcome->stub;
}

// The calls that lead to the test's body say nothing.
static const char *without_runner(const char *message) {
    const char *calls = strstr(message, "The calls: "), *body = strstr(message, "metered > ");
    return calls && body ? kn_format("%sThe calls: the test > %s",
                                     prefix_of(message, (size_t)(calls - message)),
                                     body + strlen("metered > "))
                         : message;
}

static bool shows_nan(const char *text) {
    return text && (strstr(text, "nan") || strstr(text, "NaN"));
}

// A NaN among the test's own inputs is no mystery, and where it came from would only mislead.
void print_first_nan(const Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    bool asked = option_is("NAN", "1", "0");
    bool unexplained = shows_nan(outcome->detail) && !shows_nan(outcome->given);
    if (!has_failing_case(outcome) || !(asked || unexplained))
        return;
    Grade *watched = limited_to(grade, failing_case(outcome, grade->request.seed));
    push(&watched->request.settings, "KN_NAN=1");
    const char *detail = run_exercise(watched, exercise, outcome->test).detail;
    const char *found = detail ? strstr(detail, "\n" KN_ANOMALY ": ") : NULL;
    if (found)
        printf("\n%s", indented(wrapped(without_runner(found + strlen("\n" KN_ANOMALY ": "))), 4));
    else if (asked)
        puts("\n    No launched kernel makes a NaN in this case.");
}

// The stem goes through the environment, so that no path is ever C.
void add_graph_picture(Recipe *recipe, const char *stem) {
    setenv("KN_GRAPH_STEM", stem, true);
    add_wrapper_header(recipe, "graph_picture.h");
    add_wrapper_header(recipe, "option.h");
    recipe->wrappers = kn_format("%sstatic int graphs;\n", recipe->wrappers);
    Strings names = split_words("kn_backward kn_backward_with");
    for (int i = 0; i < names.count; i++) {
        const Function *function = find_function(module_named("autograd"), names.at[i]);
        wrap(recipe, function,
             kn_format("if (graphs++ == 0) kn_draw_graph(%s, kn_option(\"GRAPH_STEM\", \"\"))",
                       name_of(parameters_of(function).at[0])));
    }
}

static bool draws_graph(const Grade *drawing, int exercise, Cases cases) {
    run_exercise(limited_to(drawing, cases), exercise, cases.test);
    return file_exists(TEST_GRAPH ".dot");
}

static bool draw_from_any_test(const Grade *drawing) {
    const Request *request = &drawing->request;
    for (int test = 0; test < (int)json_array_size(drawing->tests); test++) {
        json_t *name = json_object_get(json_array_get(drawing->tests, test), "exercise");
        const Exercise *exercise = find_exercise(request->module, json_string_value(name));
        if (exercise && is_graded(request, exercise) &&
            draws_graph(drawing, (int)(exercise - request->module->exercises),
                        (Cases){request->seed, .single = true, .test = test}))
            return true;
    }
    return false;
}

static bool draw_graph(const Grade *grade, int exercise) {
    Request request = grade->request;
    if (!in_set(request.module->stack, module_named("autograd")->number))
        return false;
    request.settings = split_words("KN_GRAPH_STEM=" TEST_GRAPH);
    Recipe recipe = test_recipe(&request);
    add_graph_picture(&recipe, TEST_GRAPH);
    const Grade *drawing = prepare_grade(request, recipe);
    remove(TEST_GRAPH ".dot");
    if (exercise < 0 || !has_failing_case(&grade->outcomes[exercise]))
        return draw_from_any_test(drawing);
    return draws_graph(drawing, exercise, failing_case(&grade->outcomes[exercise], request.seed));
}

void draw_test_graph(const Grade *grade, int exercise) {
    if (!option_is("GRAPH", "1", "0"))
        return;
    if (!draw_graph(grade, exercise))
        printf("\n  There is no graph to draw: %s.\n",
               exercise < 0 ? "these tests never call kn_backward"
                            : "this test stops before any call of kn_backward");
    else if (file_exists(TEST_GRAPH ".svg"))
        puts("\n  The graph is in " TEST_GRAPH ".svg");
    else
        puts("\n  The graph is in " TEST_GRAPH ".dot, as text: for a picture, install graphviz.");
}
