#include "switched.h"

#include <stdlib.h>

#include "../cache.h"
#include "../diagnostics.h"
#include "../options.h"
#include "../parallel.h"

#define MUTANT_FILE "kn-mutant-"

// With KN_REACHED, a process appends to that file the number of each function's first mutant.
// The sanitizers do not watch kn_switch, or the emulator would take its variables for shared
// memory.
static const char prelude[] =
    "#include <fcntl.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    "static int kn_mutant, kn_reach_log = -1;\n"
    "__attribute__((constructor)) static void kn_choose_mutant(void) {\n"
    "    kn_mutant = getenv(\"KN_MUTANT\") ? atoi(getenv(\"KN_MUTANT\")) : -1;\n"
    "    if (getenv(\"KN_REACHED\"))\n"
    "        kn_reach_log = open(getenv(\"KN_REACHED\"), O_WRONLY | O_APPEND);\n"
    "}\n"
    "__attribute__((no_sanitize(\"address\", \"undefined\")))\n"
    "static int kn_switch(int first, int *seen) {\n"
    "    if (kn_reach_log >= 0 && !*seen && ++*seen)\n"
    "        dprintf(kn_reach_log, \"%d\\n\", first);\n"
    "    return kn_mutant;\n"
    "}\n";

static const char *between(const char *start, const char *end) {
    return prefix_of(start, (size_t)(end - start));
}

// A kernel's copy is a plain function, which each of the kernel's threads calls.
static const char *type_of_copy(FunctionTokens f) {
    const char *type = between(f.first->at, f.name->at), *global = strstr(type, "__global__");
    return global ? kn_format("%s%s", between(type, global), global + strlen("__global__")) : type;
}

// The 3 in the line marker makes it a system header, about which the compiler gives no warnings.
static const char *copy_of(const Mutant *m, int number) {
    FunctionTokens f = m->function;
    return kn_format("# 1 \"" MUTANT_FILE "%d\" 3\n%skn_mutant_%d%s%s%s\n", number, type_of_copy(f),
                     number, between(end_of(f.name), m->start), m->replacement,
                     between(m->end, end_of(f.close)));
}

// The function of mutants `first` to `end`, up to the start of its own body.
static const char *switch_among(const Switched *program, int first, int end) {
    FunctionTokens f = program->mutants.at[first].function;
    const char *head = between(f.first->at, f.open->at);
    Strings copies = {0}, cases = {0};
    for (int i = first; i < end; i++) {
        if (!program->can_run[i])
            continue;
        push(&copies, copy_of(&program->mutants.at[i], i));
        push(&cases, kn_format("case %d: return kn_mutant_%d(%s);\n", i, i, parameter_names(f)));
    }
    return kn_format("%s;\n%s# 1 \"switch\" 3\n%s{\nstatic int kn_seen;\n"
                     "switch (kn_switch(%d, &kn_seen)) {\n%s}\n",
                     head, join(copies, ""), head, first, join(cases, ""));
}

static int end_of_function(Mutants mutants, int first) {
    int end = first;
    while (end < mutants.count && mutants.at[end].function.name == mutants.at[first].function.name)
        end++;
    return end;
}

// Writes the file that mutant `first` is the first of, and returns the first of the next file.
static int write_switched(const Switched *program, const Module *module, int first,
                          const char *folder) {
    Mutants mutants = program->mutants;
    const char *source = mutants.at[first].source;
    const Token *token = mutants.at[first].function.first;
    while (*token->text)
        token--;
    const char *done = token->at;
    Strings parts = {0};
    push(&parts, prelude);
    for (int end; first < mutants.count && mutants.at[first].source == source; first = end) {
        end = end_of_function(mutants, first);
        push(&parts, between(done, mutants.at[first].function.first->at));
        push(&parts, switch_among(program, first, end));
        done = end_of(mutants.at[first].function.open);
    }
    push(&parts, done);
    write_text(source_file(folder, module, source), join(parts, ""));
    return first;
}

// Leaves out each mutant that the compiler has refused, and says whether there were any.
static bool drop_refused(Switched *program) {
    bool dropped = false;
    const Program *built = &program->grade->program;
    for (const Diagnosis *file = built->diagnoses; file < built->diagnoses + built->n_diagnoses;
         file++) {
        Strings lines = split_lines(file->compiled ? "" : file->messages);
        int count = 0;
        for (int i = 0; i < lines.count; i++)
            if (starts_with(lines.at[i], MUTANT_FILE) && strstr(lines.at[i], " error: ")) {
                program->can_run[strtol(lines.at[i] + strlen(MUTANT_FILE), NULL, 10)] = false;
                count++;
            }
        if (!file->compiled && count == 0)
            die("%s does not compile with its mutants:\n%s", file->source,
                compiler_summary(file->messages, "error"));
        dropped |= count > 0;
    }
    return dropped;
}

static Outcome run_with(const Switched *program, int exercise, const char *setting) {
    Grade grade = *program->grade;
    grade.request.settings = (Strings){&setting, 1};
    return run_exercise(&grade, exercise, 0);
}

static const char *record_path(const Switched *program, const char *name) {
    return kn_format("%s/%s", program->records, name);
}

// Named by all that a verdict depends on.
static const char *records_folder(const Grade *grade) {
    const char *expected = module_file(grade->request.module, "tests/expected.json");
    uint64_t key = hash_text(grade->program.key + grade->request.seed, read_text(expected));
    return cache_path(key, ".census");
}

static const char *recalled(const Switched *program, const char *name) {
    const char *path = record_path(program, name);
    return file_exists(path) ? read_text(path) : NULL;
}

static const char *reach_log(const Switched *program, int exercise) {
    const char *name = program->grade->request.module->exercises[exercise].name;
    if (recalled(program, name))
        return recalled(program, name);
    const char *log = temporary_file(".txt", "");
    Outcome outcome = run_with(program, exercise, kn_format("KN_REACHED=%s", log));
    if (outcome.verdict != PASSED)
        die("with no mutant on, %s is %s:\n%s", name, verdict_name(outcome.verdict),
            outcome.detail ? outcome.detail : "");
    write_text(record_path(program, name), read_text(log));
    return read_text(log);
}

static void find_reached(void *context, int exercise) {
    Switched *program = context;
    if (program->grade->request.module->exercises[exercise].gpu)
        return;
    Strings lines = split_lines(reach_log(program, exercise));
    for (int i = 0; i < lines.count && *lines.at[i]; i++) {
        int first = (int)strtol(lines.at[i], NULL, 10),
            end = end_of_function(program->mutants, first);
        for (int k = first; k < end; k++)
            program->reaches[exercise * program->mutants.count + k] = true;
    }
}

// The host's part of an exercise that needs a GPU compiles here, but none of its tests can run.
static bool is_left_to_gpu(const Switched *program, int mutant) {
    const Module *module = program->grade->request.module;
    const char *source = program->mutants.at[mutant].source;
    bool shares_file = false;
    for (int i = 0; i < module->n_exercises; i++) {
        if (program->reaches[i * program->mutants.count + mutant])
            return false;
        shares_file |= module->exercises[i].gpu && strcmp(module->exercises[i].source, source) == 0;
    }
    return shares_file;
}

Switched build_switched(const Module *module, Mutants mutants, bool resumes) {
    Switched program = {mutants, .can_run = kn_alloc((size_t)mutants.count),
                        .reaches = kn_alloc_zeroed((size_t)module->n_exercises * mutants.count)};
    memset(program.can_run, true, (size_t)mutants.count);
    // A folder that is named by its contents finds its objects again.
    uint64_t key = hash_text(0, module->id);
    for (int i = 0; i < mutants.count; i++)
        key = hash_text(key, mutants.at[i].id);
    Request request = {.module = module,
                       .folder = cache_path(key, ".mutants"),
                       .overlay = true,
                       .stretch = true,
                       .seed = kn_option_seed(),
                       .cuda = cuda_emulator()};
    do {
        for (int first = 0; first < mutants.count;)
            first = write_switched(&program, module, first, request.folder);
        program.grade = prepare_grade(request, test_recipe(&request));
    } while (drop_refused(&program));
    program.records = resumes ? records_folder(program.grade) : temporary_path("");
    parallel_for(module->n_exercises, find_reached, &program);
    for (int i = 0; i < mutants.count; i++)
        program.can_run[i] &= !is_left_to_gpu(&program, i);
    return program;
}

// The exercises of the mutant's own file are the likeliest to end it, so they go first.
static bool passes_all(const Switched *program, int mutant) {
    const Module *module = program->grade->request.module;
    const char *source = program->mutants.at[mutant].source;
    for (int own = 1; own >= 0; own--)
        for (int i = 0; i < module->n_exercises; i++)
            if (program->reaches[i * program->mutants.count + mutant] &&
                (strcmp(module->exercises[i].source, source) == 0) == own &&
                run_with(program, i, kn_format("KN_MUTANT=%d", mutant)).verdict != PASSED)
                return false;
    return true;
}

bool survives(const Switched *program, int mutant) {
    const char *name = kn_format("%d-%s", mutant, program->mutants.at[mutant].id);
    if (!recalled(program, name))
        write_text(record_path(program, name), passes_all(program, mutant) ? "survived" : "killed");
    return strcmp(recalled(program, name), "killed") != 0;
}
