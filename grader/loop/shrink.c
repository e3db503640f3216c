#include "shrink.h"

#include <stdlib.h>

// The search may run a test program so often. A run that never ends costs as much as many others.
enum { MOST_RUNS = 200, COST_OF_TIMEOUT = 70, LONGEST_CUT = 2 };

typedef struct {
    const Grade *grade, *reference;
    int exercise;
    Comparison first;
    Shrunk best;
    Strings tried;
    int runs_left;
} Search;

static int draws_of(const Outcome *outcome) {
    return (int)json_integer_value(json_object_get(outcome->result, "draws"));
}

static int count_choices(const Outcome *outcome) {
    return (int)json_array_size(json_object_get(outcome->result, "choices"));
}

static int64_t choice_of(const Outcome *outcome, int i) {
    return json_integer_value(json_array_get(json_object_get(outcome->result, "choices"), i));
}

// Fewer draws first, which means fewer elements, and then choices that are nearer to 0.
static bool is_smaller(const Outcome *a, const Outcome *b) {
    if (draws_of(a) != draws_of(b))
        return draws_of(a) < draws_of(b);
    for (int i = 0; i < count_choices(a); i++)
        if (llabs(choice_of(a, i)) != llabs(choice_of(b, i)))
            return llabs(choice_of(a, i)) < llabs(choice_of(b, i));
    return a->case_number < b->case_number;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

// A smaller case that fails in another way may be showing another bug.
static bool fails_alike(Comparison a, Comparison b) {
    return !a.is_void && a.outcome.verdict == b.outcome.verdict && same_text(a.output, b.output) &&
           (a.output || same_text(a.outcome.place, b.outcome.place));
}

static void keep(Search *search, Cases cases, Outcome outcome) {
    search->best = (Shrunk){cases, outcome, search->best.first_draws, draws_of(&outcome)};
}

static void spend(Search *search, int runs, Verdict verdict) {
    search->runs_left -= verdict == TIMED_OUT ? COST_OF_TIMEOUT : runs;
}

// Most attempts get nowhere, and the student's program alone shows that.
static bool is_promising(Search *search, Cases cases) {
    Outcome outcome = run_seeded(search->grade, search->exercise, cases).outcome;
    spend(search, 1, outcome.verdict);
    return fails_alike((Comparison){.outcome = outcome}, search->first) &&
           is_smaller(&outcome, &search->best.outcome);
}

static bool attempt(Search *search, int case_number, const char *choices) {
    const char *key = kn_format("%d:%s", case_number, choices);
    if (has_item(search->tried, key) || search->runs_left <= 0)
        return false;
    push(&search->tried, key);
    Cases cases = search->best.cases;
    cases.case_number = case_number;
    cases.choices = choices;
    if (!search->first.output && !is_promising(search, cases))
        return false;
    Comparison now = compare_cases(search->grade, search->reference, search->exercise, cases);
    spend(search, 2, now.outcome.verdict);
    if (!fails_alike(now, search->first) || !is_smaller(&now.outcome, &search->best.outcome))
        return false;
    keep(search, cases, now.outcome);
    return true;
}

// The best case's choices, with number `at` set to `value` and the next `cut` left out.
static const char *edited(const Search *search, int at, int64_t value, int cut) {
    const Outcome *best = &search->best.outcome;
    Strings words = {0};
    for (int i = 0; i < count_choices(best); i++)
        if (i <= at || i > at + cut)
            push(&words, kn_format("%lld", (long long)(i == at ? value : choice_of(best, i))));
    return join(words, " ");
}

// One dimension fewer leaves a size over, so each lower value is also tried with a cut behind it.
static bool lower_choice(Search *search, int at) {
    int64_t now = choice_of(&search->best.outcome, at), step = now - (now > 0 ? 1 : -1);
    const int64_t values[] = {0, now / 2, step};
    int case_number = search->best.cases.case_number;
    for (int i = 0; now && i < 3; i++)
        if (attempt(search, case_number, edited(search, at, values[i], 0)))
            return true;
    for (int cut = 1; now && cut <= LONGEST_CUT; cut++)
        if (attempt(search, case_number, edited(search, at, step, cut)))
            return true;
    return false;
}

static bool zero_from(Search *search, int at) {
    return attempt(search, search->best.cases.case_number,
                   edited(search, at, 0, count_choices(&search->best.outcome)));
}

// Even cases are on the CPU, and early ones may draw less.
static bool use_earlier_case(Search *search) {
    int now = search->best.cases.case_number;
    const char *same = edited(search, -1, 0, 0);
    return (now > 1 && attempt(search, now % 2, same)) ||
           (now % 2 == 1 && attempt(search, now - 1, same));
}

static bool improve(Search *search) {
    bool improved = use_earlier_case(search);
    for (int at = 0; at < count_choices(&search->best.outcome); at++) {
        improved |= choice_of(&search->best.outcome, at) && zero_from(search, at);
        while (lower_choice(search, at))
            improved = true;
    }
    return improved;
}

Shrunk shrink(const Grade *grade, const Grade *reference, int exercise, uint64_t seed,
              Comparison found) {
    Search search = {grade, reference, exercise, found, .runs_left = MOST_RUNS};
    search.best.first_draws = draws_of(&found.outcome);
    keep(&search, failing_case(&found.outcome, seed), found.outcome);
    while (improve(&search))
        continue;
    return search.best;
}
