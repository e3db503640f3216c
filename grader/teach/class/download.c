// Shares out a download among its students. Only the names at the top of it say whose a file is, so
// nothing that a student puts inside a submission can pass for somebody else's.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "../../fields.h"
#include "../../options.h"
#include "class.h"
#include "names.h"

#define METADATA "submission_metadata.yml"

enum { MOST_SUBMISSIONS = 5000, MOST_WRAPPERS = 8 };

// The first that fits is taken. `file` is the name that the student gave a file.
static const struct {
    Origin origin;
    const char *pattern;
} layouts[] = {
    {MOODLE, "^(?<name>.*?)_(?<id>\\d+)_assignsubmission_[a-z]+_?(?<file>.*)$"},
    {GRADESCOPE, "^(?<name>submission_\\d+)$"},
    {CANVAS, "^(?<late>LATE_)?(?<name>anon_[[:alnum:]]+)_(?<upload>\\d+)_(?<file>.+)$"},
    {CANVAS, "^(?<name>.*?)(?<late>_LATE|_late)?_(?<id>\\d+)_(?<upload>\\d{1,18})_(?<file>.+)$"},
    {CANVAS, "^(?<name>.*?)(?<late>_LATE|_late)?_(?<id>\\d+)_(?<file>(text|link)\\.html)$"},
    {BY_HAND, "^(?<name>.*?)(?<late>_LATE)?$"},
};

enum { N_LAYOUTS = sizeof layouts / sizeof *layouts };

// One name at the top of a download.
typedef struct {
    const char *name;
    Item item;    // itself; a zip may list only what is in a folder
    Items inside; // if it is a folder, named from there
} Top;

typedef struct {
    Top *at;
    int count;
} Tops;

// What such a name says.
typedef struct {
    Origin origin;
    const char *name, *id, *file;
    long long upload;
    bool is_late;
} Label;

static const char *captured(pcre2_match_data *match, const char *group) {
    PCRE2_UCHAR *text;
    PCRE2_SIZE length;
    if (pcre2_substring_get_byname(match, (PCRE2_SPTR)group, &text, &length) != 0)
        return "";
    const char *copy = prefix_of((const char *)text, length);
    pcre2_substring_free(text);
    return copy;
}

static bool fits_layout(int layout, const char *text, Label *label) {
    static pcre2_code *codes[N_LAYOUTS];
    if (!codes[layout])
        codes[layout] = pcre2_compile((PCRE2_SPTR)layouts[layout].pattern, PCRE2_ZERO_TERMINATED,
                                      PCRE2_DOTALL, &(int){0}, &(PCRE2_SIZE){0}, NULL);
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(codes[layout], NULL);
    bool fits = pcre2_match(codes[layout], (PCRE2_SPTR)text, strlen(text), 0, 0, match, NULL) > 0;
    if (fits)
        *label = (Label){.origin = layouts[layout].origin,
                         .name = captured(match, "name"),
                         .id = captured(match, "id"),
                         .file = captured(match, "file"),
                         .upload = strtoll(captured(match, "upload"), NULL, 10),
                         .is_late = *captured(match, "late")};
    pcre2_match_data_free(match);
    return fits;
}

static Label label_of(const Top *top) {
    Label label = {.name = top->name, .id = "", .file = ""};
    const char *stem = without_archive_suffix(top->name);
    for (int i = 0; i < N_LAYOUTS; i++)
        if (fits_layout(i, strstr(layouts[i].pattern, "<file>") ? top->name : stem, &label))
            break;
    if (top->item.kind != FOLDER_ITEM && (!*label.file || *label.file == '.'))
        label.file = top->name;
    return label;
}

static Tops tops_of(Items items) {
    Tops tops = {.at = kn_alloc(items.count * sizeof(Top))};
    json_t *places = json_object();
    for (int i = 0; i < items.count; i++) {
        Item item = items.at[i];
        const char *slash = strchr(item.name, '/');
        const char *name = slash ? prefix_of(item.name, slash - item.name) : item.name;
        bool is_folder = slash || item.kind == FOLDER_ITEM;
        const json_t *known = is_folder ? json_object_get(places, name) : NULL;
        int place = known ? (int)json_integer_value(known) : tops.count++;
        if (!known)
            tops.at[place] =
                (Top){.name = name, .item = is_folder ? (Item){.kind = FOLDER_ITEM} : item};
        if (is_folder)
            json_object_set_new_nocheck(places, name, json_integer(place));
        item.name = slash ? slash + 1 : "";
        if (slash)
            push_item(&tops.at[place].inside, item);
    }
    return tops;
}

static bool may_hold_work(const Top *top) {
    for (int i = 0; i < top->inside.count; i++)
        if (is_source(top->inside.at[i].name) || is_archive(top->inside.at[i].name))
            return true;
    return is_archive(top->name);
}

static bool is_one_students(Tops tops) {
    for (int i = 0; i < tops.count; i++)
        if (!strcmp(tops.at[i].name, "modules") ||
            is_module_folder(without_archive_suffix(tops.at[i].name)))
            return true;
    bool has_source = false;
    for (int i = 0; i < tops.count; i++) {
        if (may_hold_work(&tops.at[i]) || label_of(&tops.at[i]).origin != BY_HAND)
            return false;
        has_source |= is_source(tops.at[i].name);
    }
    return has_source;
}

// What lies beside a wrapper may be somebody's too, and so is not dropped.
static Tops with_those_beside(Tops inner, Tops outer, const Top *wrapper) {
    inner.at = kn_realloc(inner.at, ((size_t)inner.count + outer.count) * sizeof(Top));
    for (int i = 0; i < outer.count; i++)
        if (&outer.at[i] != wrapper)
            inner.at[inner.count++] = outer.at[i];
    return inner;
}

// Looks for the level at which there are several students, or names from a system's download,
// through any folders and archives that only wrap it. If it finds one, that replaces `tops`.
static bool find_class(Tops *tops, Allowance *allowance, int depth) {
    const Top *only = NULL;
    int holders = 0;
    for (int i = 0; i < tops->count; i++) {
        if (label_of(&tops->at[i]).origin != BY_HAND)
            return true;
        only = may_hold_work(&tops->at[i]) ? &tops->at[i] : only;
        holders += may_hold_work(&tops->at[i]);
    }
    if (!only || holders > 1 || depth == MOST_WRAPPERS)
        return holders > 1;
    Tops inner = tops_of(only->item.kind == FOLDER_ITEM ? only->inside
                                                        : items_inside(only->item, allowance));
    if (is_one_students(inner) || !find_class(&inner, allowance, depth + 1))
        return false;
    *tops = with_those_beside(inner, *tops, only);
    return true;
}

static Submission *add_submission(Class *class, Submission submission) {
    if (class->count == MOST_SUBMISSIONS)
        die("there are more than %d submissions, which is the limit", MOST_SUBMISSIONS);
    class->submissions[class->count] = submission;
    return &class->submissions[class->count++];
}

// The names are compared as bytes: two folders that only look alike may be two students'.
static Submission *submission_for(Class *class, json_t *places, const Top *top, Label label) {
    const char *key = kn_format("%d/%s/%s", label.origin, label.id, label.name);
    if (json_object_get(places, key))
        return &class->submissions[json_integer_value(json_object_get(places, key))];
    json_object_set_new_nocheck(places, key, json_integer(class->count));
    return add_submission(class, (Submission){.origin = label.origin,
                                              .label = tidy_name(top->name),
                                              .name = tidy_name(label.name),
                                              .id = shown(label.id),
                                              .email = ""});
}

static void add_top(Class *class, json_t *places, const Top *top) {
    Label label = label_of(top);
    Submission *submission = submission_for(class, places, top, label);
    submission->is_late |= label.is_late;
    Items items = top->inside;
    if (top->item.kind != FOLDER_ITEM)
        push_item(&items, top->item);
    for (int i = 0; i < items.count; i++) {
        Item item = items.at[i];
        item.name = top->item.kind == FOLDER_ITEM ? item.name : label.file;
        item.upload = label.upload;
        push_item(&submission->items, item);
    }
}

static void name_after(Submission *submission, const json_t *person) {
    submission->name = tidy_name(text_in(person, "name"));
    submission->id = text_in(person, "sid");
    submission->email = text_in(person, "email");
}

// Each member of a group gets a submission, with the same files.
static void name_submitters(Class *class, const json_t *submitters) {
    for (int i = class->count - 1; i >= 0; i--) {
        Submission *first = &class->submissions[i];
        if (first->origin != GRADESCOPE)
            continue;
        const json_t *people = json_object_get(submitters, first->name);
        if (json_array_size(people) == 0)
            first->unmatched = "No " METADATA " beside it says whose it is.";
        for (size_t n = 0; n < json_array_size(people); n++)
            name_after(n == 0 ? first : add_submission(class, *first), json_array_get(people, n));
    }
}

static bool is_no_submission(const Top *top) {
    const char *roster = kn_option("ROSTER", ""), *course = kn_option("COURSE", "");
    bool is_ours = !strcmp(top->name, file_name(roster)) || !strcmp(top->name, file_name(course));
    return is_ours || (*top->name == '.' && !may_hold_work(top) && label_of(top).origin == BY_HAND);
}

static void share_out(Class *class, Tops tops) {
    json_t *places = json_object(), *submitters = NULL, *people;
    for (int i = 0; i < tops.count; i++)
        if (strcmp(tops.at[i].name, METADATA) != 0 && !is_no_submission(&tops.at[i]))
            add_top(class, places, &tops.at[i]);
        else if (strcmp(tops.at[i].name, METADATA) == 0 && tops.at[i].item.kind == FILE_ITEM)
            submitters = read_submitters(tops.at[i].item.path);
    const char *folder;
    json_object_foreach(submitters, folder, people) { // one that is listed may be missing
        add_top(class, places, &(Top){.name = folder, .item.kind = FOLDER_ITEM});
    }
    name_submitters(class, submitters);
}

void find_submissions(Class *class, const char *path) {
    Allowance allowance = {.bytes = 4LL << 30, .items = 1000000, .seconds = 120};
    if (!file_exists(path))
        die("SUBMISSIONS=%s does not exist", path);
    Items items = items_at(path, &allowance);
    if (items.problem)
        die("SUBMISSIONS=%s cannot be read: %s", path, items.problem);
    Tops tops = tops_of(items);
    if (is_one_students(tops))
        die("SUBMISSIONS=%s looks like one student's work. Name what holds a folder or an archive "
            "for each student, or use `make mark`.",
            path);
    find_class(&tops, &allowance, 0);
    class->submissions = kn_alloc(MOST_SUBMISSIONS * sizeof(Submission));
    share_out(class, tops);
    if (class->count == 0)
        die("SUBMISSIONS=%s holds no submissions", path);
}
