// `make blame`: which of the student's modules makes a later module, or a milestone, fail. Each of
// them may pass its own tests, so they are swapped for the reference until the failure goes.
#include <stdio.h>

#include "../cache.h"
#include "../milestone.h"
#include "../options.h"
#include "../report.h"
#include "../request.h"
#include "loop.h"

enum { ROUNDS = 5, LINES_SHOWN = 8 };

typedef struct {
    Request request;        // the module and its failing exercise; for a milestone, only the folder
    const char *milestone;  // or NULL
    const char *output;     // of its last run
    Strings failed, passed; // the sets of modules that were tried
} Inquiry;

static bool run_fails(Inquiry *inquiry, ModuleSet own) {
    if (inquiry->milestone)
        return !try_milestone(inquiry->milestone, own, inquiry->request.folder, inquiry->output);
    Request request = inquiry->request;
    request.own_stack = true;
    request.borrowed = ~own;
    return next_exercise(grade_module(request)) >= 0;
}

// With the student's code for `own`, and the reference for the rest.
static bool fails_with(Inquiry *inquiry, ModuleSet own) {
    const char *numbers = numbers_of(own);
    if (!has_item(inquiry->failed, numbers) && !has_item(inquiry->passed, numbers)) {
        bool fails = run_fails(inquiry, own);
        push(fails ? &inquiry->failed : &inquiry->passed, numbers);
        printf("  %s %s with %s%s\n", mark_of(fails ? WRONG : PASSED), fails ? "fails " : "passes",
               own ? "your " : "the reference for all of them", own ? numbers : "");
    }
    return has_item(inquiry->failed, numbers);
}

static ModuleSet lowest(ModuleSet set, int count) {
    ModuleSet rest = set;
    for (int i = 0; i < count; i++)
        rest &= rest - 1;
    return set & ~rest;
}

// It fails with all the suspects. Bisection finds the first of them that brings the failure on, and
// then, if that one is not enough by itself, those before it that it needs.
static ModuleSet find_culprits(Inquiry *inquiry, ModuleSet suspects) {
    ModuleSet culprits = 0;
    while (suspects && !fails_with(inquiry, culprits)) {
        int passing = 0, failing = __builtin_popcount(suspects);
        while (failing - passing > 1) {
            int middle = (passing + failing) / 2;
            *(fails_with(inquiry, culprits | lowest(suspects, middle)) ? &failing : &passing) =
                middle;
        }
        culprits |= lowest(suspects, failing) & ~lowest(suspects, passing);
        suspects = lowest(suspects, passing);
    }
    return culprits;
}

static void accuse(const Inquiry *inquiry, ModuleSet culprits) {
    if (culprits & (culprits - 1))
        printf("\n%s\n\n", styled(KN_BOLD, kn_format("It takes your modules %s together.",
                                                     numbers_of(culprits))));
    else
        printf("\n%s\n\n", styled(KN_BOLD, kn_format("The fault is in your %s.",
                                                     next_module(culprits, NULL)->id)));
    for (const Module *module = NULL; (module = next_module(culprits, module));) {
        Request request = {.module = module, .folder = inquiry->request.folder};
        request.seed = inquiry->request.seed;
        if (!compare_module(request, ROUNDS, false))
            return;
        printf("  Its own cases miss the fault. Read it beside the reference:\n    %s\n",
               command_text("diff", &request));
    }
    Request stacked = inquiry->request;
    stacked.own_stack = true;
    if (inquiry->milestone)
        printf("  If the milestone shows a NaN, run it with NAN=1.\n\n");
    else
        printf("  Or follow the failing test into it:\n    %s\n\n",
               command_text("debug", &stacked));
}

static bool blame_milestone(const char *name) {
    Inquiry inquiry = {{.folder = source_option(), .seed = kn_option_seed()},
                       .milestone = name,
                       .output = temporary_path(".log")};
    ModuleSet own = own_modules_in(name, inquiry.request.folder);
    printf("%s, on your modules that pass\n\n", styled(KN_BOLD, name));
    if (!fails_with(&inquiry, own)) {
        puts("\nIt meets its gate, so there is nothing to blame.");
        return true;
    }
    ModuleSet culprits = find_culprits(&inquiry, own);
    if (culprits) {
        accuse(&inquiry, culprits);
        return false;
    }
    Strings lines = split_lines(trimmed(read_output(inquiry.output)));
    int first = lines.count > LINES_SHOWN ? lines.count - LINES_SHOWN : 0;
    printf("\nIt fails on the reference too, so no module of yours is to blame. It ends:\n%s",
           indented(join((Strings){lines.at + first, lines.count - first}, "\n"), 2));
    return false;
}

// One that passes on the reference stack and not on the student's, or NULL.
static const Exercise *find_victim(const Grade *alone, const Grade *stacked) {
    for (int i = 0; i < alone->request.module->n_exercises; i++)
        if (alone->outcomes[i].verdict == PASSED && stacked->outcomes[i].verdict != PASSED)
            return &alone->request.module->exercises[i];
    return NULL;
}

static bool blame_module(Request request) {
    request.own_stack = true;
    const Grade *stacked = grade_module(request);
    request.own_stack = false;
    const Module *module = request.module;
    if (next_exercise(stacked) < 0) {
        printf("%s passes on your own earlier modules, so there is nothing to blame.\n",
               module->id);
        return true;
    }
    Inquiry inquiry = {.request = request};
    inquiry.request.only = find_victim(grade_module(request), stacked);
    if (!inquiry.request.only) {
        printf("%s fails on the reference modules too, so look at its own code first:\n  %s\n",
               module->id, command_text("check", &request));
        return false;
    }
    printf("%s passes on the reference modules, and not on yours\n\n",
           styled(KN_BOLD, kn_format("%s: %s", module->id, inquiry.request.only->name)));
    push(&inquiry.passed, numbers_of(0));
    accuse(&inquiry, find_culprits(&inquiry, module->stack & ~(1U << module->number)));
    return false;
}

bool blame_command(void) {
    const char *milestone = kn_option("NAME", NULL);
    if (milestone && kn_option("MODULE", NULL))
        die("give MODULE= or NAME=, not both");
    return milestone ? blame_milestone(milestone) : blame_module(single_request());
}
