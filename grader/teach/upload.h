/// From what one student sent to a clean folder for mark_submission: the student_files and nothing
/// else, laid out like modules/. docs/grading.md gives the rules.
///
///     Upload upload = take_upload(&assignment, "/autograder/submission", folder);
///     if (upload.problems.count == 0)
///         result = mark_submission(marker, folder);
///
/// Nothing in an upload makes it die, and any thread may call it. An upload that is an archive or
/// holds one needs the program that `make build/unpack` builds (in a rule, $(UNPACKER)).
#pragma once

#include "assignment.h"
#include "items.h"

/// Each string is a sentence on one line, fit to show to the student.
typedef struct {
    Strings problems; ///< why it cannot be marked, such as two files that could both be clip.c
    Strings notes;    ///< what was chosen or left out, though it can be marked
    int missing;      ///< of the student_files, which mark_submission names
} Upload;

/// `path` is a folder or an archive. `folder` is made, and should not exist.
Upload take_upload(const Assignment *assignment, const char *path, const char *folder);

/// Likewise for one student's share of a download.
Upload take_items(const Assignment *assignment, Items items, const char *folder);

/// Whether this is the name of a module's folder: "07_optimizers".
bool is_module_folder(const char *name);
