/// Cuts the reports of compilers, linkers and sanitizers down to what a student can act on.
#pragma once

#include "text.h"

/// The first message of this `kind`, "error" or "warning", with its lines of source and notes, and
/// how many more there are. All the text if it has no error; NULL if it has no warning.
const char *compiler_summary(const char *messages, const char *kind);

/// Which functions are missing or defined twice.
const char *linker_summary(const char *messages);

/// The start of the first sanitizer report in a program's output, or the end of the output.
const char *find_sanitizer_report(const char *output);

/// What a report found, in plain words.
const char *sanitizer_summary(const char *report);

/// Each stack trace of a report, cut down to the lines in files under `folder`. It is empty or
/// starts with a new line.
const char *student_frames(const char *report, const char *folder);

/// The first error in what compute-sanitizer printed.
const char *cuda_tool_summary(const char *output);
