/// A grade in words: one line for the module, one for each exercise, and one failure in full.
#pragma once

#include "display/terminal.h"
#include "grade.h"

const char *styled(KnStyle style, const char *text);

/// Each line moved right, and ending with a newline.
const char *indented(const char *text, int spaces);

/// Prose, in lines that fit the terminal beside the indent of a failure.
const char *wrapped(const char *text);

/// "07 optimizers   ██████░░░░  4 of 7 exercises   38 of 70 points", without a newline.
const char *score_line(const Module *module, Score score);

/// ✓, ✗ or ·, in colour.
const char *mark_of(Verdict verdict);

/// The verdict of each exercise that was graded.
void print_exercises(const Grade *grade);

/// The module in `module`'s stack that has the function, or NULL.
const Module *owner_of(const Module *module, const char *function);

/// "adam: the first step moves each weight by the learning rate".
const char *headline(const Grade *grade, int exercise);

/// Why an exercise has not passed and what to do about it, in plain text.
const char *failure_text(const Grade *grade, int exercise);

/// Prints that text under a heading, with the student's lines in any stack trace.
void print_failure(Grade *grade, int exercise);

/// The commands that help with that failure.
void print_next_commands(const Grade *grade, int exercise);

/// The grades as Gradescope's results.json has them.
json_t *results_json(Grade *const *grades, int count);

/// Whether one of the "tests" in such results has passed.
bool has_passed(const json_t *test);

void write_json(const char *path, const json_t *json);

/// Writes results of that shape to the files that JSON and JUNIT name, if they do.
void write_results(const json_t *results);
