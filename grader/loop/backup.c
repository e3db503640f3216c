#include "backup.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "../cache.h"
#include "../stubs.h"

#define BACKUPS ".kindling/backups"

const char *fresh_stub(const Module *module, const char *source) {
    static const char *folder;
    folder = folder ? folder : temporary_path("");
    if (!file_exists(source_file(folder, module, source)))
        write_stubs(module, folder);
    return source_file(folder, module, source);
}

Strings files_with_work(const char *folder, ModuleSet modules) {
    Strings files = {0};
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        for (int i = 0; i < module->sources.count; i++) {
            const char *source = module->sources.at[i], *path = source_file(folder, module, source);
            if (file_exists(path) && !same_bytes(path, fresh_stub(module, source)))
                push(&files, kn_format("%s/%s", module->id, source));
        }
    }
    return files;
}

// mkdir fails if the folder exists, so two calls in one second, or at once, get one each.
static const char *new_backup_folder(void) {
    make_folder(BACKUPS);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%d_%H.%M.%S", localtime(&(time_t){time(NULL)}));
    for (int n = 1;; n++) {
        const char *path = kn_format(n == 1 ? BACKUPS "/%s" : BACKUPS "/%s_%d", stamp, n);
        if (mkdir(path, 0777) == 0)
            return path;
        if (errno != EEXIST)
            die("%s: %s", path, strerror(errno));
    }
}

const char *back_up(const char *folder, Strings files) {
    const char *backup = new_backup_folder();
    for (int i = 0; i < files.count; i++)
        copy_file(kn_format("%s/%s", folder, files.at[i]), kn_format("%s/%s", backup, files.at[i]));
    return backup;
}
