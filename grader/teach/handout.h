/// A handout is the course cut down to one assignment. It has the same grader, which reads what is
/// set from ASSIGNMENT_FILE: the course file without its secrets. docs/grading.md lists what
/// a handout holds.
#pragma once

#include "assignment.h"

#define ASSIGNMENT_FILE "assignment.json"

/// In a handout, sets `homework` (course.h) and gives the exercises their assigned points. In the
/// full course it does nothing. Call it once, before any command.
void take_up_handout(void);

/// The assignment of the handout that we are in, or NULL.
const Assignment *handed_out(void);

bool handout_command(void);
bool submit_command(void);
