// `make handout`: the tree that students are given.
#include "handout.h"

#include <stdio.h>

#include "../cache.h"
#include "../milestone.h"
#include "../options.h"
#include "../stubs.h"
#include "parcel.h"

// The stubs are made afresh, because the files in modules/ may hold the instructor's own work.
static void pack_module(const char *parcel, const Module *module, bool is_own) {
    pack_contract(parcel, module);
    pack(parcel, find_files(kn_format("book/%s.md", module->id)));
    pack(parcel, find_files(kn_format("book/figures/%02d_*.png", module->number)));
    pack(parcel, find_files(kn_format("book/diagrams/%02d_*.svg", module->number)));
    if (!is_own) {
        pack_reference(parcel, module);
        return;
    }
    pack_tests(parcel, module);
    pack(parcel, find_files(module_file(module, "README.md")));
    write_stubs(module, kn_format("%s/modules", parcel));
}

static const char *module_row(const Assignment *assignment, const Module *module) {
    Strings stretch = {0};
    double points = 0;
    for (int i = 0; i < module->n_exercises; i++) {
        points += points_of(assignment, module, i);
        if (module->exercises[i].stretch && is_set(assignment, module, i))
            push(&stretch, kn_format("`%s`", module->exercises[i].name));
    }
    return kn_format("| [%02d %s](%s) | %s | %g | %s |", module->number, module->name,
                     module_file(module, "README.md"), module->summary, points,
                     stretch.count ? join(stretch, ", ") : "none");
}

static const char *about_earlier(const Assignment *assignment) {
    ModuleSet earlier = needed_modules(assignment) & ~assignment->modules;
    if (!earlier)
        return "This assignment needs no other module.";
    return kn_format(
        assignment->own_stack
            ? "**It stands on your own modules %s.** They are stubs here, so first copy "
              "your `.c` files\nfrom your earlier work into the same places under "
              "`modules/`. They are handed in too, but earn no\nnew points."
            : "It stands on modules %s, whose reference code is in `solutions/`, so "
              "an old bug of yours\ncosts nothing here.",
        numbers_of(earlier));
}

static const char *filled_in(const char *text, const Assignment *assignment) {
    Strings rows = {0};
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        push(&rows, module_row(assignment, module));
    text = replaced(text, "@NAME@", assignment_name(assignment));
    text = replaced(text, "@FIRST@", kn_format("%02d", __builtin_ctz(assignment->modules)));
    text = replaced(text, "@EARLIER@", about_earlier(assignment));
    return replaced(text, "@MODULES@", join(rows, "\n"));
}

static void pack_front(const char *parcel, const Assignment *assignment) {
    Strings paths = split_words("Makefile README.md mk/help.txt .github/workflows/check.yml");
    for (int i = 0; i < paths.count; i++) {
        const char *text = read_text(kn_format(TEMPLATES "%s", file_name(paths.at[i])));
        write_text(kn_format("%s/%s", parcel, paths.at[i]), filled_in(text, assignment));
    }
    write_text(kn_format("%s/" ASSIGNMENT_FILE, parcel), course_file_text(assignment, true));
    pack(parcel, split_words(".clang-format .gitattributes .gitignore docs/loop.md docs/setup.md"));
}

// An instructor may keep these anywhere, even in a folder that goes out.
static void refuse_secrets(const char *parcel, const Assignment *assignment) {
    Strings secrets = {0}, files = files_below(parcel);
    if (assignment->seed_phrase)
        push(&secrets, assignment->course_file);
    for (int number = 0; number < MAX_MODULES; number++)
        push_all(&secrets, assignment->extra_tests[number]);
    for (int s = 0; s < secrets.count; s++)
        for (int i = 0; i < files.count; i++)
            if (same_bytes(secrets.at[s], files.at[i]))
                die("%s is secret, but would go to the students as %s. Keep it somewhere else.",
                    secrets.at[s], files.at[i] + strlen(parcel) + 1);
}

bool handout_command(void) {
    Assignment assignment = read_assignment();
    const char *name = assignment_name(&assignment), *parcel = temporary_path("");
    const char *folder = kn_option("OUT", kn_format("out/handout-%s", name));
    ModuleSet modules = needed_modules(&assignment), own = student_modules(&assignment);
    const char *telling = restating_file(modules, assignment.modules);
    if (telling)
        die("one module of %s needs %s, which holds answers to an earlier one. Split the range "
            "before the module that needs it (docs/grading.md).",
            name, telling);
    require_vacant(folder);
    pack_tools(parcel, modules);
    for (const Module *module = NULL; (module = next_module(modules, module));)
        pack_module(parcel, module, in_set(own, module->number));
    pack_front(parcel, &assignment);
    refuse_secrets(parcel, &assignment);
    deliver_folder(parcel, folder);
    printf("The handout for assignment %s, worth %g points, is in %s\n"
           "  the students' own modules  %s\n  given as reference source  %s\n",
           name, total_points(&assignment), folder, numbers_of(own), numbers_of(modules & ~own));
    return true;
}
