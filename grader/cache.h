/// Compiles C through a cache that is keyed by content. An object's name is a hash of the compiler,
/// its flags, the source and every course header that the source reaches, so neither a file's time
/// nor a build that runs alongside can produce a stale object.
#pragma once

#include "jail.h"

/// A new path in a folder that is this run's own and is removed when it exits.
const char *temporary_path(const char *suffix);

/// For a child of fork: from now on, temporary paths are in `folder`, which the parent has made.
void use_run_folder(const char *folder);

/// Removes a file, or a folder with all that is in it.
void remove_tree(const char *path);

/// A temporary_path that holds `text`.
const char *temporary_file(const char *suffix, const char *text);

/// Where the cache keeps what has this key.
const char *cache_path(uint64_t key, const char *suffix);

/// The Makefile's compiler, followed by these flags.
Strings compiler_command(const char *flags);

/// Runs a build tool. Returns NULL if it succeeds, and otherwise what it printed.
const char *run_tool(Strings command);

/// Likewise in a jail, which may be NULL.
const char *run_tool_in(Jail *jail, Strings command, Strings reads, const char *output);

/// Moves a finished file into the cache in one step.
void publish(const char *temporary, const char *path);

typedef enum { C, CUDA, EMULATED_CUDA } Language;

typedef struct {
    const char *path; ///< the name in messages and stack traces
    const char *code;
    Strings command;  ///< the compiler and its flags
    Strings includes; ///< the only folders that #include "..." looks in

    const char *object;   ///< set by compile: the object file, or NULL if it does not compile
    const char *messages; ///< set by compile: the errors and warnings

    Language language;
    Jail *jail; ///< or NULL. What is compiled in a jail stays out of the cache.
} Unit;

/// The folder of `path`, and then `includes`.
Strings beside(const char *path, Strings includes);

/// The file that #include "name" finds in these folders, or NULL.
const char *find_header(const char *name, Strings includes);

void compile(Unit *unit);

/// Once a day, removes what has not been used for a week.
void prune_cache(void);
