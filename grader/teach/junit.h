/// JUnit XML, which most CI services can display.
///
///     write_text(path, junit_text(results));
#pragma once

#include <jansson.h>

/// From results in Gradescope's shape: a test suite for each module, and a test case for each of
/// their tests. Results that hold an error in place of a mark give one test case, in error.
const char *junit_text(const json_t *results);
