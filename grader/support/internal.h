/// What the files of the support library share with each other.
#pragma once

#include <stdio.h>

#include "test.h"

enum { MAX_CHOICES = 400 };

/// What a test has said so far. The memory is shared with the runner, which reads it however the
/// test's process ends.
typedef struct {
    bool finished;
    bool leaked;
    char hint[80];
    char given[2400];
    char message[2400]; ///< empty unless a check failed
    char file[200];
    int line;
    int case_number;
    int n_draws, n_choices;
    int choices[MAX_CHOICES]; ///< the whole numbers that it drew, but for tensors' elements
} Note;

extern Note *note;

/// The file of emitted outputs, or NULL.
extern FILE *emitted;

/// The number of the test that is running.
int test_number(void);

/// Returns run_case(). Under KN_METER it calls it several times, and writes down the cost.
bool metered(bool (*run_case)(void));

/// Whether KN_DEBUG is set.
bool is_debugged(void);

/// Under KN_DEBUG, prints the note. `make debug` has a breakpoint in here.
void show_debugger_the_failure(void);

/// Appends to a text in an array of `size`, cutting off what does not fit.
KN_PRINTF(3) void append(char *text, size_t size, const char *format, ...);

/// Chooses one of the hints in grader/hints.md, unless the test has chosen its own.
void default_hint(const char *name);

/// Whether expect_failure has caught something in this case.
bool recovered_from_failure(void);

void begin_expecting(void);
void begin_emitting(void);
void begin_drawing(uint64_t seed);

/// Reads the cases under `key` and returns how many there are.
int load_torch_cases(const char *path, const char *key);
void begin_torch_case(int number, bool drawn_layouts);

/// Restarts the limits on time, memory and output for this process.
void arm_watchdog(void);
void disarm_watchdog(void);

/// NULL if every element of t lies inside its storage; otherwise what is wrong with it.
const char *tensor_flaw(const KnTensor *t);

typedef struct {
    char text[700];
} ValuesText;

/// t's values in nested brackets if they are few, otherwise those around element `near`.
ValuesText values_text(const KnTensor *t, int64_t near);
