// Whose each submission is. A mark that goes to the wrong student is worse than one that goes to
// nobody, so anything short of exactly one student, with exactly one submission, is unmatched.
#include <stdlib.h>
#include <strings.h>

#include "class.h"
#include "names.h"

enum { LONGEST_SLUG = 80 };

typedef bool Criterion(const Submission *submission, const Student *student);

static bool has_login(const Student *student, const char *login) {
    for (int i = 0; i < student->logins.count; i++)
        if (strcasecmp(student->logins.at[i], login) == 0)
            return true;
    return false;
}

static bool by_number(const Submission *submission, const Student *student) {
    return *submission->id && strcmp(submission->id, student->number) == 0;
}

// Canvas's and Moodle's own numbers mean nothing in another system's list.
static bool by_login(const Submission *submission, const Student *student) {
    if (submission->origin == GRADESCOPE)
        return has_login(student, submission->id) || has_login(student, submission->email);
    const char *name = submission->name;
    return submission->origin == BY_HAND &&
           (has_login(student, name) || (*name && strcmp(name, student->number) == 0));
}

// "Ann Lee 20417", which is how two students of one name can be told apart by hand.
static bool by_name_and_id(const Submission *submission, const Student *student) {
    bool agree = false;
    for (int i = -1; i < student->logins.count && !agree; i++) {
        const char *id = i < 0 ? student->number : student->logins.at[i];
        const char *at = *id ? strstr(submission->name, id) : NULL;
        if (at) {
            const char *before = prefix_of(submission->name, at - submission->name);
            agree =
                names_agree(student->name, kn_format("%s %s", before, at + strlen(id)), LOOSELY);
        } else if (*id && strcmp(id, submission->id) == 0) {
            agree = names_agree(student->name, submission->name, LOOSELY);
        }
    }
    return agree;
}

static bool by_exact_name(const Submission *submission, const Student *student) {
    return names_agree(student->name, submission->name, STRICTLY);
}

static bool by_loose_name(const Submission *submission, const Student *student) {
    return names_agree(student->name, submission->name, LOOSELY);
}

// Returns whether that settles it, one way or the other.
static bool try_matching(Roster *roster, Submission *submission, Criterion *fits) {
    Strings found = {0};
    for (int i = 0; i < roster->count; i++) {
        Student *student = &roster->students[i];
        if (!fits(submission, student))
            continue;
        submission->student = found.count == 0 ? student : NULL;
        push(&found, kn_format("%s (line %d)", student->name, student->line));
    }
    if (found.count > 1)
        submission->unmatched = kn_format("In the roster it could be %s.", join(found, " or "));
    return found.count > 0;
}

static void match(Roster *roster, Submission *submission) {
    if ((submission->origin == CANVAS && roster->kind == CANVAS_GRADEBOOK) ||
        (submission->origin == MOODLE && roster->kind == MOODLE_WORKSHEET)) {
        if (!try_matching(roster, submission, by_number))
            submission->unmatched = "Nobody in the roster has its number.";
        return;
    }
    if (try_matching(roster, submission, by_login) ||
        try_matching(roster, submission, by_name_and_id))
        return;
    if (!try_matching(roster, submission, by_exact_name) &&
        !try_matching(roster, submission, by_loose_name))
        submission->unmatched = "Nobody in the roster has its name or id.";
    submission->is_in_doubt = submission->student && submission->origin == GRADESCOPE;
    if (submission->is_in_doubt)
        push(&submission->remarks,
             "It was matched by name alone: the roster has neither its id nor its email address.");
}

static void part_rivals(Class *class, const Student *student) {
    Strings labels = {0};
    for (int i = 0; i < class->count; i++)
        if (class->submissions[i].student == student)
            push(&labels, class->submissions[i].label);
    for (int i = 0; labels.count > 1 && i < class->count; i++) {
        Submission *submission = &class->submissions[i];
        if (submission->student != student)
            continue;
        submission->student = NULL;
        submission->unmatched = kn_format("%s, on line %d of the roster, would have %s. Keep one.",
                                          student->name, student->line, join(labels, " and "));
    }
}

static int by_slug(const void *left, const void *right) {
    const Submission *a = left, *b = right;
    int order = strcmp(a->slug, b->slug);
    return order ? order : strcmp(a->label, b->label);
}

// Letters, digits and hyphens only, so it is safe as a file's name.
static const char *slug_of(const Submission *submission) {
    const char *name = shortened(join(words_of(submission->name, LOOSELY), " "), LONGEST_SLUG);
    const char *id = shortened(join(words_of(submission->id, LOOSELY), " "), LONGEST_SLUG);
    const char *slug = join(words_of(kn_format("%s %s", name, id), LOOSELY), "-");
    return *slug ? slug : "unnamed";
}

static void sort_and_name(Class *class) {
    for (int i = 0; i < class->count; i++) {
        Submission *submission = &class->submissions[i];
        if (submission->student) {
            submission->name = submission->student->name;
            submission->id = id_of(submission->student);
        }
        submission->slug = slug_of(submission);
    }
    qsort(class->submissions, class->count, sizeof(Submission), by_slug);
    for (int i = 1, first = 0; i < class->count; i++)
        if (strcmp(class->submissions[i].slug, class->submissions[first].slug) != 0)
            first = i;
        else
            class->submissions[i].slug =
                kn_format("%s_%d", class->submissions[i].slug, i - first + 1);
}

void match_submissions(Class *class) {
    for (int i = 0; class->roster && i < class->count; i++)
        if (!class->submissions[i].unmatched)
            match(class->roster, &class->submissions[i]);
    for (int i = 0; class->roster && i < class->roster->count; i++)
        part_rivals(class, &class->roster->students[i]);
    sort_and_name(class);
}

const Submission *submission_of(const Class *class, const Student *student) {
    for (int i = 0; i < class->count; i++)
        if (class->submissions[i].student == student)
            return &class->submissions[i];
    return NULL;
}
