#include "build.h"

#include <stdio.h>
#include <utime.h>

#include "cache.h"
#include "kernel_table.h"
#include "options.h"
#include "parallel.h"
#include "stubs.h"
#include "wrappers.h"

enum { MAX_UNITS = 600 };

typedef struct {
    Unit unit;
    const Module *module; // that it is part of, or NULL
    const char *source;   // the module's file that it is, or NULL
} Part;

typedef struct {
    Recipe recipe;
    Part parts[MAX_UNITS];
    int n_parts;
    const char *sealed[MAX_MODULES], *seal_errors[MAX_MODULES];
} Plan;

Recipe release_recipe(ModuleSet modules) {
    bool plain = option_is("KERNELS", "plain", "fast");
    return (Recipe){.release = true, .modules = modules, .plain = plain ? modules : 0};
}

Strings includes_for(ModuleSet modules) {
    Strings folders = {0};
    push(&folders, "runtime");
    for (const Module *module = NULL; (module = next_module(modules, module));)
        push(&folders, kn_format("modules/%s", module->id));
    return folders;
}

// The runtime calls no module, but it reads the structs of tensors and of the graph.
static Strings runtime_includes(void) {
    return split_words("runtime modules/01_tensor modules/02_kernels modules/03_autograd");
}

static Strings command_for(const Recipe *recipe) {
    return compiler_command(kn_option(recipe->release ? "RELEASE_FLAGS" : "CHECK_FLAGS", ""));
}

static Part *add_part(Plan *plan, const char *path, const char *code, Strings includes) {
    if (plan->n_parts == MAX_UNITS)
        die("a program may have %d files", MAX_UNITS);
    Part *part = &plan->parts[plan->n_parts++];
    part->unit = (Unit){path, code, command_for(&plan->recipe), includes, NULL, NULL, C};
    return part;
}

static bool is_stretch_file(const Module *module, const char *source) {
    for (int i = 0; i < module->n_exercises; i++)
        if (!module->exercises[i].stretch && strcmp(module->exercises[i].source, source) == 0)
            return false;
    return true;
}

// Its inline PTX would mean nothing to the emulator.
static bool is_for_gpu_only(const Module *module, const char *source) {
    for (int i = 0; i < module->n_exercises; i++)
        if (!module->exercises[i].gpu && strcmp(module->exercises[i].source, source) == 0)
            return false;
    return true;
}

static void add_module(Plan *plan, const Module *module) {
    const char *folder = plan->recipe.folders[module->number];
    Strings includes = includes_for(module->stack);
    int first = plan->n_parts;
    for (int i = 0; i < module->sources.count; i++) {
        const char *source = module->sources.at[i];
        const char *path = source_file(folder ? folder : SOLUTIONS, module, source);
        if (plan->recipe.overlay && !file_exists(path))
            path = source_file(SOLUTIONS, module, source);
        if (!file_exists(path) || (!plan->recipe.stretch && is_stretch_file(module, source)))
            continue;
        if (module->cuda && plan->recipe.cuda->emulated && is_for_gpu_only(module, source))
            continue;
        Part *part = add_part(plan, path, read_text(path), includes);
        push_all(&part->unit.command, split_words(kn_option("STUDENT_WARNINGS", "")));
        part->module = module;
        part->source = source;
    }
    add_part(plan, "stubs.c", fallback_source(module), includes)->module = module;
    for (int i = first; i < plan->n_parts; i++)
        push_all(&plan->parts[i].unit.command, renaming_flags(module, plan->recipe.wrapped));
}

static void add_files(Plan *plan, Strings paths, Strings includes) {
    for (int i = 0; i < paths.count; i++)
        add_part(plan, paths.at[i], read_text(paths.at[i]), beside(paths.at[i], includes));
}

static void compile_part(void *context, int number) {
    Plan *plan = context;
    Unit *unit = &plan->parts[number].unit;
    if (plan->recipe.cuda)
        adapt_unit(plan->recipe.cuda, unit);
    compile(unit);
}

// Merges objects into one whose only global symbols are those in the file `exports`. So a helper
// that should have been static can clash with nothing, and a module can replace nothing else.
static const char *merge(Strings objects, const char *exports, const char *merged, bool from_nvcc) {
    Strings link = compiler_command("-r -nostdlib");
    if (from_nvcc) // C++ shares inline functions among files, which a local symbol cannot be
        push(&link, "-Wl,--force-group-allocation");
    push_all(&link, objects);
    push(&link, kn_format("-o%s", merged));
#ifdef __APPLE__
    push(&link, kn_format("-Wl,-exported_symbols_list,%s", exports));
    return run_tool(link);
#else
    const char *errors = run_tool(link);
    const char *hide = kn_format("%s --keep-global-symbols=%s %s", kn_option("OBJCOPY", "objcopy"),
                                 exports, merged);
    return errors ? errors : run_tool(split_words(hide));
#endif
}

static const char *exports_of(const Module *module, Strings wrapped) {
    Strings names = {0};
    for (int i = 0; i < module->n_functions; i++)
#ifdef __APPLE__
        push(&names, kn_format("_%s\n", defined_name(&module->functions[i], wrapped)));
#else
        push(&names, kn_format("%s\n", defined_name(&module->functions[i], wrapped)));
#endif
    return join(names, "");
}

static void seal_module(void *context, int number) {
    Plan *plan = context;
    Strings objects = {0};
    for (const Part *part = plan->parts; part < plan->parts + plan->n_parts; part++)
        if (part->module && part->module->number == number && part->unit.object)
            push(&objects, part->unit.object);
    if (objects.count == 0)
        return;
    // A student's module is different at every edit, and would only fill the cache.
    plan->sealed[number] = plan->recipe.folders[number]
                               ? temporary_path(".o")
                               : cache_path(hash_text(0, join(objects, " ")), ".o");
    if (utime(plan->sealed[number], NULL) == 0)
        return;
    const char *exports =
        temporary_file(".txt", exports_of(module_numbered(number), plan->recipe.wrapped));
    const char *merged = temporary_path(".o");
    plan->seal_errors[number] = merge(
        objects, exports, merged, module_numbered(number)->cuda && !plan->recipe.cuda->emulated);
    if (!plan->seal_errors[number])
        publish(merged, plan->sealed[number]);
}

static void diagnose(const Plan *plan, Program *program) {
    program->diagnoses = kn_alloc((size_t)plan->n_parts * sizeof *program->diagnoses);
    for (const Part *part = plan->parts; part < plan->parts + plan->n_parts; part++) {
        const Unit *unit = &part->unit;
        if (part->source && plan->recipe.folders[part->module->number])
            program->diagnoses[program->n_diagnoses++] =
                (Diagnosis){part->module, part->source, unit->object != NULL, unit->messages};
        else if (!unit->object)
            die("%s, a file of the course, does not compile:\n%s", unit->path, unit->messages);
    }
}

static const char *link_program(const Plan *plan, const char *path) {
    Strings link = command_for(&plan->recipe);
    for (const Part *part = plan->parts; part < plan->parts + plan->n_parts; part++)
        if (!part->module)
            push(&link, part->unit.object);
    for (int number = 0; number < MAX_MODULES; number++) {
        if (plan->seal_errors[number])
            return plan->seal_errors[number];
        if (plan->sealed[number])
            push(&link, plan->sealed[number]);
    }
    push_all(&link, split_words(plan->recipe.with_tests ? kn_option("CHECK_LIBRARY", "") : ""));
    push_all(&link, split_words(kn_option("LIBRARIES", "")));
    push(&link, "-rdynamic"); // so that runtime/anomaly.c can name the functions on the stack
    if (plan->recipe.cuda)
        push_all(&link, cuda_libraries(plan->recipe.cuda));
    push(&link, kn_format("-o%s", path));
    return run_tool(link);
}

Program build(Recipe recipe) {
    Plan *plan = kn_alloc_zeroed(sizeof *plan);
    if (!cuda_modules(recipe.modules))
        recipe.cuda = NULL;
    else if (!recipe.cuda)
        recipe.cuda = chosen_cuda();
    plan->recipe = recipe;
    Strings includes = includes_for(recipe.modules);
    add_part(plan, "kernel_table.c", kernel_table_source(&recipe), includes);
    for (const Module *module = NULL; (module = next_module(recipe.modules, module));)
        add_module(plan, module);
    add_files(plan, find_files("runtime/*.c"), runtime_includes());
    add_files(plan, find_files("runtime/formats/*.c"), includes);
    if (recipe.release)
        add_files(plan, find_files("runtime/display/*.c"), includes);
    if (recipe.cuda)
        add_files(plan, cuda_runtime_files(recipe.cuda), includes);
    push_all(&recipe.includes, includes);
    int first = plan->n_parts;
    add_files(plan, recipe.files, recipe.includes);
    for (int i = first; recipe.release && recipe.with_tests && i < plan->n_parts; i++)
        push(&plan->parts[i].unit.command, "-O0");
    if (recipe.wrappers)
        add_part(plan, "wrappers.c", recipe.wrappers, recipe.includes);
    parallel_for(plan->n_parts, compile_part, plan);

    Program program = {.path = temporary_path(""), .cuda = recipe.cuda};
    diagnose(plan, &program);
    parallel_for(MAX_MODULES, seal_module, plan);
    program.link_messages = link_program(plan, program.path);
    if (program.link_messages)
        program.path = NULL;
    return program;
}

const char *build_or_die(Recipe recipe) {
    Program program = build(recipe);
    for (int i = 0; i < program.n_diagnoses; i++)
        if (!program.diagnoses[i].compiled)
            die("this does not compile:\n%s", program.diagnoses[i].messages);
    if (!program.path)
        die("the program does not link:\n%s", program.link_messages);
    if (program.cuda) {
        printf("The CUDA kernels run on %s.\n", cuda_name(program.cuda));
        fflush(stdout);
    }
    return program.path;
}
