#include "jit.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#include "formats/file.h"
#include "object.h"
#include "process.h"
#include "random.h"

#ifdef __clang__
#define COMPILER "clang"
#else
#define COMPILER "gcc"
#endif

#ifdef __x86_64__
#define THIS_CPU " -march=native -mprefer-vector-width=512"
#else
#define THIS_CPU "" // every 64-bit Arm has NEON
#endif

#if !defined(_OPENMP)
#define THREADS " -fopenmp-simd"
#elif defined(__APPLE__) // the library finds OpenMP's functions in the program that loads it
#define THREADS " -Xpreprocessor -fopenmp -undefined dynamic_lookup"
#else
#define THREADS " -fopenmp"
#endif

// Without contraction a * b + c rounds twice, as it does when two kernels compute it.
#define FLAGS "-O3 -ffp-contract=off -fno-math-errno -fno-trapping-math" THIS_CPU THREADS

enum { OPTION_SIZE = 4096, LARGEST_LOG = 1 << 24, MOST_SECONDS = 600 };
enum { NAME_DIGITS = 16, DAY = 24 * 60 * 60 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards the three below
static struct { char folder[OPTION_SIZE], compiler[OPTION_SIZE], flags[OPTION_SIZE]; } chosen;
static uint64_t toolchain; // a hash of the compiler, flags and CPU, or 0 if not known yet
static int64_t builds;

static bool fits(const char *option) {
    return !option || strlen(option) < OPTION_SIZE;
}

// Returns whether the option changed.
static bool choose(char *option, const char *value) {
    value = value ? value : "";
    bool changed = strcmp(option, value) != 0;
    memcpy(option, value, strlen(value) + 1);
    return changed;
}

void kn_jit_configure(KnJitOptions options) {
    kn_require(fits(options.folder) && fits(options.compiler) && fits(options.flags), "jit",
               "an option is longer than %d bytes", OPTION_SIZE - 1);
    pthread_mutex_lock(&mutex);
    choose(chosen.folder, options.folder);
    bool other_compiler = choose(chosen.compiler, options.compiler);
    if (choose(chosen.flags, options.flags) || other_compiler)
        toolchain = 0;
    pthread_mutex_unlock(&mutex);
}

static const char *compiler(void) {
    const char *from_make = getenv("KN_CC");
    if (*chosen.compiler)
        return chosen.compiler;
    return from_make && *from_make ? from_make : COMPILER;
}

static char *command_text(void) {
    return kn_scope_format("%s %s", compiler(), *chosen.flags ? chosen.flags : FLAGS);
}

// The XDG specification has a relative path ignored.
static const char *wanted_folder(void) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (*chosen.folder)
        return chosen.folder;
    if (cache && *cache == '/')
        return kn_scope_format("%s/kindling", cache);
    return home && *home ? kn_scope_format("%s/.cache/kindling", home) : NULL;
}

static bool make_private(const char *folder, KnError *error) {
    struct stat status;
    if (!kn_make_folders(dirname(kn_scope_format("%s", folder)), error))
        return false;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || stat(folder, &status) != 0)
        return kn_file_error(error, folder, "cannot make this folder: %s", strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return kn_file_error(error, folder, "is a file, not a folder");
    if (status.st_uid != geteuid())
        return kn_file_error(error, folder, "belongs to another user, so no code is run from it");
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return kn_file_error(error, folder,
                             "other users can write here, so no code is run from it: delete it");
    return true;
}

// An absolute path, which no compiler can take for an option.
static const char *cache_folder(KnError *error) {
    const char *wanted = wanted_folder();
    if (!wanted)
        kn_file_error(error, "~/.cache/kindling", "neither HOME nor XDG_CACHE_HOME is set");
    if (!wanted || !make_private(wanted, error))
        return NULL;
    char *resolved = realpath(wanted, NULL);
    if (!resolved)
        kn_file_error(error, wanted, "%s", strerror(errno));
    const char *folder = resolved ? kn_scope_format("%s", resolved) : NULL;
    free(resolved);
    return folder;
}

static uint64_t hash(uint64_t state, const char *text) {
    for (; *text; text++)
        state = kn_random_mix(state + (unsigned char)*text);
    return kn_random_mix(state + 1);
}

static const char **command_with(const char *const *arguments) {
    char *text = command_text(), *rest;
    size_t extra = 0, count = 0;
    while (arguments[extra])
        extra++;
    const char **argv = kn_scope_alloc((strlen(text) + extra + 1) * sizeof *argv);
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[count++] = word;
    memcpy(argv + count, arguments, extra * sizeof *argv);
    return argv;
}

// Returns what the compiler printed, or NULL if it failed. `subject` is blamed for a failure.
static const char *run_compiler(const char *const *arguments, const char *log, const char *subject,
                                KnError *error) {
    int status = kn_run(
        (KnCommand){.argv = command_with(arguments), .output = log, .cpu_seconds = MOST_SECONDS});
    KnArray *printed = kn_read_file(log, LARGEST_LOG, error);
    unlink(log);
    if (!printed)
        return NULL;
    const char *text = printed->data, *cause = strstr(text, "error");
    if (status == 0)
        return text;
    cause = cause ? cause : text;
    if (status == KN_NOT_STARTED)
        kn_file_error(error, compiler(), "cannot run this C compiler: install it, or set KN_CC");
    else
        kn_file_error(error, subject, "the compiler stopped with status %d: %.*s", status,
                      (int)strcspn(cause, "\n"), cause);
    return NULL;
}

// The predefined macros hold the compiler's version, and each feature that it found in this CPU.
static bool identify_toolchain(const char *folder, KnError *error) {
    char *log = kn_scope_format("%s/macros-XXXXXX", folder);
    int descriptor = mkstemp(log);
    if (descriptor < 0)
        return kn_file_error(error, folder, "cannot write: %s", strerror(errno));
    close(descriptor);
    const char *macros =
        run_compiler(KN_ARGV("-dM", "-E", "-x", "c", "/dev/null"), log, compiler(), error);
    if (macros)
        toolchain = hash(hash(0, command_text()), macros);
    return macros != NULL;
}

// One library's files.
typedef struct {
    const char *source, *library, *partial, *log;
} Entry;

static void *open_library(Entry entry) {
    return dlopen(entry.library, RTLD_NOW | RTLD_LOCAL);
}

// The library gets its name only when it is whole and on the disk.
static bool publish(Entry entry, KnError *error) {
    int descriptor = open(entry.partial, O_RDONLY | O_CLOEXEC);
    bool done = descriptor >= 0 && fchmod(descriptor, 0700) == 0 && fsync(descriptor) == 0 &&
                rename(entry.partial, entry.library) == 0;
    if (!done)
        kn_file_error(error, entry.library, "cannot write: %s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return done;
}

static void *build(Entry entry, int descriptor, const char *source, KnError *error) {
    if (ftruncate(descriptor, 0) != 0 || dprintf(descriptor, "%s", source) < 0) {
        kn_file_error(error, entry.source, "cannot write: %s", strerror(errno));
        return NULL;
    }
    builds++;
    if (!run_compiler(
            KN_ARGV("-pipe", "-shared", "-fPIC", entry.source, "-o", entry.partial, "-lm"),
            entry.log, entry.source, error) ||
        !publish(entry, error))
        return NULL;
    void *library = open_library(entry);
    if (!library)
        kn_file_error(error, entry.library, "cannot load: %s", dlerror());
    return library;
}

// Programs take turns through a lock on the source file. The compiler inherits it, so if this
// program is killed, the next one waits until that compiler has stopped writing.
static void *build_in_turn(Entry entry, const char *source, KnError *error) {
    int descriptor = open(entry.source, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    if (descriptor < 0) {
        kn_file_error(error, entry.source, "cannot write: %s", strerror(errno));
        return NULL;
    }
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
        continue;
    void *library = open_library(entry);
    if (!library)
        library = build(entry, descriptor, source, error);
    flock(descriptor, LOCK_UN);
    close(descriptor);
    return library;
}

static bool is_newer(const char *path, time_t seconds) {
    struct stat status;
    return stat(path, &status) == 0 && time(NULL) - status.st_mtime <= seconds;
}

// Other things share the folder, such as downloaded models.
static bool is_entry_file(const char *name) {
    static const char *const endings[] = {".c", ".so", ".log", KN_PARTIAL_SUFFIX};
    bool is_hash = strspn(name, "0123456789abcdef") == NAME_DIGITS;
    for (size_t i = 0; is_hash && i < sizeof endings / sizeof *endings; i++)
        if (strcmp(name + NAME_DIGITS, endings[i]) == 0)
            return true;
    return false;
}

// A program that has one of the libraries loaded is not disturbed: it keeps its mapping.
static void prune(const char *folder) {
    const char *stamp = kn_scope_format("%s/pruned", folder);
    DIR *listing = is_newer(stamp, DAY) ? NULL : opendir(folder);
    if (!listing)
        return;
    KnError ignored; // without a stamp, the next build looks again
    kn_write_file(stamp, "", 0, &ignored);
    for (const struct dirent *file; (file = readdir(listing));) {
        const char *path = kn_scope_format("%s/%s", folder, file->d_name);
        if (is_entry_file(file->d_name) && !is_newer(path, (time_t)7 * DAY))
            unlink(path);
    }
    closedir(listing);
}

static void *load(const char *source, KnError *error) {
    const char *folder = cache_folder(error);
    if (!folder || (!toolchain && !identify_toolchain(folder, error)))
        return NULL;
    const char *stem = kn_scope_format("%s/%0*llx", folder, NAME_DIGITS,
                                       (unsigned long long)hash(toolchain, source));
    Entry entry = {.source = kn_scope_format("%s.c", stem),
                   .library = kn_scope_format("%s.so", stem),
                   .partial = kn_scope_format("%s" KN_PARTIAL_SUFFIX, stem),
                   .log = kn_scope_format("%s.log", stem)};
    utime(entry.source, NULL); // these two tell prune that the entry is in use
    utime(entry.library, NULL);
    void *library = open_library(entry);
    if (library)
        return library;
    prune(folder);
    return build_in_turn(entry, source, error);
}

void *kn_jit_load(const char *source, KnError *error) {
    KnScope scope = kn_scope_open();
    pthread_mutex_lock(&mutex);
    void *library = load(source, error);
    pthread_mutex_unlock(&mutex);
    kn_scope_close(scope);
    return library;
}

KnJitFunction *kn_jit_function(void *library, const char *name) {
    void *address = dlsym(library, name);
    KnJitFunction *function;
    memcpy(&function, &address, sizeof function); // ISO C has no cast between the two
    return function;
}

int64_t kn_jit_builds(void) {
    pthread_mutex_lock(&mutex);
    int64_t count = builds;
    pthread_mutex_unlock(&mutex);
    return count;
}
