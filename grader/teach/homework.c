// The student's side of a handout: taking up its assignment, and `make submit`.
#include <stdio.h>

#include "../cache.h"
#include "../loop/backup.h"
#include "../options.h"
#include "course_file.h"
#include "handout.h"
#include "parcel.h"

static Assignment assignment;

const Assignment *handed_out(void) {
    return assignment.modules ? &assignment : NULL;
}

static ModuleSet modules_listed(void) {
    json_t *listed = json_object_get(read_json(ASSIGNMENT_FILE), "modules");
    ModuleSet modules = 0;
    for (void *at = json_object_iter(listed); at; at = json_object_iter_next(listed, at))
        modules |= 1U << module_named(json_object_iter_key(at))->number;
    if (!modules)
        die(ASSIGNMENT_FILE " names no module. Copy it again from the handout.");
    return modules;
}

void take_up_handout(void) {
    if (!kn_option("HANDOUT", NULL)) // which only a handout's Makefile sets
        return;
    assignment = default_assignment(modules_listed());
    apply_course_file(&assignment, ASSIGNMENT_FILE);
    homework = (Homework){assignment.modules, student_modules(&assignment),
                          .case_seconds = assignment.limits.case_seconds};
    for (const Module *module = NULL; (module = next_module(assignment.modules, module));) {
        for (int i = 0; i < module->n_exercises; i++) {
            if (!is_set(&assignment, module, i))
                continue;
            homework.stretch |= (ModuleSet)module->exercises[i].stretch << module->number;
            set_exercise(module, i, points_of(&assignment, module, i));
        }
    }
}

// The full course cannot know which stretch exercises count, so it adds all that have been started.
static Strings files_to_submit(const Assignment *set, Strings started) {
    Strings files = student_files(set);
    for (int i = 0; !handed_out() && !set->course_file && i < started.count; i++)
        if (!has_item(files, started.at[i]))
            push(&files, started.at[i]);
    return files;
}

bool submit_command(void) {
    Assignment set = handed_out() ? assignment : read_assignment();
    set.own_stack |= !handed_out() && option_is("STACK", "mine", "reference");
    const char *folder = source_option(), *parcel = temporary_path("");
    const char *zip = kn_option("OUT", kn_format("out/submission-%s.zip", assignment_name(&set)));
    Strings started = files_with_work(folder, student_modules(&set));
    Strings files = files_to_submit(&set, started), lines = {0};
    if (started.count == 0)
        die("%s has only stubs for assignment %s, so nothing was packed", folder,
            assignment_name(&set));
    for (int i = 0; i < files.count; i++) {
        const char *path = kn_format("%s/%s", folder, files.at[i]);
        if (file_exists(path))
            copy_file(path, kn_format("%s/%s", parcel, files.at[i]));
        push(&lines, kn_format("  %s%s", files.at[i],
                               !file_exists(path)               ? "   missing, so left out"
                               : has_item(started, files.at[i]) ? ""
                                                                : "   still only stubs"));
    }
    deliver_zip(parcel, zip);
    printf("%s\nUpload %s. It has not been sent anywhere.\n", join(lines, "\n"), zip);
    return true;
}
