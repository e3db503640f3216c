// Marks a class on every core. Each result is kept the moment that it exists, under a hash of all
// that it depends on, so a run that was interrupted and one after a change are the same case.
#include <pthread.h>
#include <stdio.h>

#include "../../cache.h"
#include "../../fields.h"
#include "../../parallel.h"
#include "../../report.h"
#include "../mark.h"
#include "class.h"
#include "display/progress.h"

typedef struct {
    Class *class;
    const Marker *marker;
    uint64_t fingerprint;
    pthread_mutex_t lock; // over the rest
    KnProgress progress;
    int done;
} Marking;

static uint64_t key_of(const Marking *marking, const char *folder) {
    uint64_t key = marking->fingerprint;
    Strings names = student_files(marking->class->assignment);
    for (int i = 0; i < names.count; i++) {
        const char *path = kn_format("%s/%s", folder, names.at[i]);
        if (file_exists(path))
            key = hash_text(hash_text(key, names.at[i]), read_text(path));
    }
    return key;
}

static void accept_result(Submission *submission, const json_t *result) {
    push_all(&submission->remarks, split_lines(text_in(result, "output")));
    submission->result = result;
    submission->fate = MARKED;
}

static const char *result_path(const Marking *marking, const Submission *submission) {
    return kept_result_path(marking->class, key_of(marking, submission->folder));
}

static void take_one(void *context, int number) {
    const Marking *marking = context;
    Submission *submission = &marking->class->submissions[number];
    submission->folder = temporary_path("");
    Upload upload = take_items(marking->class->assignment, submission->items, submission->folder);
    push_all(&submission->remarks, upload.problems);
    push_all(&submission->remarks, upload.notes);
    submission->is_in_doubt |= upload.notes.count > 0 || upload.missing > 0;
    if (upload.problems.count > 0) {
        submission->fate = UNREAD;
        return;
    }
    const json_t *kept = json_load_file(result_path(marking, submission), 0, NULL);
    if (kept)
        accept_result(submission, kept);
}

// A group's members have the same files, so the result may be there by now.
static void mark(const Marking *marking, Submission *submission) {
    const char *path = result_path(marking, submission);
    const json_t *kept = json_load_file(path, 0, NULL);
    const json_t *result = kept ? kept : mark_submission(marking->marker, submission->folder);
    const char *error = text_in(json_object_get(result, "extra_data"), "error");
    if (error) {
        submission->fate = BROKE_DOWN;
        push(&submission->remarks, kn_format("The marking broke down: %s", shown(error)));
        return;
    }
    write_text(path, json_dumps(result, 0));
    accept_result(submission, result);
}

static void show_progress(Marking *marking, int newly_done) {
    pthread_mutex_lock(&marking->lock);
    marking->done += newly_done;
    kn_progress_update(&marking->progress, marking->done, "%d of %lld", marking->done,
                       (long long)marking->progress.total);
    pthread_mutex_unlock(&marking->lock);
}

static void mark_one(void *context, int number) {
    Marking *marking = context;
    Submission *submission = &marking->class->submissions[number];
    if (submission->fate != WAITING)
        return;
    mark(marking, submission);
    show_progress(marking, 1);
}

void mark_class(Class *class) {
    Marking marking = {.class = class, .fingerprint = marking_fingerprint(class->assignment)};
    parallel_for(class->count, take_one, &marking);
    int waiting = count_with(class, WAITING);
    printf("Submissions: %d. To mark: %d. Unchanged since an earlier run: %d.\n", class->count,
           waiting, count_with(class, MARKED));
    if (waiting == 0)
        return;
    marking.marker = prepare_marker(class->assignment);
    pthread_mutex_init(&marking.lock, NULL);
    marking.progress = kn_progress_start("marking", waiting);
    show_progress(&marking, 0);
    parallel_for(class->count, mark_one, &marking);
    kn_progress_finish(&marking.progress);
}

int count_with(const Class *class, Fate fate) {
    int count = 0;
    for (int i = 0; i < class->count; i++)
        count += class->submissions[i].fate == fate;
    return count;
}

double score_in(const Submission *submission) {
    return number_in(submission->result, "score");
}

Strings exercise_names(const Assignment *assignment) {
    Strings names = {0};
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        for (int i = 0; i < module->n_exercises; i++)
            if (is_set(assignment, module, i))
                push(&names, kn_format("%s: %s", module->id, module->exercises[i].name));
    return names;
}

Answer answer_to(const Submission *submission, int exercise) {
    const json_t *tests = json_object_get(submission->result, "tests");
    const json_t *visible = json_array_get(tests, 2 * (size_t)exercise);
    const json_t *hidden = json_array_get(tests, 2 * (size_t)exercise + 1);
    const json_t *last = has_passed(visible) ? hidden : visible;
    const json_t *extra = json_object_get(last, "extra_data");
    return (Answer){.name = text_in(visible, "name"),
                    .module = text_in(extra, "module"),
                    .verdict = text_in(extra, "verdict"),
                    .text = text_in(last, "output"),
                    .hint = text_in(extra, "hint"),
                    .score = number_in(hidden, "score"),
                    .points = number_in(hidden, "max_score"),
                    .has_passed = has_passed(hidden),
                    .only_hidden_failed = !has_passed(hidden) && last == hidden};
}
