#include "kernel_table.h"

#include <ctype.h>

static Strings parameters_of(const Function *function) {
    Strings parameters = {0};
    for (const char *at = strchr(function->prototype, '('); *at != ')';) {
        size_t length = strcspn(++at, ",)");
        push(&parameters, trimmed(prefix_of(at, length)));
        at += length;
    }
    return parameters;
}

static const char *name_of(const char *parameter) {
    const char *name = parameter + strlen(parameter);
    while (isalnum((unsigned char)name[-1]) || name[-1] == '_')
        name--;
    return name;
}

static const char *argument_of(const char *parameter) {
    const char *name = name_of(parameter);
    if (!ends_with(parameter, kn_format("KnTensor *%s", name)))
        return kn_format("{\"%s\", .value = &%s}", name, name);
    return kn_format("{\"%s\", .tensor = %s, .written = %s}", name, name,
                     starts_with(parameter, "const ") ? "false" : "true");
}

static const char *launcher(const char *kernel, const Function *declared, const char *chosen) {
    Strings parameters = parameters_of(declared), names = {0}, arguments = {0}, tensors = {0};
    for (int i = 0; i < parameters.count; i++) {
        push(&names, name_of(parameters.at[i]));
        push(&arguments, argument_of(parameters.at[i]));
        if (strstr(parameters.at[i], "KnTensor *"))
            push(&tensors, arguments.at[i]);
    }
    return kn_format("void kn_launch_%s(%s) {\n"
                     "    static __typeof__(kn_launch_%s) *const kn_table[KN_DEVICE_COUNT] = {\n"
                     "        [KN_CPU] = %s, [KN_GUARDED] = %s};\n"
                     "    KnLaunch kn_launch = {\"%s\", .n_arguments = kn_observers ? %d : %d,\n"
                     "        .arguments = kn_observers ? (KnArgument[]){%s}\n"
                     "                                  : (KnArgument[]){%s}};\n"
                     "    kn_launch_begin(&kn_launch);\n"
                     "    kn_table[kn_launch.device](%s);\n"
                     "    kn_launch_end(&kn_launch);\n"
                     "}\n",
                     kernel, join(parameters, ", "), kernel, chosen, chosen, kernel,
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

static const Function *choose(const char *kernel, const Module *origin, ModuleSet replacing,
                              ModuleSet own) {
    const Module *author = origin;
    json_t *name = json_object_get(origin->kernels, kernel);
    for (const Module *later = origin; (later = next_module(replacing, later));) {
        json_t *faster = json_object_get(later->replaces, kernel);
        if (faster && (in_set(own, later->number) || !in_set(own, author->number))) {
            author = later;
            name = faster;
        }
    }
    return kernel_function(author, kernel, name);
}

const char *kernel_table_source(ModuleSet modules, ModuleSet replacing, ModuleSet own) {
    Strings includes = {0}, launchers = {0};
    const char *kernel;
    json_t *name;
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        push(&includes, kn_format("#include \"%s.h\"\n", module->name));
        json_object_foreach(module->kernels, kernel, name) {
            push(&launchers, launcher(kernel, kernel_function(module, kernel, name),
                                      choose(kernel, module, replacing, own)->name));
        }
    }
    return kn_format("%s\n%s", join(includes, ""), join(launchers, "\n"));
}
