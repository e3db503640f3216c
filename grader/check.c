// `make check`, bare `make` and `make stubs`.
#include <stdio.h>

#include "commands.h"
#include "loop/inspect.h"
#include "loop/loop.h"
#include "options.h"
#include "report.h"
#include "request.h"
#include "standing.h"
#include "stubs.h"

static void print_what_follows(const Module *module) {
    const Module *next = next_module(open_modules(), module);
    if (kn_option("ONLY", NULL))
        printf("\n  For the whole module: make check MODULE=%02d\n", module->number);
    else if (next)
        printf("\n  Next: %s\n", module_file(next, "README.md"));
    else if (homework.assigned)
        puts("\n  To hand it in: make submit");
}

// A convenience, so a folder that cannot be written is no error.
static void serve_editors(void) {
    if (!kn_option("SRC", NULL))
        write_compile_commands("modules", &(KnError){""});
}

bool check_command(void) {
    serve_editors();
    Request request = request_from_options();
    ModuleSet modules = chosen_modules(request.folder);
    Grade *grades[MAX_MODULES] = {NULL}, *failed = NULL;
    int count = 0;
    while ((request.module = next_module(modules, request.module))) {
        request.only = find_exercise(request.module, kn_option("ONLY", ""));
        Grade *grade = grade_and_remember(request);
        grades[count++] = grade;
        puts(score_line(request.module, score_of(grade)));
        if (!failed && next_exercise(grade) >= 0)
            failed = grade;
    }
    if (failed) {
        printf(count == 1 ? "\n" : "\nIn %s:\n", failed->request.module->id);
        print_exercises(failed);
        print_failure(failed, next_exercise(failed));
        print_first_nan(failed, next_exercise(failed));
        print_next_commands(failed, next_exercise(failed));
    } else if (count == 1) {
        putchar('\n');
        print_exercises(grades[0]);
        print_what_follows(next_module(modules, NULL));
    }
    if (failed || count == 1)
        draw_test_graph(failed ? failed : grades[0], failed ? next_exercise(failed) : -1);
    putchar('\n');
    write_results(results_json(grades, count));
    return !failed && score_of(grades[0]).exercises > 0; // ONLY may name one that was not run
}

bool progress_command(void) {
    serve_editors();
    const char *folder = source_option();
    ModuleSet listed = open_modules() | homework.own;
    for (const Module *module = NULL; (module = next_module(listed, module));) {
        Score score = standing_of(module, folder).score;
        printf("%s\n", score_line(module, score));
    }
    if (!homework.assigned)
        print_milestones(folder);
    const Module *current = current_module(folder);
    if (!current) {
        puts(homework.assigned ? "\nThe assignment passes. To hand it in: make submit"
                               : "\nEvery module passes.");
        return true;
    }
    const Exercise *next = standing_of(current, folder).next;
    printf("\nNext: the exercise %s, in module %02d (%s)\n", next->name, current->number,
           current->summary);
    printf("  read   %s\n  edit   %s\n  grade  make check MODULE=%02d, or at every save with make "
           "watch\n",
           module_file(current, "README.md"), source_file(folder, current, next->source),
           current->number);
    return true;
}

bool stubs_command(void) {
    ModuleSet modules = modules_named(kn_option("MODULE", "all"));
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        Strings written = write_stubs(module, kn_option("SRC", "modules"));
        for (int i = 0; i < written.count; i++)
            printf("added stubs to %s\n", written.at[i]);
    }
    return true;
}
