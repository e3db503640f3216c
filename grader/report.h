/// A grade in words: one line for the module, one for each exercise, and one failure in full.
#pragma once

#include "grade.h"

/// "07 optimizers   ██████░░░░  4 of 7 exercises   38 of 70 points", without a newline.
const char *score_line(const Module *module, Score score);

/// ✓, ✗ or ·, in colour.
const char *mark_of(Verdict verdict);

/// The verdict of each exercise that was graded.
void print_exercises(const Grade *grade);

/// Why an exercise has not passed and what to do about it, in plain text.
const char *failure_text(const Grade *grade, int exercise);

/// Prints that text under a heading, with the student's lines in any stack trace.
void print_failure(Grade *grade, int exercise);

/// Writes the grades as Gradescope's results.json has them.
void write_results(const char *path, Grade *const *grades, int count);
