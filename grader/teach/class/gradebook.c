// grades.csv and details.csv. Whoever has no mark has an empty cell, never a zero.
#include <csv.h>

#include "class.h"

// A spreadsheet would run a cell that starts like a formula, but shows one that starts with an
// apostrophe. A sign alone is none, and is how Moodle writes "never".
static const char *text_cell(const char *text) {
    const char *start = trimmed(text);
    if (*start && strchr("=+-@", *start) && start[1])
        text = kn_format("'%s", text);
    if (!text[strcspn(text, "\",;|")])
        return text;
    size_t size = csv_write(NULL, 0, text, strlen(text));
    char *quoted = kn_alloc_zeroed(size + 1);
    csv_write(quoted, size, text, strlen(text));
    return quoted;
}

static const char *line_of(Strings texts) {
    Strings cells = {0};
    for (int i = 0; i < texts.count; i++)
        push(&cells, text_cell(texts.at[i]));
    return kn_format("%s\n", join(cells, ","));
}

static const char *number_cell(double points) {
    return kn_format("%.10g", round(points * 1e4) / 1e4);
}

static const char *status_of(const Submission *submission) {
    if (submission->fate != MARKED)
        return submission->fate == UNREAD ? "unread" : "broke down";
    return submission->unmatched ? "unmatched" : submission->is_in_doubt ? "check" : "marked";
}

// Canvas wants to know, in the second row, what an assignment is out of.
static const char *points_possible_line(const Roster *roster, double out_of) {
    Strings cells = {0};
    push(&cells, "Points Possible");
    while (cells.count < roster->mark_column)
        push(&cells, "");
    push(&cells, number_cell(out_of));
    return line_of(cells);
}

// A student with no mark keeps what the roster had, and so does one whom it excuses with EX.
static const char *roster_csv(const Class *class) {
    const Roster *roster = class->roster;
    double total = total_points(class->assignment),
           out_of = roster->out_of > 0 ? roster->out_of : total;
    Strings lines = {0};
    push(&lines, line_of(roster->headings));
    if (roster->kind == CANVAS_GRADEBOOK)
        push(&lines, points_possible_line(roster, out_of));
    for (int i = 0; i < roster->count; i++) {
        const Submission *submission = submission_of(class, &roster->students[i]);
        Strings cells = {0};
        push_all(&cells, roster->students[i].cells);
        bool is_excused = strcmp(cells.at[roster->mark_column], "EX") == 0;
        if (submission && submission->fate == MARKED && !is_excused)
            cells.at[roster->mark_column] =
                number_cell(total > 0 ? score_in(submission) * out_of / total : 0);
        push(&lines, line_of(cells));
    }
    return join(lines, "");
}

static const char BRIEF_HEADINGS[] = "Student,ID,Score,Out of,Status,Late";

static Strings brief_cells(const Class *class, const Submission *submission) {
    const char *cells[] = {submission->name,
                           submission->id,
                           submission->fate == MARKED ? number_cell(score_in(submission)) : "",
                           number_cell(total_points(class->assignment)),
                           status_of(submission),
                           submission->is_late ? "late" : ""};
    Strings list = {0};
    push_all(&list, (Strings){cells, sizeof cells / sizeof *cells});
    return list;
}

const char *grades_csv(const Class *class) {
    if (class->roster)
        return roster_csv(class);
    Strings lines = {0};
    push(&lines, kn_format("%s\n", BRIEF_HEADINGS));
    for (int i = 0; i < class->count; i++)
        push(&lines, line_of(brief_cells(class, &class->submissions[i])));
    return join(lines, "");
}

static const char *details_line(const Class *class, const Submission *submission, int exercises) {
    Strings cells = brief_cells(class, submission), remarks = {0};
    for (int i = 0; i < exercises; i++)
        push(&cells, submission->fate == MARKED ? number_cell(answer_to(submission, i).score) : "");
    if (submission->unmatched)
        push(&remarks, submission->unmatched);
    push_all(&remarks, submission->remarks);
    push(&cells, submission->label);
    push(&cells, kn_format("feedback/%s.txt", submission->slug));
    push(&cells, join(remarks, " "));
    return line_of(cells);
}

static const char *absent_line(const Class *class, const Student *student, int exercises) {
    Submission none = {.name = student->name, .id = id_of(student), .fate = UNREAD};
    Strings cells = brief_cells(class, &none);
    cells.at[cells.count - 2] = "no submission matched";
    for (int i = 0; i < exercises + 3; i++)
        push(&cells, "");
    return line_of(cells);
}

const char *details_csv(const Class *class) {
    Strings exercises = exercise_names(class->assignment), lines = {0};
    push(&lines,
         kn_format("%s,%s,Submission,Feedback,Remarks\n", BRIEF_HEADINGS, join(exercises, ",")));
    for (int i = 0; i < class->count; i++)
        push(&lines, details_line(class, &class->submissions[i], exercises.count));
    for (int i = 0; class->roster && i < class->roster->count; i++)
        if (!submission_of(class, &class->roster->students[i]))
            push(&lines, absent_line(class, &class->roster->students[i], exercises.count));
    return join(lines, "");
}
