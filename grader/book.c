// The programs behind the book: `make costs`, `make figures` and `make worked`.
#include <stdio.h>
#include <stdlib.h>

#include "build.h"
#include "commands.h"
#include "milestone.h"
#include "options.h"
#include "ranks.h"

// What a student has by then, needed or not: from module 12 on, that includes the fast kernels.
// KERNELS=fast brings them to an earlier module too.
static ModuleSet modules_up_to(const Module *module) {
    ModuleSet earlier = all_modules() & ((1U << module->number) - 1);
    if (strcmp(kn_option("KERNELS", ""), "fast") == 0)
        earlier |= module_named("acceleration")->stack;
    return module->stack | (earlier & ~cuda_modules(earlier));
}

// With MODEL=, the program is the one in the module's own folder, which loads a published model.
static void add_costs_program(Recipe *recipe, const Module *module) {
    if (!kn_option("MODEL", NULL)) {
        push_all(&recipe->files, find_files(kn_format("book/costs/%s*.c*", module->id)));
        push(&recipe->files, "book/costs/costs.c");
        return;
    }
    if (module != module_named("inference"))
        die("MODEL= measures module 18's speculative decoding, so it goes with MODULE=18.");
    recipe->modules |= modules_up_to(module_named("transformer"));
    push_all(&recipe->files, find_files(source_file("book/costs", module, "*.c")));
    add_shared_files(recipe);
}

bool costs_command(void) {
    const Module *module = module_named(kn_option("MODULE", ""));
    Recipe recipe = release_recipe(modules_up_to(module));
    recipe.folders[module->number] = kn_option("SRC", NULL) ? source_option() : NULL;
    recipe.stretch = kn_option_number("STRETCH", !recipe.folders[module->number], 0, 1);
    setenv("KN_STRETCH", recipe.stretch ? "1" : "0", true);
    if (ranks_option() && module != module_named("training"))
        die("RANKS= measures module 09's ring, so it goes with MODULE=09.");
    add_ranks(&recipe);
    add_costs_program(&recipe, module);
    if (module->cuda && !chosen_cuda()->emulated)
        push(&recipe.libraries, "-lcublas"); // the yardstick
    return run_on_ranks(build_or_die(recipe)) == 0;
}

// The pages that have a program in book/`folder`/: all, or the one that MODULE names.
static Strings pages_with(const char *folder) {
    const char *asked = kn_option("MODULE", "all");
    const char *pattern = strcmp(asked, "all") == 0 ? "*" : asked;
    Strings files =
        find_files(kn_format("book/%s.md", find_module(asked) ? find_module(asked)->id : pattern));
    Strings pages = {0};
    for (int i = 0; i < files.count; i++) {
        const char *page = replaced(file_name(files.at[i]), ".md", "");
        if (file_exists(kn_format("book/%s/%s.c", folder, page)))
            push(&pages, page);
    }
    if (pages.count == 0)
        die("book/%s/ has no program for MODULE=%s.", folder, asked);
    return pages;
}

// A page that is no chapter, such as a primer, may use every module that runs on a CPU.
static ModuleSet modules_for(const char *page) {
    const Module *module = find_module(page);
    return module ? modules_up_to(module) : cpu_modules();
}

// Runs each page's program, built from `shared` and the page's own files in book/`folder`/.
static bool run_programs(const char *folder, Recipe shared) {
    Strings pages = pages_with(folder), failed = {0};
    setenv("KN_DEVICE", "emulator", true); // the book must not depend on the machine's GPU
    for (int i = 0; i < pages.count; i++) {
        Recipe recipe = {.release = shared.release,
                         .modules = modules_for(pages.at[i]),
                         .stretch = true,
                         .files = find_files(kn_format("book/%s/%s_*.c*", folder, pages.at[i])),
                         .includes = shared.includes};
        push(&recipe.files, kn_format("book/%s/%s.c", folder, pages.at[i]));
        push_all(&recipe.files, shared.files);
        const char *page = kn_format("book/%s.md", pages.at[i]);
        if (kn_run((KnCommand){.argv = KN_ARGV(build_or_die(recipe), page)}) != 0)
            push(&failed, pages.at[i]);
    }
    if (failed.count > 0)
        printf("In book/%s/, these failed: %s\n", folder, join(failed, ", "));
    return failed.count == 0;
}

bool figures_command(void) {
    Recipe shared = {.release = true};
    push(&shared.includes, "book/costs");
    push(&shared.files, "book/costs/costs.c");
    push(&shared.files, "book/plots/figures.c");
    return run_programs("plots", shared);
}

bool worked_command(void) {
    Recipe shared = {.release = false};
    push(&shared.files, "book/worked/worked.c");
    return run_programs("worked", shared);
}
