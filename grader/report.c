#include "report.h"

#include <stdio.h>

#include "diagnostics.h"
#include "display/terminal.h"
#include "fields.h"
#include "hints.h"
#include "options.h"
#include "request.h"
#include "teach/assignment.h"
#include "teach/junit.h"

const char *styled(KnStyle style, const char *text) {
    return kn_format("%s%s%s", kn_style(style), text, kn_style(KN_PLAIN));
}

const char *indented(const char *text, int spaces) {
    Strings lines = split_lines(text);
    for (int i = 0; i < lines.count; i++)
        lines.at[i] = kn_format("%*s%s\n", *lines.at[i] ? spaces : 0, "", lines.at[i]);
    return join(lines, "");
}

const char *wrapped(const char *text) {
    int room = kn_terminal_width() < 100 ? kn_terminal_width() - 6 : 94, column = 0;
    Strings words = split_words(join(split_lines(text), " ")), parts = {0};
    for (int i = 0; i < words.count; i++) {
        int length = (int)strlen(words.at[i]);
        bool fits = column + 1 + length <= room;
        push(&parts, i == 0 ? "" : fits ? " " : "\n");
        push(&parts, words.at[i]);
        column = i > 0 && fits ? column + 1 + length : length;
    }
    return join(parts, "");
}

static bool is_waiting(Verdict verdict) {
    return verdict == TO_DO || verdict == BLOCKED;
}

const char *mark_of(Verdict verdict) {
    if (verdict == PASSED)
        return styled(KN_GREEN, "✓");
    if (verdict == NEEDS_GPU)
        return styled(KN_DIM, "-");
    return is_waiting(verdict) || verdict == NOT_RUN ? styled(KN_YELLOW, "·") : styled(KN_RED, "✗");
}

const char *score_line(const Module *module, Score score) {
    KnBar bar = kn_bar(score.exercises ? (double)score.passed / score.exercises : 0, 10);
    return kn_format("%s %s  %2d of %2d exercises   %3g of %3g points",
                     styled(KN_BOLD, kn_format("%02d %-12s", module->number, module->name)),
                     styled(score.passed == score.exercises ? KN_GREEN : KN_CYAN, bar.text),
                     score.passed, score.exercises, score.points, score.most_points);
}

static const char *not_run_text(const Exercise *exercise) {
    return kn_format("not run: it needs %s", hardware_for(exercise));
}

void print_exercises(const Grade *grade) {
    const Module *module = grade->request.module;
    for (int i = 0; i < module->n_exercises; i++) {
        const Exercise *exercise = &module->exercises[i];
        const Outcome *outcome = &grade->outcomes[i];
        if (outcome->verdict == NOT_RUN)
            continue;
        if (outcome->verdict == NEEDS_GPU) {
            printf("  %s %-20s        %s\n", mark_of(NEEDS_GPU), exercise->name,
                   not_run_text(exercise));
            continue;
        }
        printf("  %s %-20s %2g/%-2g  %s%s%s\n", mark_of(outcome->verdict), exercise->name,
               outcome->verdict == PASSED ? exercise->points : 0, exercise->points,
               verdict_name(outcome->verdict),
               outcome->verdict == BLOCKED ? kn_format(" by %s", outcome->stub) : "",
               exercise->stretch ? " (stretch)" : "");
    }
    if (grade->program.cuda)
        printf("\n  The kernels ran on %s.\n", cuda_name(grade->program.cuda));
}

const Module *owner_of(const Module *module, const char *function) {
    for (const Module *below = NULL; (below = next_module(module->stack, below));)
        if (find_function(below, function))
            return below;
    return NULL;
}

static const char *stub_text(const Grade *grade, const Outcome *outcome) {
    const Module *owner = owner_of(grade->request.module, outcome->stub);
    if (!owner)
        return kn_format("  %s is not written yet\n", outcome->stub);
    const Exercise *exercise = find_function(owner, outcome->stub)->exercise;
    const char *path = source_file(grade->request.folder, owner, exercise->source);
    const char *reading = find_hint(owner, exercise->name).reading;
    return kn_format("  %s %s in %s%s\n  its contract is in %s\n%s",
                     outcome->verdict == BLOCKED ? "first write" : "write", outcome->stub, path,
                     file_exists(path) ? "" : ", which does not exist",
                     module_file(owner, header_of(exercise->source)),
                     reading ? kn_format("  the idea is in %s\n", reading) : "");
}

// A warning is never an error, but beside a failure it is often the cause.
static const char *first_warning(const Grade *grade, const Exercise *exercise) {
    for (int i = 0; i < grade->program.n_diagnoses; i++) {
        const Diagnosis *file = &grade->program.diagnoses[i];
        if (file->module == grade->request.module && strcmp(file->source, exercise->source) == 0)
            return compiler_summary(file->messages, "warning");
    }
    return NULL;
}

static void push_section(Strings *parts, const char *heading, const char *text) {
    if (text)
        push(parts, kn_format("\n%s\n%s", heading, indented(text, 2)));
}

const char *failure_text(const Grade *grade, int exercise) {
    const Module *module = grade->request.module;
    const Outcome *outcome = &grade->outcomes[exercise];
    if (outcome->stub)
        return stub_text(grade, outcome);
    Strings parts = {0};
    push(&parts, indented(outcome->given ? outcome->given : "", 2));
    push(&parts, indented(outcome->detail, 2));
    Hint hint = outcome->hint ? find_hint(module, outcome->hint) : (Hint){0};
    if (hint.text)
        push(&parts,
             kn_format("\n%s\n", wrapped(kn_format(
                                     find_exercise(module, outcome->hint) ? "In general: %s" : "%s",
                                     hint.text))));
    if (hint.reading)
        push(&parts, kn_format("Read %s\n", hint.reading));
    push_section(&parts, "Your code printed:", outcome->printed);
    if (outcome->verdict != DOES_NOT_COMPILE || !grade->program.path)
        push_section(&parts,
                     "The compiler warns:", first_warning(grade, &module->exercises[exercise]));
    return join(parts, "");
}

const char *headline(const Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    return kn_format("%s: %s", grade->request.module->exercises[exercise].name,
                     outcome->title && !outcome->stub ? outcome->title
                                                      : verdict_name(outcome->verdict));
}

void print_failure(Grade *grade, int exercise) {
    explain_failure(grade, exercise);
    const Outcome *outcome = &grade->outcomes[exercise];
    printf("\n  %s %s\n%s", mark_of(outcome->verdict), styled(KN_BOLD, headline(grade, exercise)),
           indented(failure_text(grade, exercise), 4));
    if (outcome->place && !outcome->stub)
        printf("\n    %s\n", styled(KN_DIM, kn_format("The test: %s", outcome->place)));
}

void print_next_commands(const Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    Request whole = grade->request, one = grade->request;
    one.only = &one.module->exercises[exercise];
    one.stretch = false;
    Strings commands = {0};
    if (outcome->verdict != DOES_NOT_COMPILE)
        push(&commands, command_text("hint", &whole));
    if (outcome->title && !outcome->stub)
        push(&commands, command_text("debug", &one));
    if (whole.own_stack) {
        whole.own_stack = false;
        push(&commands, command_text("blame", &whole));
    }
    bool fits = (int)strlen(join(commands, "      ")) + 4 < kn_terminal_width();
    if (commands.count)
        printf("\n    %s\n", styled(KN_CYAN, join(commands, fits ? "      " : "\n    ")));
}

static json_t *exercise_result(const Grade *grade, int number) {
    const Module *module = grade->request.module;
    const Exercise *exercise = &module->exercises[number];
    Verdict verdict = grade->outcomes[number].verdict;
    bool passed = verdict == PASSED;
    const char *output =
        passed ? "" : kn_format("%s\n%s", headline(grade, number), failure_text(grade, number));
    return json_pack("{s:s, s:s, s:o, s:o, s:s, s:s, s:s, s:{s:s}}", "name",
                     kn_format("%s: %s", module->id, exercise->name), "number",
                     kn_format("%d.%d", module->number, number + 1), "score",
                     points_json(passed ? exercise->points : 0), "max_score",
                     points_json(exercise->points), "status", passed ? "passed" : "failed",
                     "output", printable(output, strlen(output)), "visibility", "visible",
                     "extra_data", "verdict", verdict_name(verdict));
}

// Gradescope would show an exercise with no points as passed, so one that was not run is no test.
static Strings device_notes(const Grade *grade) {
    const Module *module = grade->request.module;
    Strings notes = {0};
    if (grade->program.cuda)
        push(&notes,
             kn_format("%s: the kernels ran on %s", module->id, cuda_name(grade->program.cuda)));
    for (int i = 0; i < module->n_exercises; i++)
        if (grade->outcomes[i].verdict == NEEDS_GPU)
            push(&notes, kn_format("%s: %s: %s", module->id, module->exercises[i].name,
                                   not_run_text(&module->exercises[i])));
    return notes;
}

json_t *results_json(Grade *const *grades, int count) {
    json_t *tests = json_array();
    Strings notes = {0};
    double points = 0;
    for (int g = 0; g < count; g++) {
        points += score_of(grades[g]).points;
        for (int i = 0; i < grades[g]->request.module->n_exercises; i++)
            if (grades[g]->outcomes[i].verdict != NOT_RUN &&
                grades[g]->outcomes[i].verdict != NEEDS_GPU)
                json_array_append_new(tests, exercise_result(grades[g], i));
        push_all(&notes, device_notes(grades[g]));
    }
    json_t *results = json_pack("{s:o, s:o}", "score", points_json(points), "tests", tests);
    if (notes.count)
        json_object_set_new(results, "output", json_string(join(notes, "\n")));
    return results;
}

bool has_passed(const json_t *test) {
    return strcmp(text_in(test, "status"), "passed") == 0;
}

void write_json(const char *path, const json_t *json) {
    write_text(path, kn_format("%s\n", json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(12))));
}

void write_results(const json_t *results) {
    if (kn_option("JSON", NULL))
        write_json(kn_option("JSON", NULL), results);
    if (kn_option("JUNIT", NULL))
        write_text(kn_option("JUNIT", NULL), junit_text(results));
}
