// `make compare`: a module against the reference, on cases that no run has drawn before.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "../comparison.h"
#include "../options.h"
#include "../parallel.h"
#include "../report.h"
#include "../request.h"
#include "display/terminal.h"
#include "loop.h"
#include "meter.h"
#include "shrink.h"

enum { DEFAULT_ROUNDS = 2, MOST_ROUNDS = 1000, FRESH_SEEDS = 1000000 };

typedef struct {
    Grade *grade, *reference;
    int rounds;
    Comparison comparisons[MAX_EXERCISES]; // the last of each, whose n_cases counts every round
    uint64_t seeds[MAX_EXERCISES];         // and its seed
} Contest;

static void compare_rounds(void *context, int exercise) {
    Contest *contest = context;
    const Request *request = &contest->grade->request;
    Comparison *last = &contest->comparisons[exercise];
    if (!is_graded(request, &request->module->exercises[exercise]))
        return;
    for (int round = 0; round < contest->rounds && last->outcome.verdict <= PASSED; round++) {
        uint64_t seed = contest->seeds[exercise] = request->seed + round;
        Comparison now = compare_exercise(contest->grade, contest->reference, exercise, seed);
        now.n_cases += last->n_cases;
        if (!now.is_void || now.outcome.verdict == NEEDS_GPU)
            *last = now;
    }
    contest->grade->outcomes[exercise] = last->outcome;
}

static void print_agreement(const Contest *contest, int exercise) {
    const Comparison *comparison = &contest->comparisons[exercise];
    Verdict verdict = comparison->outcome.verdict;
    const char *words = verdict == PASSED    ? kn_format("agrees on %d cases", comparison->n_cases)
                        : verdict == WRONG   ? "disagrees"
                        : verdict == NOT_RUN ? "not compared: the reference fails under this seed"
                                             : verdict_name(verdict);
    printf("  %s %-20s %s\n", mark_of(verdict),
           contest->grade->request.module->exercises[exercise].name, words);
}

static void print_disagreement(const Contest *contest, int exercise) {
    Comparison found = contest->comparisons[exercise];
    if (!found.outcome.title || found.outcome.stub) {
        print_failure(contest->grade, exercise);
        return;
    }
    Shrunk shrunk =
        shrink(contest->grade, contest->reference, exercise, contest->seeds[exercise], found);
    Grade *smallest = limited_to(contest->grade, shrunk.cases);
    smallest->outcomes[exercise] = shrunk.outcome;
    print_failure(smallest, exercise);
    if (shrunk.draws < shrunk.first_draws)
        printf("    That is the smallest input found: %d random numbers, down from %d.\n",
               shrunk.draws, shrunk.first_draws);
    Request again = smallest->request;
    again.only = &again.module->exercises[exercise];
    printf("\n    %s\n", command_text("compare", &again));
    if (!found.output) // otherwise no check fails, for a debugger to stop at
        printf("    %s\n", command_text("debug", &again));
}

void require_reference(const Module *module) {
    if (!file_exists(source_file(SOLUTIONS, module, module->sources.at[0])))
        die("this copy of the course has no reference for %s", module->id);
}

bool compare_module(Request request, int rounds, bool with_costs) {
    const Module *module = request.module;
    require_reference(module);
    if (!kn_option("SEED", NULL))
        request.seed = 1 + kn_random_mix((uint64_t)time(NULL) << 20 ^ getpid()) % FRESH_SEEDS;
    if (module->cuda && !kn_option("ROUNDS", NULL)) { // the emulator is slow
        rounds = 1;
        push(&request.settings, "KN_FIRST_CASES=25");
    }
    Contest contest = {.rounds = (int)kn_option_number("ROUNDS", rounds, 1, MOST_ROUNDS)};
    printf("%s%02d %s%s against the reference, with SEED=%llu\n\n", kn_style(KN_BOLD),
           module->number, module->name, kn_style(KN_PLAIN), (unsigned long long)request.seed);
    contest.grade = prepare_seeded(request);
    contest.reference = prepare_reference(request);
    parallel_for(module->n_exercises, compare_rounds, &contest);
    bool agrees[MAX_EXERCISES] = {false};
    for (int i = 0; i < module->n_exercises; i++) {
        agrees[i] = contest.grade->outcomes[i].verdict == PASSED;
        if (is_graded(&request, &module->exercises[i]))
            print_agreement(&contest, i);
    }
    int shown = next_exercise(contest.grade), n_agreeing = score_of(contest.grade).passed;
    bool is_sound = n_agreeing > 0 && (shown < 0 || contest.grade->outcomes[shown].stub);
    if (is_sound && with_costs && !module->cuda) // an emulator's times would mean nothing
        print_costs(request, agrees);
    else if (!is_sound && shown >= 0)
        print_disagreement(&contest, shown);
    putchar('\n');
    return is_sound;
}

bool compare_command(void) {
    Request request = request_from_options();
    ModuleSet modules = chosen_modules(request.folder);
    bool all_agree = true;
    while ((request.module = next_module(modules, request.module))) {
        request.only = find_exercise(request.module, kn_option("ONLY", ""));
        all_agree &= compare_module(request, DEFAULT_ROUNDS, !option_is("COSTS", "0", "1"));
    }
    return all_agree;
}
