// Everybody whose mark is missing or in doubt, by name: for the terminal, and for the report.
#include <stdio.h>

#include "../../report.h"
#include "class.h"

enum { NOT_MARKED, NOT_MATCHED, IN_DOUBT, ABSENT };

static const char *name_and_id(const char *name, const char *id) {
    return *id ? kn_format("%s (%s)", name, id) : name;
}

// NULL if this matter does not concern the submission.
static const char *reason_for(const Submission *submission, int matter) {
    if (matter == NOT_MATCHED)
        return submission->unmatched;
    bool concerns = matter == NOT_MARKED ? submission->fate != MARKED
                                         : submission->fate == MARKED && submission->is_in_doubt;
    return concerns ? join(submission->remarks, " ") : NULL;
}

Matter matter_numbered(const Class *class, int number) {
    static const char *const headings[N_MATTERS] = {
        [NOT_MARKED] = "Could not be read or marked, and so have no mark",
        [NOT_MATCHED] = "Could not be matched to a student",
        [IN_DOUBT] = "Marked, but worth a look",
        [ABSENT] = "In the roster, with no submission matched",
    };
    Matter matter = {.heading = headings[number]};
    for (int i = 0; number != ABSENT && i < class->count; i++) {
        const Submission *submission = &class->submissions[i];
        const char *why = reason_for(submission, number);
        if (why) {
            push(&matter.who, name_and_id(submission->name, submission->id));
            push(&matter.why, why);
        }
    }
    for (int i = 0; number == ABSENT && class->roster && i < class->roster->count; i++) {
        const Student *student = &class->roster->students[i];
        if (!submission_of(class, student)) {
            push(&matter.who, name_and_id(student->name, id_of(student)));
            push(&matter.why, "");
        }
    }
    return matter;
}

static void print_matter(Matter matter) {
    if (matter.who.count > 0)
        printf("\n%s\n", styled(KN_YELLOW, kn_format("%s: %d", matter.heading, matter.who.count)));
    for (int i = 0; i < matter.who.count; i++)
        printf("  %s\n%s", styled(KN_BOLD, matter.who.at[i]),
               *matter.why.at[i] ? indented(wrapped(matter.why.at[i]), 4) : "");
}

void print_summary(const Class *class) {
    const Roster *roster = class->roster;
    double total = total_points(class->assignment);
    for (int i = 0; i < N_MATTERS; i++)
        print_matter(matter_numbered(class, i));
    printf("\nMarked %d of %d. In %s:\n", count_with(class, MARKED), class->count, class->out);
    printf("  grades.csv   the marks%s\n",
           roster ? kn_format(", under \"%s\"", roster->headings.at[roster->mark_column]) : "");
    if (roster && roster->out_of > 0 && roster->out_of != total)
        printf("               scaled from %g points to the roster's %g\n", total, roster->out_of);
    puts("  details.csv  each submission's points for each exercise\n"
         "  feedback/    a text for each student\n"
         "  report.html  how the class did, and its commonest mistakes");
}
