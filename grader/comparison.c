#include "comparison.h"

#include "cache.h"
#include "outputs.h"

Grade *prepare_seeded(Request request) {
    return prepare_grade(request, test_recipe(&request));
}

Grade *prepare_reference(Request request) {
    request.folder = SOLUTIONS;
    request.own_stack = request.overlay = false;
    Strings settings = split_words("KN_OTHER_DRAWS=1");
    push_all(&settings, request.settings);
    request.settings = settings;
    Recipe recipe = test_recipe(&request);
    recipe.folders[request.module->number] = NULL; // so that all of it is cached
    return prepare_grade(request, recipe);
}

Cases failing_case(const Outcome *outcome, uint64_t seed) {
    return (Cases){seed, .single = true, .test = outcome->test,
                   .case_number = outcome->case_number};
}

Grade *limited_to(const Grade *grade, Cases cases) {
    Grade *copy = kn_memdup(grade, sizeof *grade);
    Strings settings = {0};
    push_all(&settings, grade->request.settings);
    if (cases.single)
        push(&settings, kn_format("KN_CASE=%d", cases.case_number));
    if (cases.choices)
        push(&settings, kn_format("KN_CHOICES=%s", cases.choices));
    copy->request.settings = settings;
    copy->request.seed = cases.seed;
    return copy;
}

int first_test(const Grade *grade, const char *key, const char *value) {
    int number = 0;
    for (const char *its;
         json_unpack(json_array_get(grade->tests, number), "{s:s}", key, &its) == 0 &&
         strcmp(its, value) != 0;)
        number++;
    return number;
}

SeededRun run_seeded(const Grade *grade, int exercise, Cases cases) {
    Grade *limited = limited_to(grade, cases);
    const char *outputs = limited->emitted[exercise] = temporary_path(".tsv");
    int first = cases.single ? cases.test : first_test(grade, "kind", "seeded"); // they come last
    return (SeededRun){run_exercise(limited, exercise, first), outputs};
}

Comparison judge_seeded(SeededRun run, const char *reference_outputs) {
    if (run.outcome.verdict != PASSED)
        return (Comparison){.outcome = run.outcome};
    Difference difference = first_difference(run.outputs, reference_outputs);
    if (!difference.detail)
        return (Comparison){.outcome = run.outcome, .n_cases = difference.n_cases};
    const char *format = starts_with(difference.detail, "reference") ? "%s\n%s" : "%s %s";
    Outcome outcome = {.verdict = WRONG,
                       .title = "an output differs from the reference's",
                       .detail = kn_format(format, difference.name, difference.detail),
                       .hint = run.outcome.hint,
                       .test = difference.test,
                       .case_number = difference.case_number};
    return (Comparison){outcome, .output = difference.name, .n_cases = difference.n_cases};
}

Comparison compare_cases(const Grade *grade, const Grade *reference, int exercise, Cases cases) {
    SeededRun wanted = run_seeded(reference, exercise, cases);
    if (wanted.outcome.verdict != PASSED)
        return (Comparison){.outcome = wanted.outcome, .is_void = true};
    Comparison comparison = judge_seeded(run_seeded(grade, exercise, cases), wanted.outputs);
    if (comparison.output && cases.single) {
        const char *file = "";
        int line = 0;
        comparison.outcome.result = wanted.outcome.result;
        json_unpack((json_t *)wanted.outcome.result, "{s:s, s:s, s:i}", "given",
                    &comparison.outcome.given, "file", &file, "line", &line);
        comparison.outcome.place = kn_format("%s:%d", file, line);
    }
    return comparison;
}

Comparison compare_exercise(const Grade *grade, const Grade *reference, int exercise,
                            uint64_t seed) {
    Comparison all = compare_cases(grade, reference, exercise, (Cases){.seed = seed});
    if (!all.output)
        return all;
    Comparison one = compare_cases(grade, reference, exercise, failing_case(&all.outcome, seed));
    one.n_cases = all.n_cases;
    return one.output ? one : all;
}
