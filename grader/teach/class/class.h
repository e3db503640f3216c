/// A class on its way through `make grade`, which docs/grading.md describes. main.c calls the steps
/// in the order of this file.
///
/// Every name and sentence in these structs has been through `shown`, so it is one line of UTF-8.
/// Whoever writes it to a page or a spreadsheet still has to escape it.
#pragma once

#include "../upload.h"
#include "roster.h"

typedef enum { BY_HAND, CANVAS, MOODLE, GRADESCOPE } Origin;

typedef enum { WAITING, MARKED, UNREAD, BROKE_DOWN } Fate;

typedef struct {
    Origin origin;
    const char *label; ///< the name of its folder, or its first file, in the download
    const char *name;
    const char *id, *email; ///< what its origin knows the student by; "" if nothing
    bool is_late;
    Items items;

    Student *student;      ///< in the roster, or NULL
    const char *unmatched; ///< NULL, or why its mark can go to nobody
    const char *slug;      ///< names its files in OUT, and no other submission's

    Fate fate;
    const char *folder;   ///< its clean copy
    Strings remarks;      ///< why it has no mark, or what to know about the mark
    bool is_in_doubt;     ///< it is marked, but work may have been missed or the student mistaken
    const json_t *result; ///< from mark_submission, if it is MARKED
} Submission;

typedef struct {
    const Assignment *assignment;
    const char *out;
    Roster *roster; ///< or NULL
    Submission *submissions;
    int count;
} Class;

// download.c

/// Shares out what is in a folder or archive. Dies if it cannot be read or holds no submission.
void find_submissions(Class *class, const char *path);

// gradescope.c

/// From submission_metadata.yml: each folder's name -> a list of {"name", "sid", "email"}.
json_t *read_submitters(const char *path);

// match.c

/// Finds each submission's student, then sorts the submissions by name and gives them their slugs.
void match_submissions(Class *class);

/// The one that is this student's, or NULL.
const Submission *submission_of(const Class *class, const Student *student);

// marking.c

/// Cleans and marks them all, but for those whose result an earlier run has kept.
void mark_class(Class *class);

int count_with(const Class *class, Fate fate);
double score_in(const Submission *submission);

/// What a result says of one exercise.
typedef struct {
    const char *name; ///< "07_optimizers: adam"
    const char *module, *verdict, *text;
    const char *hint; ///< or NULL
    double score, points;
    bool has_passed, only_hidden_failed;
} Answer;

/// The exercises that are set, by name, in the order of a result.
Strings exercise_names(const Assignment *assignment);

/// For the exercise with this place among them. The submission is MARKED.
Answer answer_to(const Submission *submission, int exercise);

// out.c

/// Makes OUT. Dies if writing there would replace something that `make grade` did not write.
void claim_out(const Class *class, const char *download);

/// Where the result with this key is kept between runs.
const char *kept_result_path(const Class *class, uint64_t key);

/// Writes the texts below, and each submission's result and clean copy.
void write_out(const Class *class);

// gradebook.c, feedback.c, page.c

const char *grades_csv(const Class *class);
const char *details_csv(const Class *class);
const char *feedback_text(const Class *class, const Submission *submission);
const char *report_page(const Class *class);

// attention.c

/// People whom the instructor has to see to, for one reason.
typedef struct {
    const char *heading;
    Strings who, why; ///< in step; a reason may be ""
} Matter;

enum { N_MATTERS = 4 };

Matter matter_numbered(const Class *class, int number);
void print_summary(const Class *class);
