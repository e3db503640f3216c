/// The students of a class, from the table that Canvas or Moodle exports or from a plain list. It
/// keeps the columns that such a system needs to take the marks back.
#pragma once

#include "../../text.h"

typedef enum { PLAIN_LIST, CANVAS_GRADEBOOK, MOODLE_WORKSHEET } RosterKind;

typedef struct {
    int line;
    const char *name;
    const char *number; ///< Canvas's user id or Moodle's participant id; "" in a PLAIN_LIST
    Strings logins;     ///< every other id, user name and email address that the row has
    Strings cells;      ///< one for each of the roster's headings
} Student;

typedef struct {
    RosterKind kind;
    Strings headings;
    int mark_column; ///< among them
    double out_of;   ///< what the roster says that column is out of, or 0
    Student *students;
    int count;
} Roster;

/// `title` names the column for the marks, which is added if the roster lacks it. Dies, naming the
/// line, if the file is no roster.
Roster *read_roster(const char *path, const char *title);

/// The student's number or, failing that, the first login; "" if there is neither.
const char *id_of(const Student *student);
