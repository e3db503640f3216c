#include "mark.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "../options.h"
#include "../report.h"
#include "apart.h"
#include "trial.h"

enum { LONGEST_FEEDBACK = 8000 };

struct Marker {
    const Assignment *assignment;
    Sandbox sandbox;
    const Kit *kits[MAX_MODULES];
};

const Marker *prepare_marker(const Assignment *assignment) {
    Marker *marker = kn_alloc_zeroed(sizeof *marker);
    marker->assignment = assignment;
    marker->sandbox = checked_sandbox(assignment);
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        marker->kits[module->number] = prepare_kit(assignment, module, marker->sandbox);
    return marker;
}

// A link could lead to the solutions. NULL if the file may be taken.
static const char *flaw_in(const char *folder, const char *name) {
    struct stat file, parent;
    const char *path = kn_format("%s/%s", folder, name);
    if (lstat(path, &file) != 0 || lstat(folder_of(path), &parent) != 0 || !S_ISREG(file.st_mode) ||
        !S_ISDIR(parent.st_mode))
        return "this is a link or a folder, and only a plain file is marked";
    return file.st_size > LARGEST_SOURCE ? "this file is larger than 1 MB" : NULL;
}

static void take_files(const Assignment *assignment, const char *from, const char *to) {
    Strings names = student_files(assignment);
    for (int i = 0; i < names.count; i++) {
        const char *path = kn_format("%s/%s", from, names.at[i]);
        const char *copy = kn_format("%s/%s", to, names.at[i]), *flaw = flaw_in(from, names.at[i]);
        if (!flaw)
            copy_file(path, copy);
        else if (file_exists(path))
            write_text(copy, kn_format("#error %s\n", flaw));
    }
}

// With the paths that the student knows, which are also the same in every run.
static const char *for_student(const char *text, const char *run_folder) {
    text = shortened(replaced(text, kn_format("%s/", run_folder), ""), LONGEST_FEEDBACK);
    return printable(text, strlen(text));
}

static json_t *test_json(const Trial *trial, int exercise, bool is_hidden, const char *run_folder) {
    const Module *module = trial->kit->module;
    const char *name = module->exercises[exercise].name;
    Finding finding = (is_hidden ? trial->hidden : trial->visible)[exercise];
    double points = points_of(trial->kit->assignment, module, exercise);
    double most = is_hidden ? points : 0;
    json_t *extra =
        json_pack("{s:s, s:s, s:s, s:o, s:s, s:s*}", "module", module->id, "exercise", name, "part",
                  is_hidden ? "hidden" : "visible", "points", points_json(points), "verdict",
                  verdict_name(finding.verdict), "hint", finding.hint);
    return json_pack("{s:s, s:s, s:o, s:o, s:s, s:s, s:s, s:o}", "name",
                     kn_format("%s: %s%s", module->id, name, is_hidden ? " (hidden tests)" : ""),
                     "number", kn_format("%d.%d", module->number, exercise + 1), "score",
                     points_json(finding.verdict == PASSED ? most : 0), "max_score",
                     points_json(most), "status", finding.verdict == PASSED ? "passed" : "failed",
                     "output", for_student(finding.text, run_folder), "visibility",
                     is_hidden ? "after_published" : "visible", "extra_data", extra);
}

typedef struct {
    double score, visible_score;
    json_t *tests, *leaderboard;
} Sheet;

static void add_tests(Sheet *sheet, const Trial *trial, const char *run_folder) {
    const Assignment *assignment = trial->kit->assignment;
    const Module *module = trial->kit->module;
    for (int i = 0; i < module->n_exercises; i++) {
        if (!is_set(assignment, module, i))
            continue;
        double points = points_of(assignment, module, i);
        sheet->visible_score += trial->visible[i].verdict == PASSED ? points : 0;
        sheet->score += trial->hidden[i].verdict == PASSED ? points : 0;
        json_array_append_new(sheet->tests, test_json(trial, i, false, run_folder));
        json_array_append_new(sheet->tests, test_json(trial, i, true, run_folder));
    }
}

// The time that this takes is not counted against the hidden tests.
static void add_speed(Sheet *sheet, Trial *trial) {
    double before = trial->sandbox.seconds, seconds = timed_seconds(trial);
    trial->sandbox.seconds = before;
    if (seconds > 0)
        json_array_append_new(sheet->leaderboard,
                              json_pack("{s:s, s:o, s:s}", "name",
                                        kn_format("%s (ms)", trial->kit->module->id), "value",
                                        points_json(round(seconds * 1e6) / 1e3), "order", "asc"));
}

static json_t *result_json(const Assignment *assignment, Sheet sheet, const char *notes) {
    return json_pack("{s:o, s:s, s:{s:o, s:o}, s:o, s:o*}", "score", points_json(sheet.score),
                     "output", notes, "extra_data", "max_score",
                     points_json(total_points(assignment)), "visible_score",
                     points_json(sheet.visible_score), "tests", sheet.tests, "leaderboard",
                     assignment->leaderboard ? sheet.leaderboard : NULL);
}

static const char *notes_on(const Assignment *assignment, const char *folder) {
    Strings names = student_files(assignment), notes = {0};
    for (int i = 0; i < names.count; i++)
        if (!file_exists(kn_format("%s/%s", folder, names.at[i])))
            push(&notes, kn_format("%s was not in the submission.", names.at[i]));
    if (cuda_modules(assignment->modules))
        push(&notes, "The CUDA kernels ran on the emulator.");
    return join(notes, "\n");
}

typedef struct {
    const Marker *marker;
    const char *folder;
} Submission;

// Every run whose words reach the student comes before the first that is told a secret seed.
static json_t *mark_here(const void *context, const char *run_folder) {
    const Submission *submission = context;
    const Assignment *assignment = submission->marker->assignment;
    const char *folder = kn_format("%s/modules", run_folder);
    Sandbox sandbox = submission->marker->sandbox;
    open_sandbox(&sandbox);
    take_files(assignment, submission->folder, folder);
    Sheet sheet = {.tests = json_array(), .leaderboard = json_array()};
    Trial *trials[MAX_MODULES];
    int count = 0;
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        trials[count++] = try_visible(submission->marker->kits[module->number], sandbox, folder);
    for (int i = 0; assignment->leaderboard && i < count; i++)
        add_speed(&sheet, trials[i]);
    for (int i = 0; i < count; i++) {
        try_hidden(trials[i]);
        add_tests(&sheet, trials[i], run_folder);
    }
    return result_json(assignment, sheet, notes_on(assignment, folder));
}

// Other users can see a process's arguments, and so one submission could print another's seeds.
static json_t *mark_apart(const Marker *marker, const char *folder, const char **problem) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    bool takes_turns = marker->sandbox.kind == OTHER_USER;
    if (takes_turns)
        pthread_mutex_lock(&turn);
    json_t *result = work_apart(mark_here, &(Submission){marker, folder}, problem);
    if (takes_turns)
        pthread_mutex_unlock(&turn);
    return result;
}

json_t *mark_submission(const Marker *marker, const char *folder) {
    const char *problem;
    json_t *result = mark_apart(marker, folder, &problem);
    if (result)
        return result;
    result = result_json(marker->assignment, (Sheet){.tests = json_array()},
                         "The marking broke down, so this is no mark. Tell your instructor.");
    json_object_set_new(json_object_get(result, "extra_data"), "error", json_string(problem));
    return result;
}

static uint64_t hash_files(uint64_t hash, Strings paths) {
    for (int i = 0; i < paths.count; i++)
        hash = hash_text(hash_text(hash, paths.at[i]), read_text(paths.at[i]));
    return hash;
}

uint64_t marking_fingerprint(const Assignment *assignment) {
    uint64_t hash = hash_text(0, kn_option("SANDBOX", "bubblewrap"));
    hash = hash_text(hash, course_file_text(assignment, false));
    hash = hash_text(hash_text(hash, kn_option("COMPILER_ID", "")), kn_option("CHECK_FLAGS", ""));
    hash = hash_files(hash_files(hash, files_below("grader")), files_below("runtime"));
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));) {
        Strings extra = assignment->extra_tests[module->number];
        for (int i = 0; i < extra.count; i++)
            hash = hash_files(hash, extra_test_files(extra.at[i]));
        for (const Module *below = NULL; (below = next_module(module->stack, below));) {
            hash = hash_text(hash, read_text(module_file(below, "module.json")));
            hash = hash_files(hash, find_files(module_file(below, "*.h")));
            hash = hash_files(hash, files_below(module_file(below, "tests")));
            hash = hash_files(hash, find_files(source_file(SOLUTIONS, below, "*.c*")));
        }
    }
    return hash;
}
