#include "standing.h"

#include "cache.h"
#include "options.h"
#include "stubs.h"

static Standing standing_in(const Grade *grade) {
    int next = next_exercise(grade);
    return (Standing){score_of(grade), next < 0 ? NULL : &grade->request.module->exercises[next]};
}

static uint64_t hash_files(uint64_t hash, Strings paths) {
    for (int i = 0; i < paths.count; i++)
        hash = hash_text(hash, file_exists(paths.at[i]) ? read_text(paths.at[i]) : "");
    return hash;
}

// Everything that decides the grade is in the name of the file that remembers it.
static const char *memo_path(const Module *module, const char *folder) {
    Strings paths = find_files("grader/support/*.[ch]");
    push_all(&paths, find_files(module_file(module, "*.h")));
    push_all(&paths, find_files(module_file(module, "module.json")));
    push_all(&paths, find_files(module_file(module, "tests/*.[cj]*")));
    ModuleSet linked = (module->stack & homework.own) | 1U << module->number;
    for (const Module *own = NULL; (own = next_module(linked, own));)
        for (int i = 0; i < own->sources.count; i++)
            push(&paths, source_file(folder, own, own->sources.at[i]));
    return cache_path(hash_files(hash_text(0, kn_option("COMPILER_ID", "")), paths), ".verdicts");
}

static bool is_untouched(const Module *module, const char *folder) {
    for (int i = 0; i < module->n_functions; i++)
        if (!is_unwritten(module, &module->functions[i], folder))
            return false;
    return true;
}

// A memo has one digit for each exercise: its Verdict.
static Grade *recall(const Module *module, const char *folder, const char *memo) {
    Grade *grade = kn_alloc_zeroed(sizeof *grade);
    grade->request = (Request){.module = module, .folder = folder};
    for (int i = 0; i < module->n_exercises; i++)
        if (is_graded(&grade->request, &module->exercises[i]))
            grade->outcomes[i].verdict = memo ? (Verdict)(memo[i] - '0') : TO_DO;
    return grade;
}

Grade *grade_and_remember(Request request) {
    const char *path = memo_path(request.module, request.folder);
    Grade *grade = grade_module(request);
    char memo[MAX_EXERCISES + 1] = "";
    for (int i = 0; i < request.module->n_exercises; i++)
        memo[i] = (char)('0' + grade->outcomes[i].verdict);
    bool saved_meanwhile = strcmp(path, memo_path(request.module, request.folder)) != 0;
    if (!request.only && !request.own_stack && !request.stretch && !saved_meanwhile)
        publish(temporary_file(".verdicts", memo), path);
    return grade;
}

Standing standing_of(const Module *module, const char *folder) {
    if (is_untouched(module, folder))
        return standing_in(recall(module, folder, NULL));
    const char *path = memo_path(module, folder);
    if (file_exists(path))
        return standing_in(recall(module, folder, read_text(path)));
    return standing_in(grade_and_remember((Request){.module = module, .folder = folder}));
}

// No module needs the one on CUDA, so until the student starts it, it comes after all the others.
const Module *current_module(const char *folder) {
    const Module *put_off = NULL;
    for (const Module *module = NULL; (module = next_module(open_modules(), module));)
        if (module->cuda && is_untouched(module, folder))
            put_off = module;
        else if (standing_of(module, folder).next)
            return module;
    return put_off;
}
