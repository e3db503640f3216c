#include "judge.h"

#include <signal.h>
#include <stdlib.h>

#include "cuda/emulator/emulator.h"
#include "diagnostics.h"
#include "process.h"
#include "support/protocol.h"

enum { PRINTED_LINES = 12, PRINTED_WIDTH = 160 };

// A text of the result, or NULL if it is missing or empty.
static const char *text_of(const json_t *result, const char *key) {
    const char *text = json_string_value(json_object_get(result, key));
    return text && *text ? text : NULL;
}

static int number_of(const json_t *result, const char *key) {
    return (int)json_integer_value(json_object_get(result, key));
}

static const char *last_lines(const char *output) {
    Strings lines = split_lines(trimmed(output)), kept = {0};
    for (int i = lines.count > PRINTED_LINES ? lines.count - PRINTED_LINES : 0; i < lines.count;
         i++)
        push(&kept, shortened(lines.at[i], PRINTED_WIDTH));
    return kept.count ? join(kept, "\n") : NULL;
}

// Where the student's own output ends and a report on it begins.
static const char *find_report(const char *output) {
    const char *report = find_sanitizer_report(output);
    const char *const marks[] = {MARK, KN_TODO_PREFIX, KN_EMULATOR_PREFIX};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        const char *mark = strstr(output, marks[i]);
        if (mark && mark < report)
            report = mark;
    }
    return report;
}

// The signal that ended the test or the whole program, or 0. Check reports the first in words.
static int ending_signal(TestRun run) {
    const char *ending = text_of(run.result, "ending");
    if (ending && starts_with(ending, "Received signal "))
        return (int)strtol(ending + strlen("Received signal "), NULL, 10);
    if (ending && strstr(ending, "timeout expired"))
        return SIGKILL;
    return run.status > KN_SIGNALLED ? run.status - KN_SIGNALLED : 0;
}

static Outcome stopped(Verdict verdict, const char *detail) {
    return (Outcome){.verdict = verdict, .detail = detail};
}

// The line reads "KIND: what happened", and each kind has a hint.
static Outcome stopped_by_emulator(const char *line) {
    int length = (int)strcspn(line, ":");
    const char *what = trimmed(line + length + (line[length] == ':')), *place = strstr(what, "): ");
    Outcome outcome = stopped(CRASHED, what);
    if (starts_with(what, "in the kernel ") && place)
        outcome.detail = kn_format("%.*s):\n%s", (int)(place - what), what, place + strlen("): "));
    outcome.hint = kn_format("any-%.*s", length, line);
    return outcome;
}

static Outcome judge_ending(TestRun run, const char *report) {
    const char *message = text_of(run.result, "message");
    int signal = ending_signal(run);
    if (starts_with(report, KN_TODO_PREFIX))
        return (Outcome){.verdict = TO_DO,
                         .stub = trimmed(split_lines(report).at[0] + strlen(KN_TODO_PREFIX))};
    if (starts_with(report, KN_EMULATOR_PREFIX))
        return stopped_by_emulator(split_lines(report).at[0] + strlen(KN_EMULATOR_PREFIX));
    if (message)
        return stopped(json_is_true(json_object_get(run.result, "leaked")) ? LEAKED : WRONG,
                       message);
    if (starts_with(report, MARK_TIME) || signal == SIGXCPU)
        return stopped(TIMED_OUT, "used up its CPU time, far more than it needs: is there a loop "
                                  "that never ends?");
    if (starts_with(report, MARK_MEMORY))
        return stopped(CRASHED, kn_format("took more than %d MB of memory: is there a loop that "
                                          "allocates and never ends?",
                                          LIMIT_MEMORY_MB));
    if (starts_with(report, MARK_OUTPUT) || signal == SIGXFSZ)
        return stopped(CRASHED, kn_format("printed more than %d MB", LIMIT_OUTPUT_MB));
    if (*report && !starts_with(report, MARK))
        return stopped(CRASHED, sanitizer_summary(report));
    if (signal == SIGKILL)
        return stopped(TIMED_OUT, "was killed, having waited too long for something");
    if (signal)
        return stopped(CRASHED, kn_format("was ended by a signal: %s", strsignal(signal)));
    return stopped(CRASHED, "called exit before the test had reached its end");
}

Outcome judge_run(TestRun run, const char *folder) {
    if (json_is_true(json_object_get(run.result, "passed")))
        return (Outcome){.verdict = PASSED};
    if (run.result && !text_of(run.result, "title"))
        return stopped(WRONG, "this exercise has no tests");
    if (run.status == CUDA_TOOL_STATUS && strstr(run.output, "========= "))
        return stopped(CRASHED, cuda_tool_summary(run.output));
    const char *report = find_report(run.output);
    Outcome outcome = judge_ending(run, report);
    outcome.test = number_of(run.result, "test");
    outcome.case_number = number_of(run.result, "case");
    outcome.title = text_of(run.result, "title");
    outcome.given = text_of(run.result, "given");
    if (text_of(run.result, "hint"))
        outcome.hint = text_of(run.result, "hint");
    outcome.printed = last_lines(prefix_of(run.output, (size_t)(report - run.output)));
    outcome.has_trace = !outcome.stub && strstr(report, "#0 ");
    if (text_of(run.result, "file"))
        outcome.place =
            kn_format("%s:%d", text_of(run.result, "file"), number_of(run.result, "line"));
    if (folder && outcome.has_trace)
        outcome.detail = kn_format("%s%s", outcome.detail, student_frames(report, folder));
    return outcome;
}
