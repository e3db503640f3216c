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

// A line of a list of exports.
#ifdef __APPLE__
#define SYMBOL(name) "_" name "\n"
#else
#define SYMBOL(name) name "\n"
#endif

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
    if (recipe->foreign_compiler)
        return split_words(recipe->foreign_compiler);
    return compiler_command(kn_option(recipe->release ? "RELEASE_FLAGS" : "CHECK_FLAGS", ""));
}

static Part *add_part(Plan *plan, const char *path, const char *code, Strings includes) {
    if (plan->n_parts == MAX_UNITS)
        die("a program may have %d files", MAX_UNITS);
    Part *part = &plan->parts[plan->n_parts++];
    part->unit = (Unit){path, code, command_for(&plan->recipe), includes, NULL, NULL, C, NULL};
    return part;
}

bool is_stretch_file(const Module *module, const char *source) {
    for (int i = 0; i < module->n_exercises; i++)
        if (!module->exercises[i].stretch && strcmp(module->exercises[i].source, source) == 0)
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
        if ((plan->recipe.overlay && !file_exists(path)) || has_item(plan->recipe.borrowed, path))
            path = source_file(SOLUTIONS, module, source);
        if (!file_exists(path) || (!plan->recipe.stretch && is_stretch_file(module, source)))
            continue;
        if (module->cuda && plan->recipe.cuda->emulated && is_for_gpu_only(module, source))
            continue;
        if (has_item(plan->recipe.without, source))
            continue;
        Part *part = add_part(plan, path, read_text(path), includes);
        push_all(&part->unit.command, split_words(kn_option("STUDENT_WARNINGS", "")));
        part->module = module;
        part->source = source;
        part->unit.jail = folder ? plan->recipe.jail : NULL;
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
static const char *merge(Jail *jail, Strings objects, const char *flags, const char *exports,
                         const char *merged) {
    Strings link = compiler_command(kn_format("-r -nostdlib %s", flags));
    push_all(&link, objects);
    push(&link, kn_format("-o%s", merged));
#ifdef __APPLE__
    push(&link, kn_format("-Wl,-exported_symbols_list,%s", exports));
    return run_tool_in(jail, link, objects, merged);
#else
    const char *errors = run_tool_in(jail, link, objects, merged);
    Strings hide = split_words(kn_format("%s --wildcard --keep-global-symbols=%s %s",
                                         kn_option("OBJCOPY", "objcopy"), exports, merged));
    Strings reads = split_words(kn_format("%s %s", exports, merged));
    return errors ? errors : run_tool_in(jail, hide, reads, merged);
#endif
}

static const char *exports_of(const Module *module, Strings wrapped) {
    Strings names = {0};
    for (int i = 0; i < module->n_functions; i++)
        push(&names, kn_format(SYMBOL("%s"), defined_name(&module->functions[i], wrapped)));
    return join(names, "");
}

// C++ shares inline functions among files, which a local symbol cannot be.
static const char *merging_flags(const Cuda *cuda) {
    return cuda && !cuda->emulated ? "-Wl,--force-group-allocation" : "";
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
    const Cuda *cuda = module_numbered(number)->cuda ? plan->recipe.cuda : NULL;
    plan->seal_errors[number] = merge(plan->recipe.folders[number] ? plan->recipe.jail : NULL,
                                      objects, merging_flags(cuda), exports, merged);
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

// The objects of the parts from `first` up to `end` that are no module's.
static Strings loose_objects(const Plan *plan, int first, int end) {
    Strings objects = {0};
    for (const Part *part = plan->parts + first; part < plan->parts + end; part++)
        if (!part->module)
            push(&objects, part->unit.object);
    return objects;
}

// Returns NULL, or why a module could not be sealed.
static const char *push_sealed(const Plan *plan, Strings *objects) {
    for (int number = 0; number < MAX_MODULES; number++) {
        if (plan->seal_errors[number])
            return plan->seal_errors[number];
        if (plan->sealed[number])
            push(objects, plan->sealed[number]);
    }
    return NULL;
}

static const char *link_program(const Plan *plan, const char *path) {
    Strings link = command_for(&plan->recipe), objects = loose_objects(plan, 0, plan->n_parts);
    push_all(&objects, plan->recipe.prebuilt);
    const char *errors = push_sealed(plan, &objects);
    if (errors)
        return errors;
    push_all(&link, objects);
    push_all(&link, split_words(plan->recipe.with_tests ? kn_option("CHECK_LIBRARY", "") : ""));
    push_all(&link, split_words(plan->recipe.mpi ? kn_option("MPI_LIBRARY", "") : ""));
    push_all(&link, split_words(kn_option("LIBRARIES", "")));
    push(&link, "-rdynamic"); // so that runtime/anomaly.c can name the functions on the stack
    if (plan->recipe.cuda)
        push_all(&link, cuda_libraries(plan->recipe.cuda));
    push_all(&link, plan->recipe.libraries);
    push(&link, kn_format("-o%s", path));
    return run_tool_in(plan->recipe.jail, link, objects, path);
}

static Plan *new_plan(Recipe recipe) {
    Plan *plan = kn_alloc_zeroed(sizeof *plan);
    if (!cuda_modules(recipe.modules))
        recipe.cuda = NULL;
    else if (!recipe.cuda)
        recipe.cuda = chosen_cuda();
    plan->recipe = recipe;
    return plan;
}

// What depends on the files in the recipe's folders.
static void add_students_parts(Plan *plan) {
    const Recipe *recipe = &plan->recipe;
    add_part(plan, "kernel_table.c", kernel_table_source(recipe), includes_for(recipe->modules));
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));)
        if (recipe->folders[module->number])
            add_module(plan, module);
}

static void add_reference_modules(Plan *plan) {
    for (const Module *module = NULL; (module = next_module(plan->recipe.modules, module));)
        if (!plan->recipe.folders[module->number])
            add_module(plan, module);
}

static void add_given_parts(Plan *plan) {
    const Recipe *recipe = &plan->recipe;
    Strings includes = includes_for(recipe->modules);
    add_reference_modules(plan);
    add_files(plan, find_files("runtime/*.c"), runtime_includes());
    add_files(plan, find_files("runtime/formats/*.c"), includes);
    if (recipe->release)
        add_files(plan, find_files("runtime/display/*.c"), includes);
    if (recipe->cuda)
        add_files(plan, cuda_runtime_files(recipe->cuda), includes);
    if (recipe->mpi) {
        const char *path = "runtime/mpi/world.c";
        Part *part = add_part(plan, path, read_text(path), runtime_includes());
        push_all(&part->unit.command, split_words(kn_option("MPI_FLAGS", "")));
    }
}

static void add_programs_parts(Plan *plan) {
    const Recipe *recipe = &plan->recipe;
    Strings includes = {0};
    push_all(&includes, recipe->includes);
    push_all(&includes, includes_for(recipe->modules));
    int first = plan->n_parts;
    add_files(plan, recipe->files, includes);
    for (int i = first; recipe->release && recipe->with_tests && i < plan->n_parts; i++)
        push(&plan->parts[i].unit.command, "-O0");
    if (recipe->wrappers)
        add_part(plan, "wrappers.c", recipe->wrappers, includes);
}

// A jail runs one command at a time.
static void for_each(Plan *plan, int count, Job *job) {
    if (!plan->recipe.jail)
        parallel_for(count, job, plan);
    for (int number = 0; plan->recipe.jail && number < count; number++)
        job(plan, number);
}

static Program compile_and_seal(Plan *plan) {
    for_each(plan, plan->n_parts, compile_part);
    Program program = {.cuda = plan->recipe.cuda};
    for (const Part *part = plan->parts; part < plan->parts + plan->n_parts; part++)
        program.key = hash_text(program.key, part->unit.object ? part->unit.object : "");
    diagnose(plan, &program);
    for_each(plan, MAX_MODULES, seal_module);
    return program;
}

// Without objcopy the modules cannot be sealed, so each object goes to the linker as it is.
Program build_foreign(Recipe recipe) {
    Plan *plan = new_plan(recipe);
    add_students_parts(plan);
    add_reference_modules(plan);
    add_programs_parts(plan);
    for_each(plan, plan->n_parts, compile_part);
    Program program = {0};
    diagnose(plan, &program);
    Strings link = command_for(&recipe);
    for (const Part *part = plan->parts; part < plan->parts + plan->n_parts; part++)
        if (part->unit.object)
            push(&link, part->unit.object);
    const char *path = temporary_path("");
    push_all(&link, recipe.libraries);
    push(&link, kn_format("-o%s", path));
    program.link_messages = run_tool(link);
    program.path = program.link_messages ? NULL : path;
    return program;
}

Program build(Recipe recipe) {
    Plan *plan = new_plan(recipe);
    add_students_parts(plan);
    if (recipe.prebuilt.count == 0) {
        add_given_parts(plan);
        add_programs_parts(plan);
    }
    Program program = compile_and_seal(plan);
    const char *path = temporary_path("");
    program.link_messages = link_program(plan, path);
    program.path = program.link_messages ? NULL : path;
    return program;
}

// It leaves out what a debugger would read, which is most of what the linker would.
static const char *merge_or_die(Strings objects, const char *exports) {
    const char *merged = temporary_path(".o");
    const char *errors = merge(NULL, objects, "-Wl,-S", temporary_file(".txt", exports), merged);
    if (errors)
        die("the tests do not link:\n%s", errors);
    return merged;
}

Strings prebuild(Recipe recipe) {
    Plan *plan = new_plan(recipe);
    add_given_parts(plan);
    int n_given = plan->n_parts;
    add_programs_parts(plan);
    compile_and_seal(plan);
    Strings given = loose_objects(plan, 0, n_given), objects = {0};
    const char *errors = push_sealed(plan, &given);
    if (errors)
        die("the reference does not link:\n%s", errors);
    push(&objects, merge_or_die(given, SYMBOL("*")));
    push(&objects, merge_or_die(loose_objects(plan, n_given, plan->n_parts),
                                SYMBOL("main") SYMBOL("kn_*") SYMBOL("__*")));
    return objects;
}

static void require_compiled(Program program) {
    for (int i = 0; i < program.n_diagnoses; i++)
        if (!program.diagnoses[i].compiled)
            die("this does not compile:\n%s", program.diagnoses[i].messages);
}

const char *build_object(Recipe recipe) {
    Plan *plan = new_plan(recipe);
    add_students_parts(plan);
    add_given_parts(plan);
    require_compiled(compile_and_seal(plan));
    Strings objects = loose_objects(plan, 0, plan->n_parts);
    const char *merged = temporary_path(".o"), *errors = push_sealed(plan, &objects);
    if (!errors)
        errors = merge(NULL, objects, merging_flags(plan->recipe.cuda),
                       temporary_file(".txt", SYMBOL("kn_*")), merged);
    if (errors)
        die("the library does not link:\n%s", errors);
    return merged;
}

const char *build_or_die(Recipe recipe) {
    Program program = build(recipe);
    require_compiled(program);
    if (!program.path)
        die("the program does not link:\n%s", program.link_messages);
    if (program.cuda) {
        printf("The CUDA kernels run on %s.\n", cuda_name(program.cuda));
        fflush(stdout);
    }
    return program.path;
}
