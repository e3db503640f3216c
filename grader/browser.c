// `make browser`: builds the framework twice. As WebAssembly it runs in the page, and natively it
// reads the saved models and writes that page. examples/browser/README.md has the picture.
#include <stdio.h>

#include "commands.h"
#include "milestone.h"
#include "options.h"
#include "process.h"

#define WASM_FLAGS                                                                                 \
    "-std=c11 -D_DEFAULT_SOURCE -D_XOPEN_SOURCE=700 -O3 -fno-math-errno -fopenmp-simd "            \
    "-D_Thread_local= -msimd128 -mbulk-memory -mnontrapping-fptoint"

// A library with no main. Its stack is as large as a native one, and traps when it overflows.
#define WASM_LINK_FLAGS                                                                            \
    "-mexec-model=reactor -Wl,--export-dynamic,--strip-all,--stack-first,-z,stack-size=8388608"

// The parts of the runtime that need no system, and the files that define the two models. The
// linker drops whatever else is in those.
#define WASM_FILES                                                                                 \
    "runtime/device.c runtime/dict.c runtime/dtype.c runtime/error.c runtime/interner.c "          \
    "runtime/ints.c runtime/launch.c runtime/memory.c runtime/object.c runtime/precision.c "       \
    "runtime/random.c runtime/shape.c runtime/threads.c runtime/formats/vocabulary.c "             \
    "milestones/shared/classifier.c milestones/shared/digits_recipe.c "                            \
    "milestones/shared/20_transformer/variant.c "                                                  \
    "examples/browser/models.c examples/browser/exports.c"

static void require_saved(const char *name, const char *variant, const char *file) {
    const char *path = kn_format("%s/%s%s%s/%s", kn_option("OUT", "out"), name, *variant ? "/" : "",
                                 variant, file);
    if (!file_exists(path))
        die("there is no %s. Train it first: make milestone NAME=%s%s%s", path, name,
            *variant ? " VARIANT=" : "", variant);
}

static const char *build_wasm(Recipe recipe) {
    recipe.foreign_compiler = kn_format("%s " WASM_FLAGS, kn_option("WASM_CC", ""));
    recipe.libraries = split_words(WASM_LINK_FLAGS);
    recipe.files = split_words(WASM_FILES);
    recipe.without = split_words("prefetch.c"); // there are no threads
    Program program = build_foreign(recipe);
    for (int i = 0; i < program.n_diagnoses; i++)
        if (!program.diagnoses[i].compiled)
            die("this does not compile for WebAssembly, which has no threads and no x86 or Arm "
                "intrinsics:\n%s",
                program.diagnoses[i].messages);
    if (!program.path)
        die("this does not link for WebAssembly:\n%s%s", program.link_messages,
            strstr(program.link_messages, "duplicate symbol")
                ? "Here all modules share their names, so make that helper static."
                : "");
    return program.path;
}

bool browser_command(void) {
    require_saved("digits", "", "model.safetensors");
    require_saved("shakespeare", kn_option("VARIANT", ""), "model.safetensors");
    require_saved("shakespeare", kn_option("VARIANT", ""), "sizes.json");
    puts("browser: both models on one page, as WebAssembly");
    Recipe recipe = recipe_like("shakespeare", source_option());
    const char *wasm = build_wasm(recipe);
    push_all(&recipe.files, split_words("examples/browser/models.c examples/browser/pack.c"));
    return kn_run((KnCommand){.argv = KN_ARGV(build_or_die(recipe), wasm)}) == 0;
}
