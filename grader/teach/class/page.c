// report.html: one file with no script and nothing to fetch. Its plots are rows of coloured boxes,
// so their labels are text like any other. Every text from outside this file goes through html().
#include <stdio.h>
#include <stdlib.h>

#include "../../hints.h"
#include "class.h"

enum { N_BINS = 10, MOST_MISTAKES = 15 };

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n<style>\n"
    "body { font: 15px/1.45 sans-serif; color: #222; background: #fff; max-width: 56em;"
    " margin: 2em auto; padding: 0 1em; print-color-adjust: exact }\n"
    "h2 { margin: 1.6em 0 .4em } table { border-collapse: collapse; width: 100% }\n"
    "th, td { text-align: left; vertical-align: top; padding: .15em .8em .15em 0 }\n"
    "tbody th { font-weight: normal; width: 16em } a { color: #0072b2 }\n"
    ".list tr { border-top: 1px solid #ddd } .count { text-align: right; width: 3em }\n"
    ".bar { float: left; height: 1.45em; text-align: center; font-size: 13px; line-height: 1.7em;"
    " overflow: hidden }\n"
    ".key { padding: .1em .5em; font-size: 13px; white-space: nowrap }\n"
    ".hint { color: #555; font-size: 13px; padding-bottom: .8em }\n</style>\n";

// How an exercise ended. The colours are Okabe and Ito's, which colour-blind readers can tell
// apart.
static const struct {
    const char *name, *verdicts, *style;
} endings[] = {
    {"passed", "", "background: #0072b2; color: #fff"},
    {"failed only hidden tests", "", "background: #56b4e9"},
    {"wrong", "wrong", "background: #d55e00; color: #fff"},
    {"crashed, leaked or timed out", "crashed, leaked, timed out", "background: #e69f00"},
    {"does not compile", "does not compile", "background: #cc79a7"},
    {"not written, or blocked", "", "background: #ddd"},
};

enum { PASSES, ONLY_HIDDEN, FAILS, N_ENDINGS = sizeof endings / sizeof *endings };

static const char *html(const char *text) {
    char *escaped = kn_alloc_zeroed(strlen(text) * strlen("&#00;") + 1), *end = escaped;
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            end += snprintf(end, sizeof "&#00;", "&#%d;", *text);
        else
            *end++ = *text;
    return escaped;
}

static void put_bar(FILE *page, int count, int most, int ending) {
    if (count > 0)
        fprintf(page, "<div class=\"bar\" title=\"%d\" style=\"width: %.2f%%; %s\">%s</div>", count,
                floor(1e4 * count / most) / 100, endings[ending].style,
                count * 40 >= most ? kn_format("%d", count) : "");
}

static int ascending(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

// The last bin is for full marks alone.
static void put_histogram(FILE *page, const double *scores, int count, double total) {
    int bins[N_BINS + 1] = {0}, most = 0;
    for (int i = 0; i < count; i++) {
        int bin = total > 0 ? (int)(N_BINS * scores[i] / total + 1e-6) : N_BINS;
        most = ++bins[bin] > most ? bins[bin] : most;
    }
    fputs("<table>\n", page);
    for (int bin = N_BINS; bin >= 0; bin--) {
        double from = total * bin / N_BINS, to = total * (bin + 1) / N_BINS;
        fprintf(page, "<tr><th>%g%s<td>", from, bin < N_BINS ? kn_format(" to under %g", to) : "");
        put_bar(page, bins[bin], most, PASSES);
        fputc('\n', page);
    }
    fputs("</table>\n", page);
}

static void put_marks(FILE *page, const Class *class) {
    double *scores = kn_alloc(class->count * sizeof *scores), sum = 0;
    int count = 0;
    for (int i = 0; i < class->count; i++)
        if (class->submissions[i].fate == MARKED)
            sum += scores[count++] = score_in(&class->submissions[i]);
    qsort(scores, count, sizeof *scores, ascending);
    double total = total_points(class->assignment);
    fprintf(page, "<h2>Marks</h2>\n<p>Out of %g, the mean is %.1f and the median is %g.\n", total,
            sum / count, (scores[(count - 1) / 2] + scores[count / 2]) / 2);
    put_histogram(page, scores, count, total);
}

static int ending_of(Answer answer) {
    if (answer.has_passed || answer.only_hidden_failed)
        return answer.has_passed ? PASSES : ONLY_HIDDEN;
    int ending = FAILS;
    while (ending < N_ENDINGS - 1 && !strstr(endings[ending].verdicts, answer.verdict))
        ending++;
    return ending;
}

static void put_exercise(FILE *page, const Class *class, const char *name, int exercise) {
    int counts[N_ENDINGS] = {0};
    for (int i = 0; i < class->count; i++)
        if (class->submissions[i].fate == MARKED)
            counts[ending_of(answer_to(&class->submissions[i], exercise))]++;
    fprintf(page, "<tr><th>%s<td>", html(name));
    for (int ending = 0; ending < N_ENDINGS; ending++)
        put_bar(page, counts[ending], count_with(class, MARKED), ending);
    fprintf(page, "<td class=\"count\">%d\n", count_with(class, MARKED) - counts[PASSES]);
}

static void put_exercises(FILE *page, const Class *class) {
    Strings names = exercise_names(class->assignment);
    fputs("<h2>Exercises</h2>\n<p>", page);
    for (int i = 0; i < N_ENDINGS; i++)
        fprintf(page, "<span class=\"key\" style=\"%s\">%s</span>\n", endings[i].style,
                endings[i].name);
    fputs("<table>\n<thead><tr><td><td><th class=\"count\">Failed</thead>\n", page);
    for (int i = 0; i < names.count; i++)
        put_exercise(page, class, names.at[i], i);
    fputs("</table>\n", page);
}

typedef struct {
    const char *module, *hint;
    int students;
    const Submission *last; // to count a student once, however many exercises it spoils
} Tally;

static int commonest_first(const void *left, const void *right) {
    const Tally *a = left, *b = right;
    int order =
        a->students != b->students ? b->students - a->students : strcmp(a->module, b->module);
    return order ? order : strcmp(a->hint, b->hint);
}

static void add_to_tallies(Tally *tallies, int *count, const Submission *submission,
                           Answer answer) {
    Tally *tally = tallies;
    while (tally < tallies + *count &&
           (strcmp(tally->hint, answer.hint) != 0 || strcmp(tally->module, answer.module) != 0))
        tally++;
    if (tally == tallies + *count)
        tallies[(*count)++] = (Tally){.module = answer.module, .hint = answer.hint};
    tally->students += tally->last != submission;
    tally->last = submission;
}

// A hint that has an exercise's name is the general one, for any failure of it.
static bool is_known_mistake(Answer answer) {
    return answer.hint && !find_exercise(module_named(answer.module), answer.hint);
}

static Tally *tally_mistakes(const Class *class, int *count) {
    int exercises = exercise_names(class->assignment).count;
    Tally *tallies = kn_alloc((size_t) class->count * exercises * sizeof *tallies);
    for (const Submission *one = class->submissions; one < class->submissions + class->count; one++)
        for (int i = 0; one->fate == MARKED && i < exercises; i++)
            if (is_known_mistake(answer_to(one, i)))
                add_to_tallies(tallies, count, one, answer_to(one, i));
    qsort(tallies, *count, sizeof *tallies, commonest_first);
    return tallies;
}

static void put_mistakes(FILE *page, const Class *class) {
    int count = 0;
    const Tally *tallies = tally_mistakes(class, &count);
    fprintf(page, "<h2>Known mistakes</h2>\n<p>%s\n<table>\n",
            count ? "How many students made each, and the hint that they were given. Only an "
                    "exercise's first failure counts."
                  : "No failure was one that the tests have a hint for.");
    for (int i = 0; i < count && i < MOST_MISTAKES; i++) {
        Hint hint = find_hint(module_named(tallies[i].module), tallies[i].hint);
        fprintf(page, "<tr><th>%.2s %s<td>", tallies[i].module, html(tallies[i].hint));
        put_bar(page, tallies[i].students, tallies[0].students, FAILS);
        fprintf(page, "\n<tr><td><td class=\"hint\">%s\n", html(hint.text ? hint.text : ""));
    }
    fputs("</table>\n", page);
    for (int i = MOST_MISTAKES; i < count; i++)
        fprintf(page, "%s%s (%d)%s", i == MOST_MISTAKES ? "<p class=\"hint\">Also: " : ", ",
                html(tallies[i].hint), tallies[i].students, i == count - 1 ? ".\n" : "");
}

static void put_matter(FILE *page, Matter matter) {
    if (matter.who.count == 0)
        return;
    fprintf(page, "<h3>%s: %d</h3>\n<table class=\"list\">\n", matter.heading, matter.who.count);
    for (int i = 0; i < matter.who.count; i++)
        fprintf(page, "<tr><th>%s<td>%s\n", html(matter.who.at[i]), html(matter.why.at[i]));
    fputs("</table>\n", page);
}

static void put_students(FILE *page, const Class *class) {
    fputs("<h2 id=\"students\">Students</h2>\n", page);
    for (int i = 0; i < N_MATTERS; i++)
        put_matter(page, matter_numbered(class, i));
    fputs("<h3>Every submission</h3>\n<table class=\"list\">\n", page);
    for (const Submission *one = class->submissions; one < class->submissions + class->count; one++)
        fprintf(page, "<tr><th><a href=\"feedback/%s.txt\">%s</a><td>%s<td>%s<td>%s\n",
                html(one->slug), html(one->name), html(one->id),
                one->fate == MARKED ? kn_format("%g", score_in(one)) : "no mark",
                one->is_late ? "late" : "");
    fputs("</table>\n", page);
}

const char *report_page(const Class *class) {
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    kn_require(page, "grade", "out of memory");
    const char *title = kn_format("Kindling %s: class report", assignment_name(class->assignment));
    fprintf(page, "%s<title>%s</title>\n<h1>%s</h1>\n<p>Submissions: %d. Marked: %d.\n", HEAD,
            title, title, class->count, count_with(class, MARKED));
    for (int i = 0; i < N_MATTERS; i++) {
        Matter matter = matter_numbered(class, i);
        if (matter.who.count > 0)
            fprintf(page, "<br><a href=\"#students\">%s: %d</a>\n", matter.heading,
                    matter.who.count);
    }
    if (count_with(class, MARKED) > 0) {
        put_marks(page, class);
        put_exercises(page, class);
        put_mistakes(page, class);
    }
    put_students(page, class);
    fclose(page);
    return text;
}
