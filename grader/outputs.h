/// Judges the outputs that one run of the seeded cases emitted against another's.
/// support/protocol.h gives the files' format.
///
/// The reference's file decides what must be there, in which order and how closely. The other was
/// written by a student's process, so nothing in it is trusted: an output that is missing, extra
/// or malformed is a difference, as is a file over MOST_OUTPUT_BYTES.
#pragma once

#include "text.h"

enum { MOST_OUTPUT_BYTES = 32 << 20 };

typedef struct {
    const char *detail;    ///< short printable lines; NULL if there is no difference
    const char *name;      ///< of the reference's output at that place, or its last
    int test, case_number; ///< that emitted it
    int n_cases;           ///< that emitted something, up to there
} Difference;

/// The first difference. Dies if the reference's own file cannot be read.
Difference first_difference(const char *path, const char *reference_path);
