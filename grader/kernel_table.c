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

static const char *launcher(const char *kernel, const Function *function) {
    Strings parameters = parameters_of(function), names = {0}, operands = {0};
    for (int i = 0; i < parameters.count; i++) {
        const char *parameter = parameters.at[i], *name = name_of(parameter);
        push(&names, name);
        if (ends_with(parameter, kn_format("KnTensor *%s", name)))
            push(&operands, kn_format("{\"%s\", %s, %s}", name, name,
                                      starts_with(parameter, "const ") ? "false" : "true"));
    }
    return kn_format("void kn_launch_%s(%s) {\n"
                     "    static __typeof__(kn_launch_%s) *const kn_table[KN_DEVICE_COUNT] = {\n"
                     "        [KN_CPU] = %s, [KN_GUARDED] = %s};\n"
                     "    KnLaunch kn_launch = {\"%s\", (KnOperand[]){%s}, %d};\n"
                     "    KnDevice kn_device = kn_launch_begin(&kn_launch);\n"
                     "    kn_table[kn_device](%s);\n"
                     "    kn_launch_end(&kn_launch, kn_device);\n"
                     "}\n",
                     kernel, join(parameters, ", "), kernel, function->name, function->name, kernel,
                     join(operands, ", "), operands.count, join(names, ", "));
}

const char *kernel_table_source(ModuleSet modules) {
    Strings parts = {0};
    json_t *launchers = json_object();
    const char *kernel;
    json_t *value;
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        push(&parts, kn_format("#include \"%s.h\"\n", module->name));
        json_object_foreach(module->kernels, kernel, value) {
            const char *name = json_string_value(value);
            const Function *function = name ? find_function(module, name) : NULL;
            if (!function || !starts_with(function->prototype, "void kn_"))
                die("%s: the kernel %s is not a void function of its headers", module->id, kernel);
            json_object_set_new(launchers, kernel, json_string(launcher(kernel, function)));
        }
    }
    json_object_foreach(launchers, kernel, value) {
        push(&parts, json_string_value(value));
    }
    return join(parts, "\n");
}
