/// What the files of the support library share with each other.
#pragma once

#include <stdio.h>

#include "test.h"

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
} Note;

extern Note *note;

/// The file of emitted outputs, or NULL.
extern FILE *emitted;

/// Appends to a text in an array of `size`, cutting off what does not fit.
KN_PRINTF(3) void append(char *text, size_t size, const char *format, ...);

/// Chooses one of the hints in grader/hints.md, unless the test has chosen its own.
void default_hint(const char *name);

/// Whether expect_failure has caught something in this case.
bool recovered_from_failure(void);

void begin_expecting(void);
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
