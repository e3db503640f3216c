/// The course as its files describe it: each module's manifest (module.json) and the prototypes
/// in its headers. docs/adding-a-module.md gives both formats.
#pragma once

#include <jansson.h>

#include "text.h"

enum { MAX_MODULES = 32, MAX_EXERCISES = 96, MAX_FUNCTIONS = 256 };

/// The folder of reference solutions.
#define SOLUTIONS "solutions"

typedef struct {
    const char *name;
    double points;
    bool stretch;
    int gpu;            ///< 0, or the compute capability of the real GPU that it needs: 75, 80, 90
    const char *source; ///< the file that holds its functions: "tensor.c"
} Exercise;

/// A function that the student writes.
typedef struct {
    const char *name;
    const char *prototype; ///< as the header has it, without the semicolon
    const Exercise *exercise;
} Function;

/// A set of modules: bit n stands for module number n.
typedef uint32_t ModuleSet;

static inline bool in_set(ModuleSet set, int number) {
    return set >> number & 1;
}

typedef struct {
    int number;
    ModuleSet stack;  ///< this module, those it needs, and those they need
    const char *id;   ///< "07_optimizers"
    const char *name; ///< "optimizers"
    const char *summary;
    Strings sources;
    int n_exercises, n_functions;
    Exercise exercises[MAX_EXERCISES];
    Function functions[MAX_FUNCTIONS];
    json_t *kernels;  ///< each entry that it adds to the kernel table -> its function for it
    json_t *replaces; ///< likewise, each earlier module's entry for which it has a faster function
    json_t *cuda;     ///< likewise for the CUDA device; NULL unless the module has CUDA in it
} Module;

ModuleSet all_modules(void);

/// What a handout asks of its student (teach/handout.h). In the full course it is all 0.
typedef struct {
    ModuleSet assigned; ///< the modules that are marked
    ModuleSet own;      ///< those, and any earlier ones for which there is no reference here
    ModuleSet stretch;  ///< those in which a stretch exercise counts, and has become a core one
    int case_seconds;
} Homework;

extern Homework homework;

/// The modules that are there to be done: a handout's assigned ones, or else all.
ModuleSet open_modules(void);

/// Makes an exercise a core one, worth so much.
void set_exercise(const Module *module, int exercise, double points);

/// Those of the modules that are written in CUDA. A program without them needs nothing of CUDA's.
ModuleSet cuda_modules(ModuleSet among);

/// Every module but those that are written in CUDA.
ModuleSet cpu_modules(void);

/// The module with this number, which is in all_modules(). It is read on first use, which must be
/// on the main thread, together with those it needs.
const Module *module_numbered(int number);

/// The module that a user calls "07", "7", "optimizers" or "07_optimizers", or NULL.
const Module *find_module(const char *name);

/// Likewise, but dies with the choices.
const Module *module_named(const char *name);

/// The modules in a JSON list of their ids, and all that they need.
ModuleSet stack_of(const json_t *ids);

/// The modules that MODULE=`name` selects: one, or "all" the open ones.
ModuleSet modules_named(const char *name);

/// Walks a set in order: for (const Module *m = NULL; (m = next_module(set, m));)
const Module *next_module(ModuleSet set, const Module *previous);

/// NULL if there is none.
const Exercise *find_exercise(const Module *module, const char *name);
const Function *find_function(const Module *module, const char *name);

/// "modules/07_optimizers/" + name: one of the course's own files.
const char *module_file(const Module *module, const char *name);

/// One of the student's files, in a folder laid out like modules/.
const char *source_file(const char *folder, const Module *module, const char *source);

/// "views.h" for "views.c".
const char *header_of(const char *source);

/// A JSON file of the course; dies naming the line if it is broken.
json_t *read_json(const char *path);
