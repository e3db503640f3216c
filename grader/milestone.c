// `make milestone`: builds milestones/NAME/ on the student's framework and runs it. The program's
// exit status is its gate.
#include "milestone.h"

#include <stdio.h>
#include <stdlib.h>

#include "cache.h"
#include "commands.h"
#include "display/terminal.h"
#include "loop/inspect.h"
#include "options.h"
#include "process.h"
#include "ranks.h"
#include "standing.h"

typedef struct {
    const char *name, *summary;
    const char *entry; // the student's own source file, or NULL
    int any_device;    // it follows DEVICE=
    int ranks;         // it follows RANKS=
    ModuleSet needs;   // the modules that must be the student's for it to be earned
    ModuleSet links;   // those, and the ones that it may borrow
} Milestone;

static Milestone read_milestone(const char *path) {
    Milestone milestone = {.name = file_name(folder_of(path))};
    json_t *needs;
    json_error_t error;
    if (json_unpack_ex(read_json(path), &error, JSON_STRICT, "{s:s, s:o, s?s, s?b, s?b}", "summary",
                       &milestone.summary, "needs", &needs, "entry", &milestone.entry, "any_device",
                       &milestone.any_device, "ranks", &milestone.ranks))
        die("%s: %s", path, error.text);
    milestone.needs = stack_of(needs);
    return milestone;
}

static int last_module(ModuleSet modules) {
    return 31 - __builtin_clz(modules);
}

static int compare_milestones(const void *left, const void *right) {
    const Milestone *a = left, *b = right;
    int by_module = last_module(a->needs) - last_module(b->needs);
    return by_module ? by_module : strcmp(a->name, b->name);
}

// In the order of the course, and ending with one that has no name.
static const Milestone *all_milestones(void) {
    Strings paths = find_files("milestones/*/milestone.json");
    Milestone *milestones = kn_alloc_zeroed((paths.count + 1) * sizeof *milestones);
    ModuleSet shared = stack_of(read_json("milestones/shared/needs.json"));
    for (int i = 0; i < paths.count; i++) {
        milestones[i] = read_milestone(paths.at[i]);
        milestones[i].links = milestones[i].needs | shared;
    }
    qsort(milestones, (size_t)paths.count, sizeof *milestones, compare_milestones);
    return milestones;
}

static Milestone milestone_named(const char *name) {
    Strings choices = {0};
    for (const Milestone *milestone = all_milestones(); milestone->name; milestone++) {
        if (strcmp(milestone->name, name) == 0)
            return *milestone;
        push(&choices, kn_format("%-15s %s", milestone->name, milestone->summary));
    }
    die("there is no milestone \"%s\". The choices for NAME= are:\n  %s", name,
        join(choices, "\n  "));
}

ModuleSet own_modules(ModuleSet among, const char *folder) {
    ModuleSet own = 0;
    for (const Module *module = NULL; (module = next_module(among, module));)
        if (strcmp(folder, SOLUTIONS) != 0 && !standing_of(module, folder).next)
            own |= 1U << module->number;
    return own;
}

const char *numbers_of(ModuleSet modules) {
    Strings numbers = {0};
    for (const Module *module = NULL; (module = next_module(modules, module));)
        push(&numbers, kn_format("%02d", module->number));
    return numbers.count ? join(numbers, " ") : "none";
}

static const char *badge_path(const Milestone *milestone, const char *folder) {
    return kn_format(".kindling/earned/%s-%016llx", milestone->name,
                     (unsigned long long)hash_text(0, folder));
}

static const char *state_of(const Milestone *milestone, ModuleSet own, const char *folder) {
    if (file_exists(badge_path(milestone, folder)))
        return kn_format("%searned  ", kn_style(KN_GREEN));
    if ((milestone->needs & ~own) == 0)
        return kn_format("%sready   ", kn_style(KN_CYAN));
    return kn_format("%safter %02d", kn_style(KN_DIM), last_module(milestone->needs));
}

void print_milestones(const char *folder) {
    ModuleSet own = own_modules(all_modules(), folder);
    puts("\nMilestones (make milestone NAME=...)");
    for (const Milestone *milestone = all_milestones(); milestone->name; milestone++)
        printf("  %-15s %s%s  %s\n", milestone->name, state_of(milestone, own, folder),
               kn_style(KN_PLAIN), milestone->summary);
}

// The entry starts as the milestone's baseline.c, with its function renamed, and is never replaced.
static void start_entry(const Milestone *milestone, const char *path) {
    const char *code = read_text(kn_format("milestones/%s/baseline.c", milestone->name));
    const char *name = strstr(code, "train_baseline");
    write_text(path, kn_format("%strain_entry%s", prefix_of(code, (size_t)(name - code)),
                               name + strlen("train_baseline")));
    printf("Made %s, a copy of the baseline, for you to change.\n\n", path);
}

// It is compiled by itself first, so that the compiler's messages are shown as the student's.
static void add_entry(const Milestone *milestone, Recipe *recipe) {
    const char *path = kn_option("ENTRY", milestone->entry);
    if (!file_exists(path))
        start_entry(milestone, path);
    push(&recipe->files, path);
    push(&recipe->includes, kn_format("milestones/%s", milestone->name));
    push_all(&recipe->includes, includes_for(recipe->modules));
    Unit unit = {path, read_text(path), compiler_command(kn_option("RELEASE_FLAGS", "")),
                 .includes = beside(path, recipe->includes)};
    push_all(&unit.command, split_words(kn_option("STUDENT_WARNINGS", "")));
    compile(&unit);
    if (!unit.object)
        die("%s does not compile:\n%s", path, unit.messages);
    fputs(unit.messages, stdout);
    setenv("KN_ENTRY", path, true);
}

void add_shared_files(Recipe *recipe) {
    push_all(&recipe->files, find_files("milestones/shared/*.c"));
    push(&recipe->includes, "milestones/shared");
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));) {
        push_all(&recipe->files, find_files(source_file("milestones/shared", module, "*.c")));
        push(&recipe->includes, source_file("milestones/shared", module, ""));
    }
}

// All but the milestone's own files.
static Recipe shared_recipe(const Milestone *milestone, ModuleSet own, const char *folder) {
    Recipe recipe = release_recipe(milestone->links);
    // A student's stretch exercises have not been graded, so they count only on request.
    recipe.stretch = kn_option_number("STRETCH", strcmp(folder, SOLUTIONS) == 0, 0, 1);
    setenv("KN_STRETCH", recipe.stretch ? "1" : "0", true);
    for (int number = 0; number < MAX_MODULES; number++)
        recipe.folders[number] = in_set(own, number) ? folder : NULL;
    add_shared_files(&recipe);
    return recipe;
}

static const char *build_milestone(const Milestone *milestone, ModuleSet own, const char *folder) {
    Recipe recipe = shared_recipe(milestone, own, folder);
    add_ranks(&recipe);
    push_all(&recipe.files, find_files(kn_format("milestones/%s/*.c", milestone->name)));
    if (milestone->entry)
        add_entry(milestone, &recipe);
    if (option_is("GRAPH", "1", "0"))
        add_graph_picture(&recipe,
                          kn_format("%s/%s/graph", kn_option("OUT", "out"), milestone->name));
    return build_or_die(recipe);
}

static void add_cuda(Milestone *milestone) {
    if (!milestone->any_device && !cuda_modules(milestone->needs))
        die("%s runs on the CPU alone. DEVICE= is for gpt2, chat and shakespeare_gpu.",
            milestone->name);
    milestone->links |= next_module(cuda_modules(all_modules()), NULL)->stack;
}

static Milestone chosen_milestone(const char *name) {
    Milestone milestone = milestone_named(name);
    if (ranks_option() && !milestone.ranks)
        die("%s runs as one process. RANKS= is for shakespeare, digits, fashion_mlp, fashion_cnn "
            "and table.",
            milestone.name);
    if (wants_cuda())
        add_cuda(&milestone);
    return milestone;
}

ModuleSet own_modules_in(const char *name, const char *folder) {
    return own_modules(chosen_milestone(name).links, folder);
}

static void print_owners(ModuleSet links, ModuleSet own) {
    printf("  your modules       %s\n  reference modules  %s\n\n", numbers_of(own),
           numbers_of(links & ~own));
}

Recipe recipe_like(const char *name, const char *folder) {
    Milestone milestone = milestone_named(name);
    ModuleSet own = own_modules(milestone.links, folder);
    print_owners(milestone.links, own);
    return shared_recipe(&milestone, own, folder);
}

bool try_milestone(const char *name, ModuleSet own, const char *folder, const char *output) {
    unsetenv("KN_RANKS"); // one process is enough to tell which module is at fault
    Milestone milestone = chosen_milestone(name);
    setenv("KN_OUT", temporary_path(""), true);
    const char *program = build_milestone(&milestone, own, folder);
    return kn_run((KnCommand){.argv = KN_ARGV(program), .output = output}) == 0;
}

bool milestone_command(void) {
    Milestone milestone = chosen_milestone(kn_option("NAME", ""));
    const char *folder = source_option();
    kn_option_seed(); // refused now, rather than after the build
    option_is("NAN", "1", "0");
    ModuleSet own = own_modules(milestone.links, folder);
    printf("%s%s%s: %s\n", kn_style(KN_BOLD), milestone.name, kn_style(KN_PLAIN),
           milestone.summary);
    print_owners(milestone.links, own);
    // So that a run never carries on from a checkpoint that another framework trained.
    setenv("KN_FRAMEWORK", kn_format("%s %s", own ? folder : SOLUTIONS, numbers_of(own)), true);
    const char *program = build_milestone(&milestone, own, folder);
    int status = run_on_ranks(program);
    if (status > KN_SIGNALLED)
        printf("\nThe milestone was ended by a signal: %s\n", strsignal(status - KN_SIGNALLED));
    if (status != 0 && own)
        printf("To find the module at fault, run this again as make blame NAME=%s.\n"
               "If a loss is nan, NAN=1 names the op that made it.\n",
               milestone.name);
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
