#include "stubs.h"

#include <ctype.h>

static const char *stub_of(const Function *function) {
    return kn_format("%s {\n    kn_todo(\"%s\");\n}\n", function->prototype, function->name);
}

static bool mentions(const char *code, const char *name) {
    for (const char *at = code; (at = strstr(at, name)); at++) {
        char after = at[strlen(name)];
        if (!isalnum((unsigned char)after) && after != '_')
            return true;
    }
    return false;
}

// The stubs that `code`, the text of `source`, lacks.
static const char *missing_stubs(const Module *module, const char *source, const char *code) {
    Strings parts = {0};
    const Exercise *exercise = NULL;
    for (int i = 0; i < module->n_functions; i++) {
        const Function *function = &module->functions[i];
        if (strcmp(function->exercise->source, source) != 0 || mentions(code, function->name))
            continue;
        if (function->exercise != exercise)
            push(&parts, kn_format("\n// Exercise: %s\n", function->exercise->name));
        exercise = function->exercise;
        push(&parts, kn_format("\n%s", stub_of(function)));
    }
    return join(parts, "");
}

Strings write_stubs(const Module *module, const char *folder) {
    Strings written = {0};
    for (int i = 0; i < module->sources.count; i++) {
        const char *source = module->sources.at[i], *header = header_of(source);
        const char *path = source_file(folder, module, source);
        const char *code = file_exists(path)
                               ? read_source(path)
                               : kn_format("// Yours to write. %s says what each function must do,"
                                           "\n// and `make check MODULE=%02d` grades them.\n"
                                           "#include \"%s\"\n",
                                           header, module->number, header);
        const char *stubs = missing_stubs(module, source, code);
        if (*stubs) {
            write_text(path, kn_format("%s%s", code, stubs));
            push(&written, path);
        }
    }
    return written;
}

const char *fallback_source(const Module *module) {
    Strings parts = {0};
    for (int i = 0; i < module->sources.count; i++)
        push(&parts, kn_format("#include \"%s\"\n", header_of(module->sources.at[i])));
    for (int i = 0; i < module->n_functions; i++)
        push(&parts, kn_format("__attribute__((weak)) %s", stub_of(&module->functions[i])));
    return join(parts, "");
}

bool is_unwritten(const Module *module, const Function *function, const char *folder) {
    const char *path = source_file(folder, module, function->exercise->source);
    const char *code = file_exists(path) ? read_text(path) : "";
    return !mentions(code, function->name) || strstr(code, stub_of(function));
}
