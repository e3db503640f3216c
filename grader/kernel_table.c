#include "kernel_table.h"

#include "stubs.h"
#include "wrappers.h"

static bool is_tensor(const char *parameter) {
    return ends_with(parameter, kn_format("KnTensor *%s", name_of(parameter)));
}

static const char *argument_of(const char *parameter) {
    const char *name = name_of(parameter);
    if (!is_tensor(parameter))
        return kn_format("{\"%s\", .value = &%s}", name, name);
    return kn_format("{\"%s\", .tensor = %s, .written = %s}", name, name,
                     starts_with(parameter, "const ") ? "false" : "true");
}

static const char *launcher(const char *kernel, const Function *declared, const char *chosen,
                            const char *cuda) {
    Strings parameters = parameters_of(declared), names = {0}, arguments = {0}, tensors = {0};
    for (int i = 0; i < parameters.count; i++) {
        push(&names, name_of(parameters.at[i]));
        push(&arguments, argument_of(parameters.at[i]));
        if (is_tensor(parameters.at[i]))
            push(&tensors, arguments.at[i]);
    }
    return kn_format("void kn_launch_%s(%s) {\n"
                     "    static __typeof__(kn_launch_%s) *const kn_table[KN_DEVICE_COUNT] = {\n"
                     "        [KN_CPU] = %s, [KN_GUARDED] = %s, [KN_CUDA] = %s};\n"
                     "    KnLaunch kn_launch = {\"%s\", .n_arguments = kn_observers ? %d : %d,\n"
                     "        .arguments = kn_observers ? (KnArgument[]){%s}\n"
                     "                                  : (KnArgument[]){%s}};\n"
                     "    kn_launch_begin(&kn_launch);\n"
                     "    if (!kn_table[kn_launch.device])\n"
                     "        kn_launch_missing(&kn_launch);\n"
                     "    kn_table[kn_launch.device](%s);\n"
                     "    kn_launch_end(&kn_launch);\n"
                     "}\n",
                     kernel, join(parameters, ", "), kernel, chosen, chosen, cuda, kernel,
                     arguments.count, tensors.count, join(arguments, ", "), join(tensors, ", "),
                     join(names, ", "));
}

static const Function *kernel_function(const Module *module, const char *kernel, json_t *name) {
    const Function *function =
        json_is_string(name) ? find_function(module, json_string_value(name)) : NULL;
    if (!function || !starts_with(function->prototype, "void kn_"))
        die("%s: the kernel %s is not a void function of its headers", module->id, kernel);
    return function;
}

// A stretch exercise is optional, so its stub must never stand in for a kernel that works.
static bool is_usable(const Recipe *recipe, const Module *module, const Function *function) {
    const char *folder = recipe->folders[module->number];
    if (!can_run(recipe->cuda, function->exercise))
        return false;
    if (folder &&
        has_item(recipe->borrowed, source_file(folder, module, function->exercise->source)))
        return false; // it would take the place of a kernel that the student wrote
    return !function->exercise->stretch ||
           (recipe->stretch && !is_unwritten(module, function, folder ? folder : SOLUTIONS));
}

// The first usable function of those that the module names for a kernel, from place `from` on, or
// NULL. It may name none, one or a list.
static const Function *first_usable(const Recipe *recipe, const Module *module, const json_t *table,
                                    const char *kernel, size_t from) {
    json_t *names = json_object_get(table, kernel);
    size_t count = json_is_array(names) ? json_array_size(names) : names != NULL;
    for (size_t i = from; i < count; i++) {
        json_t *name = json_is_array(names) ? json_array_get(names, i) : names;
        const Function *function = kernel_function(module, kernel, name);
        if (is_usable(recipe, module, function))
            return function;
    }
    return NULL;
}

static const Function *choose(const Recipe *recipe, const char *kernel, const Module *origin) {
    const Module *author = origin;
    const Function *chosen =
        kernel_function(origin, kernel, json_object_get(origin->kernels, kernel));
    ModuleSet replacing = recipe->modules & ~recipe->plain;
    for (const Module *later = origin; (later = next_module(replacing, later));) {
        const Function *faster = first_usable(recipe, later, later->replaces, kernel, 0);
        if (faster && (recipe->folders[later->number] || !recipe->folders[author->number])) {
            author = later;
            chosen = faster;
        }
    }
    return chosen;
}

static const char *cuda_entry(const Recipe *recipe, const char *kernel) {
    const Module *module = next_module(cuda_modules(recipe->modules), NULL);
    const Function *function =
        module ? first_usable(recipe, module, module->cuda, kernel, 0) : NULL;
    return function ? function->name : "NULL";
}

// kn_below_NAME, for the twin that is called kn_NAME_cpu or kn_NAME_cuda.
static const char *way_down(const char *twin, const Function *below) {
    const char *name = twin + strlen("kn_");
    Strings parameters = parameters_of(below), names = {0};
    for (int i = 0; i < parameters.count; i++)
        push(&names, name_of(parameters.at[i]));
    return kn_format("void kn_below_%.*s(%s) { %s(%s); }\n", (int)(strrchr(twin, '_') - name), name,
                     join(parameters, ", "), below->name, join(names, ", "));
}

// Those of each twin in the table's lists that has a usable one after it.
static const char *ways_down(const Recipe *recipe, const Module *module, json_t *table) {
    Strings functions = {0};
    const char *kernel;
    json_t *list;
    json_object_foreach(table, kernel, list) {
        for (size_t i = 0; i < json_array_size(list); i++) {
            const Function *twin = kernel_function(module, kernel, json_array_get(list, i));
            const Function *below = first_usable(recipe, module, table, kernel, i + 1);
            if (below)
                push(&functions, way_down(twin->name, below));
        }
    }
    return join(functions, "");
}

const char *kernel_table_source(const Recipe *recipe) {
    Strings includes = {0}, launchers = {0};
    const char *kernel;
    json_t *name;
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));) {
        push(&includes, kn_format("#include \"%s.h\"\n", module->name));
        json_object_foreach(module->kernels, kernel, name) {
            push(&launchers,
                 launcher(kernel, kernel_function(module, kernel, name),
                          choose(recipe, kernel, module)->name, cuda_entry(recipe, kernel)));
        }
        push(&launchers, ways_down(recipe, module, module->replaces));
        push(&launchers, ways_down(recipe, module, module->cuda));
    }
    return kn_format("%s\n%s", join(includes, ""), join(launchers, "\n"));
}
