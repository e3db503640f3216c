#include "wrappers.h"

#include <ctype.h>

Strings parameters_of(const Function *function) {
    Strings parameters = {0};
    for (const char *at = strchr(function->prototype, '('); *at != ')';) {
        size_t length = strcspn(++at, ",)");
        push(&parameters, trimmed(prefix_of(at, length)));
        at += length;
    }
    return has_item(parameters, "void") ? (Strings){0} : parameters;
}

const char *name_of(const char *parameter) {
    const char *end = parameter + strcspn(parameter, "["), *name = end;
    while (isalnum((unsigned char)name[-1]) || name[-1] == '_')
        name--;
    return prefix_of(name, (size_t)(end - name));
}

const char *defined_name(const Function *function, Strings wrapped) {
    return has_item(wrapped, function->name) ? kn_format("%s_itself", function->name)
                                             : function->name;
}

Strings renaming_flags(const Module *module, Strings wrapped) {
    Strings flags = {0};
    for (const Function *f = module->functions; f < module->functions + module->n_functions; f++)
        if (has_item(wrapped, f->name))
            push(&flags, kn_format("-D%s=%s", f->name, defined_name(f, wrapped)));
    return flags;
}

void add_wrapper_header(Recipe *recipe, const char *header) {
    recipe->wrappers =
        kn_format("%s#include \"%s\"\n", recipe->wrappers ? recipe->wrappers : "", header);
}

void wrap(Recipe *recipe, const Function *function, const char *statement) {
    push(&recipe->wrapped, function->name);
    add_wrapper_header(recipe, header_of(function->exercise->source));
    Strings names = parameters_of(function);
    for (int i = 0; i < names.count; i++)
        names.at[i] = name_of(names.at[i]);
    const char *inner = defined_name(function, recipe->wrapped);
    recipe->wrappers =
        kn_format("%s__typeof__(%s) %s;\n%s {\n    %s;\n    return %s(%s);\n}\n", recipe->wrappers,
                  function->name, inner, function->prototype, statement, inner, join(names, ", "));
}
