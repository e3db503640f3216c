// `make milestone`: builds milestones/NAME/ on the student's framework and runs it. The program's
// exit status is its gate.
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "display/terminal.h"
#include "options.h"
#include "process.h"
#include "standing.h"

typedef struct {
    const char *name, *summary;
    ModuleSet needs; // the modules that must be the student's for it to be earned
} Milestone;

enum { MAX_MILESTONES = 32 };

static int read_milestones(Milestone *milestones) {
    const char *path = "milestones/milestones.json";
    json_t *list = read_json(path), *needs;
    int count = 0;
    for (; count < (int)json_array_size(list) && count < MAX_MILESTONES; count++) {
        Milestone *milestone = &milestones[count];
        json_error_t error;
        if (json_unpack_ex(json_array_get(list, (size_t)count), &error, JSON_STRICT,
                           "{s:s, s:s, s:o}", "name", &milestone->name, "summary",
                           &milestone->summary, "needs", &needs))
            die("%s: milestone %d: %s", path, count + 1, error.text);
        milestone->needs = stack_of(needs);
    }
    return count;
}

static Milestone milestone_named(const char *name) {
    Milestone milestones[MAX_MILESTONES];
    Strings choices = {0};
    for (int i = 0, count = read_milestones(milestones); i < count; i++) {
        if (strcmp(milestones[i].name, name) == 0)
            return milestones[i];
        push(&choices, kn_format("%-12s %s", milestones[i].name, milestones[i].summary));
    }
    die("there is no milestone \"%s\". The choices for NAME= are:\n  %s", name,
        join(choices, "\n  "));
}

// The modules that pass on the student's own code.
static ModuleSet own_modules(ModuleSet among, const char *folder) {
    ModuleSet own = 0;
    for (const Module *module = NULL; (module = next_module(among, module));)
        if (strcmp(folder, SOLUTIONS) != 0 && !standing_of(module, folder).next)
            own |= 1U << module->number;
    return own;
}

static const char *numbers_of(ModuleSet modules) {
    Strings numbers = {0};
    for (const Module *module = NULL; (module = next_module(modules, module));)
        push(&numbers, kn_format("%02d", module->number));
    return numbers.count ? join(numbers, " ") : "none";
}

static const char *badge_path(const Milestone *milestone, const char *folder) {
    return kn_format(".kindling/earned/%s-%016llx", milestone->name,
                     (unsigned long long)hash_text(0, folder));
}

void print_milestones(const char *folder) {
    Milestone milestones[MAX_MILESTONES];
    ModuleSet own = own_modules(all_modules(), folder);
    puts("\nMilestones (make milestone NAME=...)");
    for (int i = 0, count = read_milestones(milestones); i < count; i++) {
        const Milestone *milestone = &milestones[i];
        bool earned = file_exists(badge_path(milestone, folder));
        const char *state = earned ? "earned"
                            : milestone->needs & ~own
                                ? kn_format("after %02d", 31 - __builtin_clz(milestone->needs))
                                : "ready";
        printf("  %-12s %s%-9s%s %s\n", milestone->name, kn_style(earned ? KN_GREEN : KN_DIM),
               state, kn_style(KN_PLAIN), milestone->summary);
    }
}

static const char *build_milestone(const Milestone *milestone, ModuleSet own, const char *folder) {
    Recipe recipe = {.release = true, .modules = all_modules()};
    for (int number = 0; number < MAX_MODULES; number++)
        recipe.folders[number] = in_set(own, number) ? folder : NULL;
    push_all(&recipe.files, find_files(kn_format("milestones/%s/*.c", milestone->name)));
    push_all(&recipe.files, find_files("milestones/shared/*.c"));
    push(&recipe.includes, "milestones/shared");
    return build_or_die(recipe);
}

bool milestone_command(void) {
    Milestone milestone = milestone_named(kn_option("NAME", ""));
    const char *folder = source_option();
    kn_option_seed(); // refused now, rather than after the build
    ModuleSet own = own_modules(all_modules(), folder);
    printf("%s%s%s: %s\n  your modules       %s\n  reference modules  %s\n\n", kn_style(KN_BOLD),
           milestone.name, kn_style(KN_PLAIN), milestone.summary, numbers_of(own),
           numbers_of(all_modules() & ~own));
    // So that a run never carries on from a checkpoint that another framework trained.
    setenv("KN_FRAMEWORK", kn_format("%s %s", own ? folder : SOLUTIONS, numbers_of(own)), true);
    int status = kn_run((KnCommand){.argv = KN_ARGV(build_milestone(&milestone, own, folder))});
    if (status > KN_SIGNALLED)
        printf("\nThe milestone was ended by a signal: %s\n", strsignal(status - KN_SIGNALLED));
    if (status != 0)
        return false;
    if (milestone.needs & ~own) {
        printf("To earn this milestone, run it on your own modules %s.\n",
               numbers_of(milestone.needs & ~own));
        return true;
    }
    write_text(badge_path(&milestone, folder), "");
    printf("%sEarned%s, on your own framework.\n", kn_style(KN_GREEN), kn_style(KN_PLAIN));
    return true;
}
