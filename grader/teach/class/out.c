// The folder OUT. An instructor may have edited what the last run wrote, so that is moved to
// previous/ and not overwritten.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../cache.h"
#include "../../report.h"
#include "../junit.h"
#include "class.h"

#define KEPT ".marked"
#define PRODUCTS "grades.csv details.csv report.html feedback results sources"

static const char *in_out(const Class *class, const char *name) {
    return kn_format("%s%s%s", class->out, ends_with(class->out, "/") ? "" : "/", name);
}

// Links resolved, with a slash at the end. The path need not exist yet.
static const char *real_folder(const char *path) {
    const char *real = realpath(path, NULL);
    if (real || strcmp(folder_of(path), path) == 0)
        return kn_format("%s/", real ? real : path);
    return kn_format("%s%s/", real_folder(folder_of(path)), file_name(path));
}

void claim_out(const Class *class, const char *download) {
    if (starts_with(real_folder(class->out), real_folder(download)))
        die("OUT=%s is inside SUBMISSIONS=%s, where the next run would take it for a student",
            class->out, download);
    Strings names = split_words(PRODUCTS " previous");
    for (int i = 0; i < names.count; i++) {
        const char *path = in_out(class, names.at[i]);
        if (file_exists(path) && !file_exists(in_out(class, KEPT)))
            die("%s is there already, and `make grade` did not write it. Choose another OUT=.",
                path);
        if (starts_with(real_folder(download), real_folder(path)))
            die("SUBMISSIONS=%s would be replaced. Choose another OUT=.", download);
    }
    make_folder(in_out(class, KEPT));
}

const char *kept_result_path(const Class *class, uint64_t key) {
    return in_out(class, kn_format(KEPT "/%016llx.json", (unsigned long long)key));
}

static void set_aside(const Class *class) {
    Strings names = split_words(PRODUCTS);
    for (int i = 0; i < names.count; i++) {
        const char *path = in_out(class, names.at[i]);
        const char *old = in_out(class, kn_format("previous/%s", names.at[i]));
        if (!file_exists(path))
            continue;
        make_folder(folder_of(old));
        remove_tree(old);
        if (rename(path, old) != 0)
            die("%s cannot be moved to %s: %s", path, old, strerror(errno));
    }
}

static void write_result(const Class *class, const Submission *submission) {
    json_t *result = json_deep_copy(submission->result);
    json_object_set_new(json_object_get(result, "extra_data"), "student",
                        json_pack("{s:s, s:s, s:b}", "name", submission->name, "id", submission->id,
                                  "late", submission->is_late));
    write_json(in_out(class, kn_format("results/%s.json", submission->slug)), result);
    write_text(in_out(class, kn_format("results/%s.xml", submission->slug)), junit_text(result));
    json_decref(result);
}

static void write_sources(const Class *class, const Submission *submission) {
    Strings names = student_files(class->assignment);
    for (int i = 0; i < names.count; i++) {
        const char *path = kn_format("%s/%s", submission->folder, names.at[i]);
        if (file_exists(path))
            copy_file(path,
                      in_out(class, kn_format("sources/%s/%s", submission->slug, names.at[i])));
    }
}

// grades.csv comes last, so that if it is there, so is the rest.
void write_out(const Class *class) {
    set_aside(class);
    for (int i = 0; i < class->count; i++) {
        const Submission *submission = &class->submissions[i];
        write_text(in_out(class, kn_format("feedback/%s.txt", submission->slug)),
                   feedback_text(class, submission));
        if (submission->fate == MARKED) {
            write_result(class, submission);
            write_sources(class, submission);
        }
    }
    write_text(in_out(class, "report.html"), report_page(class));
    write_text(in_out(class, "details.csv"), details_csv(class));
    write_text(in_out(class, "grades.csv"), grades_csv(class));
}
