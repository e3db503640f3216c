/// Links a program from the runtime, a stack of modules and the program's own files.
#pragma once

#include "cuda.h"

typedef struct {
    bool release;                     ///< optimised, or else under the sanitizers
    ModuleSet modules;                ///< with all that they need
    const char *folders[MAX_MODULES]; ///< by number, where the sources are; NULL for SOLUTIONS
    ModuleSet plain;                  ///< modules whose faster kernels stay out of the kernel table
    bool overlay;      ///< a file that its folder lacks comes from SOLUTIONS, not from stubs
    bool stretch;      ///< compile the files of stretch exercises too
    Strings borrowed;  ///< paths of stretch files in `folders` that come from SOLUTIONS instead
    bool mpi;          ///< its world (runtime/world.h) is MPI's
    Strings files;     ///< the program's own sources, main among them
    Strings includes;  ///< and its own folders of headers
    Strings libraries; ///< and its own flags for the linker

    bool with_tests;      ///< they are tests, which need Check and are never optimised
    Strings wrapped;      ///< functions that their modules define under another name (wrappers.h)
    const char *wrappers; ///< C source that defines them in their place

    const Cuda *cuda; ///< for its CUDA modules; left out, it is chosen_cuda()

    const char *foreign_compiler; ///< with its flags, for build_foreign
    Strings without;              ///< names of modules' files whose stubs stand in for them

    Jail *jail;       ///< where the files in `folders` are compiled and linked, or NULL
    Strings prebuilt; ///< from prebuild, if it was called
} Recipe;

/// The start of an optimised program, with the kernels that KERNELS asks for.
Recipe release_recipe(ModuleSet modules);

/// The folders of headers that code on these modules may include.
Strings includes_for(ModuleSet modules);

/// Whether all of the exercises in one of a module's files are stretch exercises.
bool is_stretch_file(const Module *module, const char *source);

/// What the compiler said about one of a module's files.
typedef struct {
    const Module *module;
    const char *source;
    bool compiled;
    const char *messages;
} Diagnosis;

typedef struct {
    /// A module's file that is absent or does not compile is replaced by stubs. So this is NULL
    /// only if the link fails.
    const char *path;
    const char *link_messages;
    Diagnosis *diagnoses; ///< one for each module's file that exists
    int n_diagnoses;
    const Cuda *cuda; ///< NULL if it has no CUDA module
    uint64_t key;     ///< the same whenever it is built from the same code, outside a jail
} Program;

/// Dies if a file of the course itself does not compile.
Program build(Recipe recipe);

/// Likewise for another machine, which has none of the libraries. So of the runtime it takes only
/// what is in `files`. A helper that should have been static can clash here.
Program build_foreign(Recipe recipe);

/// For a test program that is built many times: the parts that do not come from `folders`, as
/// objects in which a module can reach nothing of the tests' own.
Strings prebuild(Recipe recipe);

/// For a library: one object with all of the recipe's code, whose only global names start with kn_.
/// Dies if any file does not compile.
const char *build_object(Recipe recipe);

/// The path of a program for which any file that does not compile is the end.
const char *build_or_die(Recipe recipe);
