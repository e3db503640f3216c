/// The bundle for Gradescope: the course cut down to one assignment, with its reference and its
/// secrets, beside the two scripts in templates/ that Gradescope runs.
#pragma once

#include <stdbool.h>

/// `make autograder`: writes the bundle.
bool autograder_command(void);

/// What the bundle runs: marks the upload in SRC, as it came, and writes the result to JSON.
bool gradescope_command(void);
