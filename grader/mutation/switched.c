#include "switched.h"

#include <stdlib.h>

#include "../cache.h"
#include "../diagnostics.h"
#include "../options.h"
#include "../parallel.h"

#define MUTANT_FILE "kn-mutant-"

// With KN_REACHED, a process appends to that file the number of each function's first mutant.
static const char prelude[] =
    "#include <fcntl.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    "static int kn_mutant, kn_reach_log = -1;\n"
    "__attribute__((constructor)) static void kn_choose_mutant(void) {\n"
    "    kn_mutant = getenv(\"KN_MUTANT\") ? atoi(getenv(\"KN_MUTANT\")) : -1;\n"
    "    if (getenv(\"KN_REACHED\"))\n"
    "        kn_reach_log = open(getenv(\"KN_REACHED\"), O_WRONLY | O_APPEND);\n"
    "}\n"
    "#define KN_REACH(n) static int kn_seen; \\\n"
    "    if (kn_reach_log >= 0 && !kn_seen++) dprintf(kn_reach_log, \"%d\\n\", n)\n";

static const char *between(const char *start, const char *end) {
    return prefix_of(start, (size_t)(end - start));
}

// The 3 in the line marker makes it a system header, about which the compiler gives no warnings.
static const char *copy_of(const Mutant *m, int number) {
    Definition f = m->function;
    const char *type = between(f.first->at, f.name->at);
    bool is_static = strstr(type, "static") || strstr(type, "KN_INLINE"); // which expands to it
    return kn_format("# 1 \"" MUTANT_FILE "%d\" 3\n%s%skn_mutant_%d%s%s%s\n", number,
                     is_static ? "" : "static ", type, number, between(end_of(f.name), m->start),
                     m->replacement, between(m->end, end_of(f.close)));
}

// The function of mutants `first` to `end`, up to the start of its own body.
static const char *switch_among(const Switched *program, int first, int end) {
    Definition f = program->mutants.at[first].function;
    const char *head = between(f.first->at, f.open->at);
    Strings copies = {0}, cases = {0};
    for (int i = first; i < end; i++) {
        if (!program->compiles[i])
            continue;
        push(&copies, copy_of(&program->mutants.at[i], i));
        push(&cases, kn_format("case %d: return kn_mutant_%d(%s);\n", i, i, parameter_names(f)));
    }
    return kn_format("%s;\n%s# 1 \"switch\" 3\n%s{\nKN_REACH(%d);\nswitch (kn_mutant) {\n%s}\n",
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
                program->compiles[strtol(lines.at[i] + strlen(MUTANT_FILE), NULL, 10)] = false;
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

static void find_reached(void *context, int exercise) {
    Switched *program = context;
    const Exercise *named = &program->grade->request.module->exercises[exercise];
    if (named->gpu)
        return;
    const char *log = temporary_file(".txt", "");
    Outcome outcome = run_with(program, exercise, kn_format("KN_REACHED=%s", log));
    if (outcome.verdict != PASSED)
        die("with no mutant on, %s is %s:\n%s", named->name, verdict_name(outcome.verdict),
            outcome.detail ? outcome.detail : "");
    Strings lines = split_lines(read_text(log));
    for (int i = 0; i < lines.count && *lines.at[i]; i++) {
        int first = (int)strtol(lines.at[i], NULL, 10),
            end = end_of_function(program->mutants, first);
        for (int k = first; k < end; k++)
            program->reaches[exercise * program->mutants.count + k] = true;
    }
}

Switched build_switched(const Module *module, Mutants mutants) {
    Switched program = {mutants, .compiles = kn_alloc((size_t)mutants.count),
                        .reaches = kn_alloc_zeroed((size_t)module->n_exercises * mutants.count)};
    memset(program.compiles, true, (size_t)mutants.count);
    uint64_t key =
        hash_text(0, module->id); // a folder named by its contents finds its objects again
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
    parallel_for(module->n_exercises, find_reached, &program);
    return program;
}

// The exercises of the mutant's own file are the likeliest to end it, so they go first.
bool survives(const Switched *program, int mutant) {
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
