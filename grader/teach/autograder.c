#include "autograder.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "../cache.h"
#include "../fields.h"
#include "../options.h"
#include "../report.h"
#include "mark.h"
#include "parcel.h"
#include "upload.h"

// Gradescope's default container, and its choices of a timeout. The spare memory is the grader's,
// and the spare time is for running the reference.
enum {
    CONTAINER_MB = 768,
    SPARE_MB = 128,
    SPARE_SECONDS = 60,
    MINUTES_STEP = 10,
    MOST_MINUTES = 40
};

// On half a processor, for a submission that uses all the CPU time that it may.
static int minutes_needed(const Assignment *assignment) {
    int each = assignment->limits.module_seconds + SPARE_SECONDS;
    int seconds = 2 * each * __builtin_popcount(assignment->modules);
    return (seconds + 60 * MINUTES_STEP - 1) / (60 * MINUTES_STEP) * MINUTES_STEP;
}

static void pack_script(const char *parcel, const char *name, const Assignment *assignment) {
    const char *path = kn_format("%s/%s", parcel, name);
    const char *text = read_text(kn_format(TEMPLATES "%s", name));
    write_text(path, replaced(text, "@NAME@", assignment_name(assignment)));
    make_executable(path);
}

static void pack_extra_tests(const char *tree, const Assignment *assignment, const Module *module) {
    Strings tests = assignment->extra_tests[module->number];
    for (int i = 0; i < tests.count; i++) {
        const char *copy = kn_format("%s/%s", tree, extra_test_copy(assignment, module, i));
        Strings files = extra_test_files(tests.at[i]);
        for (int k = 0; k < files.count; k++)
            copy_file(files.at[k], kn_format("%s/%s", folder_of(copy), file_name(files.at[k])));
    }
}

static void pack_course(const char *tree, const Assignment *assignment) {
    ModuleSet modules = needed_modules(assignment);
    pack_tools(tree, modules);
    pack(tree, split_words("Makefile " TEMPLATES "gradescope.sh"));
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        pack_contract(tree, module);
        pack_reference(tree, module);
        if (in_set(assignment->modules, module->number)) {
            pack_tests(tree, module);
            pack_extra_tests(tree, assignment, module);
        }
    }
    write_text(kn_format("%s/course.json", tree), course_file_text(assignment, false));
}

static void print_settings(const Assignment *assignment) {
    int minutes = minutes_needed(assignment), memory = assignment->limits.memory_mb + SPARE_MB;
    printf("In Gradescope, set:\n  autograder points   %g\n  base image          Ubuntu 22.04\n"
           "  timeout             %d minutes\n",
           total_points(assignment), minutes < MOST_MINUTES ? minutes : MOST_MINUTES);
    if (memory > CONTAINER_MB)
        printf("  memory              %d MB or more, because of limits.memory_mb\n", memory);
    if (assignment->leaderboard)
        puts("  leaderboard         enabled");
    if (minutes > MOST_MINUTES)
        puts("A submission that loops everywhere could outlast that, and get no marks. Lower\n"
             "limits.module_seconds, or give the container more than half a processor.");
}

bool autograder_command(void) {
    Assignment assignment = read_assignment();
    const char *name = assignment_name(&assignment), *parcel = temporary_path("");
    const char *zip = kn_option("OUT", kn_format("out/autograder-%s.zip", name));
    pack_script(parcel, "setup.sh", &assignment);
    pack_script(parcel, "run_autograder", &assignment);
    pack_course(kn_format("%s/kindling", parcel), &assignment);
    deliver_zip(parcel, zip);
    if (chmod(zip, 0600) != 0)
        die("%s: %s", zip, strerror(errno));
    printf("The autograder for assignment %s is %s\n"
           "It holds the solutions and the secret seed, so keep it from students.\n",
           name, zip);
    print_settings(&assignment);
    return true;
}

// Gradescope shows a student no total while any test is hidden, so the words give one.
static void add_notes(json_t *result, Strings notes) {
    const json_t *extra = json_object_get(result, "extra_data");
    Strings lines = {0};
    if (!json_object_get(extra, "error"))
        push(&lines,
             kn_format("The visible tests give %g of %g points. An exercise keeps its points "
                       "if it passes the hidden tests too.",
                       number_in(extra, "visible_score"), number_in(extra, "max_score")));
    push_all(&lines, notes);
    push(&lines, text_in(result, "output"));
    json_object_set_new(result, "output", json_string(trimmed(join(lines, "\n"))));
}

static json_t *refusal(Strings problems) {
    const char *text = kn_format("This upload could not be marked:\n%s"
                                 "Run `make submit`, and upload the zip that it makes.",
                                 indented(join(problems, "\n"), 2));
    return json_pack("{s:i, s:s}", "score", 0, "output", text);
}

bool gradescope_command(void) {
    Assignment assignment = read_assignment();
    const char *folder = temporary_path("");
    Upload upload = take_upload(&assignment, source_option(), folder);
    json_t *result = upload.problems.count ? refusal(upload.problems)
                                           : mark_submission(prepare_marker(&assignment), folder);
    if (upload.problems.count == 0)
        add_notes(result, upload.notes);
    json_object_set_new(result, "output_format", json_string("text")); // or it is read as HTML
    write_results(result);
    return true;
}
