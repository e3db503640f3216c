// `make reset`: back to the stubs, after a backup.
#include <stdio.h>
#include <sys/stat.h>

#include "../options.h"
#include "../request.h"
#include "../stubs.h"
#include "backup.h"
#include "definitions.h"
#include "loop.h"

static bool is_same_folder(const char *path, const char *other_path) {
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

// The file's code with a stub for each of the exercise's functions. Its helpers stay.
static const char *with_stubs(const char *code, const Module *module, const Exercise *exercise) {
    const char *stubs = read_text(fresh_stub(module, exercise->source));
    for (const Function *f = module->functions; f < module->functions + module->n_functions; f++) {
        const Definition *mine = find_body(find_definitions(code), f->name);
        const Definition *stub = find_body(find_definitions(stubs), f->name);
        if (f->exercise == exercise && mine && stub)
            code = kn_format("%s%s%s", prefix_of(code, mine->start),
                             prefix_of(stubs + stub->start, stub->end - stub->start),
                             code + mine->end);
    }
    return code;
}

// Each returns the backup, or NULL if there was nothing but stubs.

static const char *reset_exercise(const Request *request) {
    const char *path = source_file(request->folder, request->module, request->only->source);
    const char *code = file_exists(path) ? read_source(path) : "";
    const char *reset = with_stubs(code, request->module, request->only);
    if (strcmp(reset, code) == 0)
        return NULL;
    const char *backup =
        back_up(request->folder, files_with_work(request->folder, 1U << request->module->number));
    write_text(path, reset);
    return backup;
}

static const char *reset_modules(const char *folder, ModuleSet modules) {
    Strings files = files_with_work(folder, modules);
    const char *backup = files.count ? back_up(folder, files) : NULL;
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        for (int i = 0; i < module->sources.count; i++) {
            const char *source = module->sources.at[i], *path = source_file(folder, module, source);
            if (!file_exists(path) || has_item(files, kn_format("%s/%s", module->id, source)))
                copy_file(fresh_stub(module, source), path);
        }
    }
    return backup;
}

bool reset_command(void) {
    const char *folder = source_option();
    if (is_same_folder(folder, SOLUTIONS))
        die("SRC=%s is the reference, which is never reset", folder);
    bool all = strcmp(kn_option("MODULE", ""), "all") == 0 && !kn_option("ONLY", NULL);
    Request request = all ? (Request){0} : single_request();
    const char *what = all            ? "Every module"
                       : request.only ? request.only->name
                                      : request.module->id;
    const char *backup = request.only ? reset_exercise(&request)
                         : all        ? reset_modules(folder, open_modules())
                                      : reset_modules(folder, 1U << request.module->number);
    if (backup)
        printf("%s is back to its stubs. Your work is in %s\nTo undo this: cp -R %s/. %s\n", what,
               backup, backup, shell_word(folder));
    else
        printf("%s is only stubs, so there is nothing to reset.\n", what);
    return true;
}
