#include "library.h"

#include "../grade.h"
#include "../milestone.h"
#include "../options.h"
#include "../stubs.h"

static bool has_started_stretch(const Module *module, const char *folder) {
    for (const Function *f = module->functions; f < module->functions + module->n_functions; f++)
        if (f->exercise->stretch && !is_unwritten(module, f, folder))
            return true;
    return false;
}

static bool file_passes(const Grade *grade, const char *source) {
    const Module *module = grade->request.module;
    for (int i = 0; i < module->n_exercises; i++)
        if (strcmp(module->exercises[i].source, source) == 0 &&
            grade->outcomes[i].verdict != PASSED)
            return false;
    return true;
}

// A module is the student's once its core passes, and each stretch file is then judged by itself.
static void borrow_stretch_files(Recipe *recipe, const Module *module, const char *folder) {
    Request request = {.module = module, .folder = folder, .stretch = true};
    const Grade *grade = has_started_stretch(module, folder) ? grade_module(request) : NULL;
    for (int i = 0; i < module->sources.count; i++) {
        const char *source = module->sources.at[i];
        if (is_stretch_file(module, source) && !(grade && file_passes(grade, source)))
            push(&recipe->borrowed, source_file(folder, module, source));
    }
}

// The GPU that counts is the one that nvcc compiles for, which this machine need not have.
static const Cuda *target_cuda(void) {
    static Cuda cuda;
    cuda = *chosen_cuda();
    cuda.capability = cuda.target;
    return &cuda;
}

Library chosen_library(void) {
    const char *folder = kn_option("SRC", NULL) ? source_option() : SOLUTIONS;
    ModuleSet modules = wants_cuda() ? all_modules() : cpu_modules();
    Library library = {release_recipe(modules), own_modules(modules, folder)};
    if (!library.own && strcmp(folder, SOLUTIONS) != 0)
        die("no module in %s passes its tests yet, so nothing was installed. Leave out SRC= for "
            "the reference library.",
            folder);
    library.recipe.stretch = true;
    library.recipe.cuda = wants_cuda() ? target_cuda() : NULL;
    for (const Module *module = NULL; (module = next_module(library.own, module));) {
        library.recipe.folders[module->number] = folder;
        borrow_stretch_files(&library.recipe, module, folder);
    }
    return library;
}

static const char *borrowed_files(Strings paths) {
    Strings names = {0};
    for (int i = 0; i < paths.count; i++)
        push(&names, kn_format("%s/%s", file_name(folder_of(paths.at[i])), file_name(paths.at[i])));
    return join(names, " ");
}

static const char *processors(void) {
    const char *flags = kn_option("NATIVE", "any of this kind");
    return strstr(flags, "=native")
               ? kn_format("those like this machine's (%s); NATIVE= builds for any", flags)
               : flags;
}

Strings describe_library(const Library *library) {
    const Recipe *recipe = &library->recipe;
    Strings lines = {0};
    push(&lines, kn_format("your modules       %s", numbers_of(library->own)));
    push(&lines, kn_format("reference modules  %s", numbers_of(recipe->modules & ~library->own)));
    if (recipe->borrowed.count)
        push(&lines, kn_format("reference stretch  %s", borrowed_files(recipe->borrowed)));
    push(&lines, kn_format("processors         %s", processors()));
    push(&lines, kn_format("CUDA               %s",
                           recipe->cuda ? cuda_name(recipe->cuda) : "none; DEVICE=cuda adds it"));
    return lines;
}
