/// Marks submissions, each in a sandbox: the visible tests, and then the hidden ones.
///
///     Assignment assignment = read_assignment();
///     const Marker *marker = prepare_marker(&assignment);
///     json_t *result = mark_submission(marker, folder); // from any thread, many at once
///
/// SANDBOX= chooses how student code is confined: `bubblewrap`, the default; `user`, for a
/// container in which we are root and bubblewrap cannot run, such as Gradescope's; or `none`.
///
/// A result has the shape of Gradescope's results.json:
///
///     {"score": 85, "output": "notes for the student, if any",
///      "extra_data": {"max_score": 100, "visible_score": 100},
///      "tests": [...], "leaderboard": [{"name": ..., "value": ..., "order": "asc"}]}
///
/// Each exercise that is set has two tests, the visible part and then the hidden part:
///
///     {"name": "07_optimizers: adam", "number": "7.6", "score": 0, "max_score": 0,
///      "status": "passed", "output": "", "visibility": "visible",
///      "extra_data": {"module": "07_optimizers", "exercise": "adam", "part": "visible",
///                     "points": 20, "verdict": "passed", "hint": "adam-no-bias-correction"}}
///
/// The points are all on the hidden part, whose name ends with " (hidden tests)" and whose
/// visibility is "after_published". It passes only if both parts do; after a visible failure its
/// verdict is "not run". "hint" is there only for a failure that has one. "visible_score" is what
/// the visible tests alone would give. No text holds the seed, or anything that student code
/// printed under it. "leaderboard" is there only if the course file asks for it.
///
/// If the marking itself broke down, as on a full disk, the score is 0, "tests" is empty and the
/// top-level "extra_data" has an "error". Such a result is no mark: list it, and do not keep it.
#pragma once

#include "assignment.h"

typedef struct Marker Marker;

/// Checks the sandbox, builds what all submissions share and runs the reference. Dies if it cannot.
/// Call it on the main thread. It keeps the pointer to the assignment.
const Marker *prepare_marker(const Assignment *assignment);

/// Marks the student_files in a folder laid out like modules/, any of which may be missing. Nothing
/// that they hold makes it die. The caller owns the result.
json_t *mark_submission(const Marker *marker, const char *folder);

/// `make mark`: the folder SRC, as an instructor would mark it.
bool mark_command(void);

/// Changes with anything but the submission that could change a result: the course file, the seed,
/// the tests, the reference, the compiler. For telling whether a stored result still holds.
uint64_t marking_fingerprint(const Assignment *assignment);
