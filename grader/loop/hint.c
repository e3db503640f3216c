// `make hint`: one more step of help with the failure that `make check` shows.
#include <stdio.h>
#include <stdlib.h>

#include "../hints.h"
#include "../report.h"
#include "../request.h"
#include "../standing.h"
#include "../steps.h"
#include "loop.h"

enum { NUDGE, IDEA, PSEUDOCODE, N_STEPS };

// What the help is about. Behind a stub, that is the exercise to write first.
typedef struct {
    const Module *module;
    const Exercise *exercise;
    const char *hint;
} Topic;

static Topic topic_of(const Grade *grade, int exercise) {
    const Module *module = grade->request.module;
    const Outcome *outcome = &grade->outcomes[exercise];
    const Module *owner = outcome->stub ? owner_of(module, outcome->stub) : NULL;
    const Exercise *about =
        owner ? find_function(owner, outcome->stub)->exercise : &module->exercises[exercise];
    return (Topic){owner ? owner : module, about,
                   outcome->stub || !outcome->hint ? about->name : outcome->hint};
}

// Counts this call, and returns how many came before it for the same failure. One file a module
// holds the count, and then the failure.
static int count_call(const Grade *grade, const char *failure) {
    const char *path = kn_format(".kindling/hints/%s-%016llx", grade->request.module->id,
                                 (unsigned long long)hash_text(0, grade->request.folder));
    char *rest;
    long calls = strtol(file_exists(path) ? read_text(path) : "", &rest, 10);
    if (calls < 0 || strcmp(trimmed(rest), failure) != 0)
        calls = 0;
    calls = calls < N_STEPS ? calls : N_STEPS;
    write_text(path, kn_format("%ld %s\n", calls + 1, failure));
    return (int)calls;
}

static const char *paragraphs(const char *prose) {
    const char *gap = strstr(prose, "\n\n");
    return gap ? kn_format("%s\n\n%s", wrapped(prefix_of(prose, (size_t)(gap - prose))),
                           paragraphs(gap + 2))
               : wrapped(prose);
}

static const char *step_text(Topic topic, int step) {
    Hint hint = find_hint(topic.module, topic.hint);
    Steps steps = find_steps(topic.module, topic.exercise);
    if (step == NUDGE && hint.text)
        return kn_format("%s\nRead %s", wrapped(hint.text), hint.reading ? hint.reading : "on");
    if (step == IDEA && steps.idea)
        return paragraphs(steps.idea);
    if (step == PSEUDOCODE && steps.pseudocode)
        return steps.pseudocode;
    return kn_format("None is written for this exercise. The chapter is book/%s.md",
                     topic.module->id);
}

static void print_step(Topic topic, int step) {
    static const char *const names[] = {"a nudge", "the idea", "pseudocode"};
    printf("\n  %s\n%s",
           styled(KN_BOLD, kn_format("Hint %d of %d, %s", step + 1, N_STEPS, names[step])),
           indented(step_text(topic, step), 4));
}

static void print_hints(const Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    Topic topic = topic_of(grade, exercise);
    const char *failure = headline(grade, exercise);
    int step = count_call(
        grade, kn_format("%s (%s, %s)", failure, verdict_name(outcome->verdict), topic.hint));
    printf("\n  %s %s\n", mark_of(outcome->verdict), failure);
    for (int i = 0; i < N_STEPS; i++)
        if (i == step || step == N_STEPS)
            print_step(topic, i);
    Request one = grade->request;
    one.only = &one.module->exercises[exercise];
    if (step < PSEUDOCODE)
        printf("\n  Again for %s: %s\n\n", step == NUDGE ? "the idea" : "pseudocode",
               command_text("hint", &grade->request));
    else if (outcome->stub)
        printf("\n  That is every hint.\n%s\n", indented(failure_text(grade, exercise), 2));
    else
        printf("\n  That is every hint. To watch your code run: %s\n\n",
               command_text("debug", &one));
}

bool hint_command(void) {
    Grade *grade = grade_and_remember(single_request());
    int exercise = next_exercise(grade);
    puts(score_line(grade->request.module, score_of(grade)));
    if (exercise < 0) {
        puts("\n  Nothing fails, so there is no hint to give.\n");
    } else if (grade->outcomes[exercise].verdict == DOES_NOT_COMPILE) {
        print_failure(grade, exercise);
        puts("\n  No test can run until this compiles.\n");
    } else {
        print_hints(grade, exercise);
    }
    return true;
}
