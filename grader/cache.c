#include "cache.h"

#include <errno.h>
#include <ftw.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#include "cuda.h"
#include "options.h"
#include "process.h"
#include "span.h"

#define CACHE "build/cache"

enum { TOOL_CPU_SECONDS = 120, TOOL_WALL_SECONDS = 600, DAY = 24 * 60 * 60 };

static const char *run_folder;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_run_folder(void) {
    remove_tree(run_folder);
}

static void make_run_folder(void) {
    make_folder("build/tmp");
    make_folder(CACHE);
    run_folder = mkdtemp(kn_strdup("build/tmp/XXXXXX"));
    if (!run_folder)
        die("build/tmp: %s", strerror(errno));
    atexit(remove_run_folder);
}

void use_run_folder(const char *folder) {
    run_folder = folder;
}

const char *temporary_path(const char *suffix) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_int count;
    pthread_once(&once, make_run_folder);
    return kn_format("%s/%d%s", run_folder, count++, suffix);
}

const char *temporary_file(const char *suffix, const char *text) {
    const char *path = temporary_path(suffix);
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        die("%s: %s", path, strerror(errno));
    return path;
}

const char *cache_path(uint64_t key, const char *suffix) {
    return kn_format(CACHE "/%016llx%s", (unsigned long long)key, suffix);
}

Strings compiler_command(const char *flags) {
    if (!kn_option("CC", NULL))
        die("run this through make: `make help` lists the commands");
    Strings command = split_words(kn_option("CC", NULL));
    push_all(&command, split_words(flags));
    return command;
}

static bool run_logged(Jail *jail, Strings command, Strings reads, const char *output,
                       const char *log) {
    Errand errand = {.command = {.argv = command.at,
                                 .output = log,
                                 .cpu_seconds = TOOL_CPU_SECONDS,
                                 .wall_seconds = TOOL_WALL_SECONDS},
                     .reads = reads,
                     .writes = split_words(output)};
    int status = run_errand(jail, errand);
    if (status == KN_NOT_STARTED)
        die("cannot run %s: `make doctor` says what is missing", command.at[0]);
    return status == 0;
}

const char *run_tool_in(Jail *jail, Strings command, Strings reads, const char *output) {
    const char *log = temporary_path(".log");
    return run_logged(jail, command, reads, output, log) ? NULL : read_output(log);
}

const char *run_tool(Strings command) {
    return run_tool_in(NULL, command, (Strings){0}, "");
}

void publish(const char *temporary, const char *path) {
    if (rename(temporary, path) != 0)
        die("%s: %s", path, strerror(errno));
}

Strings beside(const char *path, Strings includes) {
    Strings folders = {0};
    push(&folders, folder_of(path));
    push_all(&folders, includes);
    return folders;
}

// What a key needs of a file: a hash of its text, and then the names that it includes. It takes
// every `include "name"` for real, even under #if or in a comment: too many is harmless.
static json_t *outline_of(const char *code) {
    json_t *outline = json_array();
    json_array_append_new(outline, json_sprintf("%llx", (unsigned long long)hash_text(0, code)));
    for (const char *at = code; (at = strstr(at, "include"));) {
        at += strlen("include");
        at += strspn(at, " \t");
        if (*at == '"' && strcspn(at + 1, "\"\n") > 0)
            json_array_append_new(outline, json_stringn_nocheck(at + 1, strcspn(at + 1, "\"\n")));
    }
    return outline;
}

// JSON's null if there is no such file. A build asks for each header many times over.
static const json_t *header_outline(const char *path) {
    static _Thread_local json_t *known;
    if (!known)
        known = json_object();
    if (!json_object_get(known, path))
        json_object_set_new_nocheck(known, path,
                                    file_exists(path) ? outline_of(read_text(path)) : json_null());
    return json_object_get(known, path);
}

const char *find_header(const char *name, Strings includes) {
    for (int i = 0; i < includes.count; i++) {
        char *path = kn_format("%s/%s", includes.at[i], name);
        if (json_is_array(header_outline(path)))
            return path;
        kn_free(path); // most fail, and a build tries very many
    }
    return NULL;
}

static uint64_t hash_with_headers(uint64_t hash, const json_t *outline, Strings includes,
                                  Strings *seen) {
    hash = hash_text(hash, json_string_value(json_array_get(outline, 0)));
    for (size_t i = 1; i < json_array_size(outline); i++) {
        const char *path = find_header(json_string_value(json_array_get(outline, i)), includes);
        if (!path || has_item(*seen, path))
            continue;
        push(seen, path);
        hash = hash_with_headers(hash, header_outline(path), beside(path, includes), seen);
    }
    return hash;
}

static uint64_t key_of(const Unit *unit) {
    uint64_t hash = hash_text(0, kn_option("COMPILER_ID", ""));
    hash = hash_text(hash_text(hash, join(unit->command, " ")), unit->path);
    return hash_with_headers(hash, outline_of(unit->code), unit->includes, &(Strings){0});
}

// The compiler reads a copy: the very text that was hashed, away from any headers that lie beside
// the original. #line keeps the original's name in messages.
static const char *stage(const Unit *unit, const char *appendix) {
    Strings name = {0};
    for (const char *c = unit->path; *c; c++)
        push(&name, kn_format(strchr("\"\\\n?", *c) ? "\\%03o" : "%c", *c));
    const char *code = unit->code + kn_byte_order_mark(kn_span(unit->code));
    return temporary_file(unit->language == CUDA ? ".cu" : ".c",
                          kn_format("#line 1 \"%s\"\n%s\n%s", join(name, ""), code, appendix));
}

// All that a jail shows the compiler: the source, and the headers that it may include.
static Strings files_to_compile(const Unit *unit, const char *source) {
    Strings files = split_words(source);
    for (int i = 0; unit->jail && i < unit->includes.count; i++) {
        Strings below = files_below(unit->includes.at[i]);
        for (int k = 0; k < below.count; k++)
            if (ends_with(below.at[k], ".h") && !strstr(below.at[k], "/tests/"))
                push(&files, below.at[k]);
    }
    return files;
}

static bool run_compiler(const Unit *unit, const char *flags, const char *source,
                         const char *output, const char *log) {
    Strings command = {0};
    push_all(&command, unit->command);
    for (int i = 0; i < unit->includes.count; i++)
        push(&command, kn_format("%s-iquote%s", unit->language == CUDA ? "-Xcompiler=" : "",
                                 unit->includes.at[i]));
    push_all(&command, split_words(kn_format("%s %s -o %s", flags, source, output)));
    return run_logged(unit->jail, command, files_to_compile(unit, source), output, log);
}

// Kernels are looked for after preprocessing, since one may stand under #if or come from a macro.
static const char *appendix_for(const Unit *unit) {
    if (unit->language != EMULATED_CUDA)
        return "";
    const char *plain = temporary_path(".i");
    if (!run_compiler(unit, "-E -P -DKN_FINDING_KERNELS", stage(unit, ""), plain,
                      temporary_path(".log")))
        return "";
    return kn_format("#line 1 \"(the kernels' starters)\"\n%s", kernel_starters(read_text(plain)));
}

static bool compile_into(const Unit *unit, const char *object, const char *log) {
    return run_compiler(unit, "-c", stage(unit, appendix_for(unit)), object, log);
}

static void compile_in_jail(Unit *unit) {
    const char *object = temporary_path(".o"), *log = temporary_path(".log");
    unit->object = compile_into(unit, object, log) ? object : NULL;
    unit->messages = read_output(log);
}

void compile(Unit *unit) {
    if (unit->jail) {
        compile_in_jail(unit);
        return;
    }
    uint64_t key = key_of(unit);
    const char *object = cache_path(key, ".o"), *log = cache_path(key, ".log");
    if (utime(object, NULL) != 0) { // which also tells prune_cache that it is in use
        const char *new_object = temporary_path(".o"), *new_log = temporary_path(".log");
        bool compiled = compile_into(unit, new_object, new_log);
        unit->messages = read_output(new_log);
        if (!compiled)
            return;
        if (*unit->messages)
            publish(new_log, log);
        publish(new_object, object);
    }
    unit->object = object;
    unit->messages = utime(log, NULL) == 0 ? read_output(log) : "";
}

static bool is_older(const char *path, time_t seconds) {
    struct stat status;
    return stat(path, &status) == 0 && time(NULL) - status.st_mtime > seconds;
}

void prune_cache(void) {
    const char *stamp = "build/pruned";
    if (file_exists(stamp) && !is_older(stamp, DAY))
        return;
    write_text(stamp, "");
    Strings paths = find_files(CACHE "/*");
    push_all(&paths, find_files("build/tmp/*"));
    for (int i = 0; i < paths.count; i++)
        if (is_older(paths.at[i], (time_t)7 * DAY))
            remove_tree(paths.at[i]);
}
