#include "roster.h"

#include <stdlib.h>

#include "formats/csv_reader.h"
#include "names.h"

// Headings, as key_of gives them.
#define FULL_NAME " student fullname name studentname "
#define FIRST_NAME " firstname givenname "
#define LAST_NAME " lastname surname familyname "
#define LOGINS                                                                                     \
    " id sisuserid sisloginid integrationid idnumber sid studentid studentnumber userid username " \
    "login email emailaddress "
#define ONLY_CANVAS " section sisuserid sisloginid "

// In the order that Canvas insists on, whatever a spreadsheet has done to the roster.
#define IDENTITY                                                                                   \
    " identifier " FULL_NAME FIRST_NAME LAST_NAME LOGINS " rootaccount section lastmodifiedgrade "

enum { MOST_STUDENTS = 5000 };

typedef struct {
    const char *path;
    Roster *roster;
    Strings headings, keys; // all of the file's
    Strings kept;           // the keys of IDENTITY among them
    int number, mark;       // columns of the file, or -1
} Reading;

static const char *key_of(const char *heading) {
    return kn_format(" %s ", join(words_of(heading, LOOSELY), ""));
}

static int column_among(const Reading *reading, const char *keys) {
    for (int i = 0; i < reading->keys.count; i++)
        if (strstr(keys, reading->keys.at[i]))
            return i;
    return -1;
}

static bool has_column(const Reading *reading, const char *keys) {
    return column_among(reading, keys) >= 0;
}

static const char *cell_in(Strings cells, int column) {
    return column >= 0 && column < cells.count ? cells.at[column] : "";
}

static Strings cells_of(const Row *row) {
    Strings cells = {0};
    for (const char *cell = row->cells; cells.count < row->extent; cell = next_cell(cell))
        push(&cells, tidy_name(cell));
    return cells;
}

// Takes the row for the headings, and returns whether it is them: a title may come first.
static bool try_headings(Reading *reading, const Row *row) {
    reading->headings = cells_of(row);
    reading->keys = (Strings){0};
    for (int i = 0; i < reading->headings.count; i++)
        push(&reading->keys, key_of(reading->headings.at[i]));
    return has_column(reading, FULL_NAME LAST_NAME " identifier ");
}

static RosterKind kind_of(const Reading *reading) {
    if (has_column(reading, " identifier ") && has_column(reading, " grade "))
        return MOODLE_WORKSHEET;
    bool is_canvas = has_column(reading, " student ") && has_column(reading, " id ") &&
                     has_column(reading, ONLY_CANVAS);
    return is_canvas ? CANVAS_GRADEBOOK : PLAIN_LIST;
}

// Canvas puts its number for an assignment after the title: "Homework 3 (5012)".
static int column_titled(const Reading *reading, const char *title) {
    int found = -1;
    for (int i = 0; i < reading->headings.count; i++) {
        const char *heading = reading->headings.at[i];
        if (!starts_with(plain_form(kn_format("%s (", heading)),
                         plain_form(kn_format("%s (", title))))
            continue;
        if (strstr(IDENTITY, reading->keys.at[i]))
            die("COLUMN=%s says who a student is, so it cannot take the marks", title);
        if (found >= 0)
            die("%s has the columns \"%s\" and \"%s\". Give the whole of one as COLUMN=.",
                reading->path, reading->headings.at[found], heading);
        found = i;
    }
    return found;
}

// Other assignments' columns are left out, so that an import cannot change their marks.
static Strings kept_of(const Reading *reading, Strings cells, const char *new_cell) {
    Strings kept = {0};
    for (int i = 0; i < reading->kept.count; i++)
        push(&kept, cell_in(cells, column_among(reading, reading->kept.at[i])));
    push(&kept, reading->mark >= 0 ? cell_in(cells, reading->mark) : new_cell);
    return kept;
}

static void choose_columns(Reading *reading, const char *title) {
    Roster *roster = reading->roster;
    roster->kind = kind_of(reading);
    Strings identity = split_words(IDENTITY);
    for (int i = 0; i < identity.count; i++)
        if (has_column(reading, key_of(identity.at[i])))
            push(&reading->kept, key_of(identity.at[i]));
    bool is_worksheet = roster->kind == MOODLE_WORKSHEET;
    reading->number = roster->kind == PLAIN_LIST
                          ? -1
                          : column_among(reading, is_worksheet ? " identifier " : " id ");
    reading->mark = is_worksheet ? column_among(reading, " grade ") : column_titled(reading, title);
    roster->headings = kept_of(reading, reading->headings, title);
    roster->mark_column = roster->headings.count - 1;
}

static const char *name_in(const Reading *reading, Strings cells) {
    const char *full = cell_in(cells, column_among(reading, FULL_NAME));
    const char *parts =
        trimmed(kn_format("%s %s", cell_in(cells, column_among(reading, FIRST_NAME)),
                          cell_in(cells, column_among(reading, LAST_NAME))));
    return *full ? full : *parts ? parts : cell_in(cells, column_among(reading, " identifier "));
}

// "100", "100.00" or "100,00". In "1,000" the comma could be either, so that is refused.
static void read_out_of(const Reading *reading, const char *cell, int line) {
    char *text = kn_strdup(plain_form(cell)), *comma = strchr(text, ','), *end;
    if (comma && strlen(comma) <= strlen(",00"))
        *comma = '.';
    double points = strtod(text, &end);
    if (*end || !(points >= 0 && points < 1e6))
        die("%s: line %d has \"%s\" for the most points. Write a number, such as 100.00.",
            reading->path, line, cell);
    if (points > 0 && reading->roster->out_of > 0 && points != reading->roster->out_of)
        die("%s: line %d has \"%s\" for the most points, and an earlier line has %g.",
            reading->path, line, cell, reading->roster->out_of);
    reading->roster->out_of = points > 0 ? points : reading->roster->out_of;
}

// Moodle writes "Participant 123", and a table that has been through pandas has "123.0".
static const char *student_number(const Reading *reading, Strings cells, int line) {
    const char *cell = cell_in(cells, reading->number);
    const char *plain = plain_form(cell), *digits = plain + strcspn(plain, "0123456789");
    digits = ends_with(digits, ".0") ? prefix_of(digits, strlen(digits) - 2) : digits;
    if (reading->number >= 0 && (!*digits || digits[strspn(digits, "0123456789")]))
        die("%s: line %d has \"%s\" under %s, where a student has a whole number. Export the "
            "roster again, or delete the line.",
            reading->path, line, cell, reading->headings.at[reading->number]);
    return digits;
}

static void add_student(const Reading *reading, Student student) {
    Roster *roster = reading->roster;
    for (int i = 0; *student.number && i < roster->count; i++)
        if (strcmp(roster->students[i].number, student.number) == 0)
            die("%s: lines %d and %d are both student %s. Delete one.", reading->path,
                roster->students[i].line, student.line, student.number);
    roster->students[roster->count++] = student;
}

static void read_row(const Reading *reading, const Row *row) {
    Strings cells = cells_of(row);
    Student student = {.line = row->line, .name = name_in(reading, cells)};
    if (cells.count > reading->keys.count)
        die("%s: line %d has %d cells, under %d headings. A name with a comma needs quotes.",
            reading->path, row->line, cells.count, reading->keys.count);
    for (int i = 0; i < cells.count; i++)
        if (i != reading->number && *cells.at[i] && strstr(LOGINS, reading->keys.at[i]))
            push(&student.logins, cells.at[i]);
    if (strcmp(key_of(student.name), " pointspossible ") == 0) {
        read_out_of(reading, cell_in(cells, reading->mark), row->line);
        return;
    }
    bool is_nobody = !*student.name && !student.logins.count && !*cell_in(cells, reading->number);
    if (is_nobody || strcmp(join(cells, ","), join(reading->headings, ",")) == 0)
        return;
    if (reading->roster->kind == MOODLE_WORKSHEET)
        read_out_of(reading, cell_in(cells, column_among(reading, " maximumgrade ")), row->line);
    student.number = student_number(reading, cells, row->line);
    if (reading->roster->kind == CANVAS_GRADEBOOK)
        cells.at[reading->number] = student.number;
    student.cells = kept_of(reading, cells, "");
    add_student(reading, student);
}

static Sheet read_sheet(const char *path) {
    KnError error;
    Reader reader = {.path = without_utf16(path), .error = &error};
    if (!kn_csv_split(&reader))
        die("%s%s", path, error.message + strlen(reader.path));
    if (reader.sheet.n_rows > MOST_STUDENTS)
        die("%s has more than %d rows, which is the limit", path, MOST_STUDENTS);
    return reader.sheet;
}

Roster *read_roster(const char *path, const char *title) {
    Sheet sheet = read_sheet(path);
    Reading reading = {.path = path, .roster = kn_alloc_zeroed(sizeof(Roster))};
    int row = 0;
    while (row < sheet.n_rows && !try_headings(&reading, &sheet.rows[row]))
        row++;
    if (row == sheet.n_rows)
        die("%s has no column headed Student, Name, Full name or Last name. Export Canvas's "
            "gradebook, or Moodle's grading worksheet, as CSV with English headings.",
            path);
    choose_columns(&reading, tidy_name(title));
    reading.roster->students = kn_alloc(sheet.n_rows * sizeof(Student));
    while (++row < sheet.n_rows)
        read_row(&reading, &sheet.rows[row]);
    if (reading.roster->count == 0)
        die("%s has headings and no students", path);
    return reading.roster;
}

const char *id_of(const Student *student) {
    return *student->number || !student->logins.count ? student->number : student->logins.at[0];
}
