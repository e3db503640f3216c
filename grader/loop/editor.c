// compile_commands.json, which tells clangd and its kin where the headers are.
#include <stdio.h>
#include <stdlib.h>

#include "../cache.h"
#include "../options.h"
#include "formats/file.h"
#include "loop.h"

#define DATABASE "compile_commands.json"

static void add_entry(json_t *entries, const char *root, const char *path, Strings includes) {
    Strings command = compiler_command(
        kn_format("%s %s", kn_option("CHECK_FLAGS", ""), kn_option("STUDENT_WARNINGS", "")));
    for (int i = 0; i < includes.count; i++)
        push(&command, kn_format("-iquote%s", includes.at[i]));
    push(&command, "-c");
    push(&command, path);
    json_t *arguments = json_array();
    for (int i = 0; i < command.count; i++)
        json_array_append_new(arguments, json_string(command.at[i]));
    json_array_append_new(entries, json_pack("{s:s, s:s, s:o}", "directory", root, "file", path,
                                             "arguments", arguments));
}

static void add_module(json_t *entries, const char *root, Request request) {
    const Module *module = request.module;
    Strings includes = includes_for(module->stack);
    for (int i = 0; i < module->sources.count; i++) {
        if (!ends_with(module->sources.at[i], ".c"))
            continue;
        add_entry(entries, root, source_file(request.folder, module, module->sources.at[i]),
                  includes);
        if (strcmp(request.folder, SOLUTIONS) != 0)
            add_entry(entries, root, source_file(SOLUTIONS, module, module->sources.at[i]),
                      includes);
    }
    push_all(&includes, test_recipe(&request).includes);
    Strings tests = find_files(module_file(module, "tests/*.c"));
    for (int i = 0; i < tests.count; i++)
        add_entry(entries, root, tests.at[i], includes);
}

// An editor reads everything again when the file changes, so the same text is not written twice.
bool write_compile_commands(const char *folder, KnError *error) {
    json_t *entries = json_array();
    char *root = realpath(".", NULL);
    for (const Module *module = NULL; root && (module = next_module(all_modules(), module));)
        add_module(entries, root, (Request){.module = module, .folder = folder});
    free(root);
    const char *text = kn_format("%s\n", json_dumps(entries, JSON_INDENT(1)));
    return (file_exists(DATABASE) && strcmp(read_text(DATABASE), text) == 0) ||
           kn_write_file(DATABASE, text, strlen(text), error);
}

bool editor_command(void) {
    KnError error;
    if (!write_compile_commands(source_option(), &error))
        die("%s", error.message);
    puts(DATABASE " is up to date.");
    return true;
}
