#include "parcel.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../cache.h"
#include "process.h"

// Code that is given to one module because it cannot call another's, and so says the same again.
static const struct {
    const char *path;
    int needed_by;
    ModuleSet restates;
} restatements[] = {
    {"runtime/ir_prelude.c", 13, 1U << 2 | 1U << 4 | 1U << 12},
    {"runtime/cuda/formulas.h", 19, 1U << 4 | 1U << 7},
    {"runtime/cuda/floats.h", 19, 1U << 14},
};

enum { N_RESTATEMENTS = sizeof restatements / sizeof *restatements };

const char *restating_file(ModuleSet modules, ModuleSet assigned) {
    for (int i = 0; i < N_RESTATEMENTS; i++)
        if (in_set(modules, restatements[i].needed_by) && restatements[i].restates & assigned)
            return restatements[i].path;
    return NULL;
}

static bool is_withheld(const char *path, ModuleSet modules) {
    for (int i = 0; i < N_RESTATEMENTS; i++)
        if (strcmp(path, restatements[i].path) == 0)
            return !in_set(modules, restatements[i].needed_by);
    return false;
}

void make_executable(const char *path) {
    if (chmod(path, 0755) != 0)
        die("%s: %s", path, strerror(errno));
}

void pack(const char *parcel, Strings paths) {
    for (int i = 0; i < paths.count; i++) {
        const char *copy = kn_format("%s/%s", parcel, paths.at[i]);
        copy_lightly(paths.at[i], copy);
        if (starts_with(paths.at[i], "scripts/"))
            make_executable(copy);
    }
}

static Strings files_ending(const char *folder, const char *endings) {
    Strings files = files_below(folder), wanted = split_words(endings), found = {0};
    for (int i = 0; i < files.count; i++) {
        const char *ending = strrchr(files.at[i], '.');
        if (ending && has_item(wanted, ending))
            push(&found, files.at[i]);
    }
    return found;
}

// The runtime reads the structs of tensors and of the graph, so it needs three modules' headers.
void pack_tools(const char *parcel, ModuleSet modules) {
    Strings runtime = files_ending("runtime", ".c .h .cu");
    for (int i = 0; i < runtime.count; i++)
        if (!is_withheld(runtime.at[i], modules))
            pack(parcel, (Strings){runtime.at + i, 1});
    pack(parcel, find_files("modules/0[123]_*/*.h"));
    pack(parcel, files_ending("grader", ".c .h"));
    pack(parcel, files_ending("mk", ".mk"));
    pack(parcel, split_words("LICENSE grader/hints.md scripts/doctor scripts/parts.sh "
                             "scripts/probe scripts/probe-cuda scripts/setup"));
}

void pack_contract(const char *parcel, const Module *module) {
    pack(parcel, find_files(module_file(module, "module.json")));
    pack(parcel, find_files(module_file(module, "*.h")));
    pack(parcel, files_ending(module_file(module, "tests/shared"), ".c .h"));
}

void pack_tests(const char *parcel, const Module *module) {
    pack(parcel, files_ending(module_file(module, "tests"), ".c .cu .h .json .jinja .safetensors"));
    pack(parcel, find_files(module_file(module, "tests/hints.md")));
    pack(parcel, find_files(module_file(module, "tests/steps.md")));
}

void pack_reference(const char *parcel, const Module *module) {
    for (int i = 0; i < module->sources.count; i++)
        pack(parcel, split_words(source_file(SOLUTIONS, module, module->sources.at[i])));
}

void require_vacant(const char *path) {
    DIR *folder = opendir(path);
    if (!folder && errno != ENOENT)
        die("%s cannot be the folder: %s", path, strerror(errno));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            die("%s has something in it already, so nothing was written. Choose another OUT.",
                path);
    if (folder)
        closedir(folder);
}

void deliver_folder(const char *parcel, const char *path) {
    require_vacant(path);
    make_folder(path);
    if (kn_run((KnCommand){.argv = KN_ARGV("cp", "-R", "--", kn_format("%s/.", parcel), path)}))
        die("%s is incomplete, for the reason above. Delete it before you try again.", path);
}

void deliver_zip(const char *parcel, const char *path) {
    if (!ends_with(path, ".zip"))
        die("OUT=%s must end with .zip", path);
    const char *script = "cd \"$0\" && exec zip -q -r -D -X ../parcel.zip .";
    const char *log = temporary_path(".log");
    int status = kn_run((KnCommand){.argv = KN_ARGV("sh", "-c", script, parcel), .output = log});
    if (status == KN_NOT_STARTED)
        die("this needs the program zip. `make doctor` says how to get it.");
    if (status != 0)
        die("zip failed: %s", trimmed(read_output(log)));
    copy_file(kn_format("%s/parcel.zip", folder_of(parcel)), path);
}
