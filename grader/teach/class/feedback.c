// What one student is told. It says nothing of the roster or of anybody else.
#include "../../report.h"
#include "class.h"

static const char *table_line(Answer answer) {
    return kn_format("  %s %-36s %5g/%-5g %s%s", answer.has_passed ? "✓" : "✗", answer.name,
                     answer.score, answer.points, answer.verdict,
                     answer.only_hidden_failed ? " in the hidden tests" : "");
}

// A file that does not compile fails all its exercises in the same words, which are given once.
static void add_answers(Strings *lines, const Submission *submission, int exercises) {
    Strings told = {0};
    for (int i = 0; i < exercises; i++)
        push(lines, table_line(answer_to(submission, i)));
    for (int i = 0; i < exercises; i++) {
        Answer answer = answer_to(submission, i);
        if (answer.has_passed || has_item(told, answer.text))
            continue;
        push(&told, answer.text);
        push(lines,
             kn_format("\n%s%s", answer.name, answer.only_hidden_failed ? " (hidden tests)" : ""));
        Strings text = split_lines(indented(answer.text, 4));
        for (int line = 0; line < text.count; line++)
            push(lines, without_controls(text.at[line]));
    }
}

const char *feedback_text(const Class *class, const Submission *submission) {
    Strings lines = {0};
    push(&lines, kn_format("Kindling %s: %s%s", assignment_name(class->assignment),
                           submission->name, submission->is_late ? " (late)" : ""));
    if (submission->fate == MARKED)
        push(&lines,
             kn_format("%g of %g points\n", score_in(submission), total_points(class->assignment)));
    else
        push(&lines, "This submission has no mark yet. Speak to your instructor.\n");
    push_all(&lines, submission->remarks);
    if (submission->fate == MARKED && submission->remarks.count > 0)
        push(&lines, "");
    if (submission->fate == MARKED)
        add_answers(&lines, submission, exercise_names(class->assignment).count);
    return kn_format("%s\n", join(lines, "\n"));
}
