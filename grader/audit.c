// `make audit` proves the course itself: stubs earn nothing, solutions earn everything, and each
// known mistake fails with its own hint, as do nearly all mechanical mutants. It prints TAP, and
// never reads a student's files.
// With ONLY=NAME it shows one mistake's failure as a student would see it.
#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>

#include "cache.h"
#include "commands.h"
#include "hints.h"
#include "mistakes.h"
#include "mutation/mutation.h"
#include "options.h"
#include "parallel.h"
#include "report.h"
#include "request.h"
#include "steps.h"
#include "stubs.h"

enum { FEWEST_MISTAKES = 8 };

static atomic_int failures;

static void skip(const Module *module, const char *claim, const Exercise *exercise) {
    printf("# not run - %s: %s needs %s\n", module->id, claim, hardware_for(exercise));
}

// `problem` is NULL if the claim holds.
static void record(const Module *module, const char *claim, const char *problem) {
    Strings lines = split_lines(problem ? problem : "");
    printf("%sok - %s: %s\n%s", problem ? "not " : "", module->id, claim,
           problem ? kn_format("# %s\n", join(lines, "\n# ")) : "");
    failures += problem != NULL;
}

static const char *describe(Grade *grade, int exercise) {
    explain_failure(grade, exercise);
    const Outcome *outcome = &grade->outcomes[exercise];
    return kn_format("%s: %s, with the hint %s, at %s\n%s",
                     grade->request.module->exercises[exercise].name,
                     verdict_name(outcome->verdict), outcome->hint ? outcome->hint : "(none)",
                     outcome->place ? outcome->place : "no test",
                     outcome->verdict == PASSED ? "" : failure_text(grade, exercise));
}

static const char *find_unexpected(Grade *grade, Verdict expected) {
    for (int i = 0; i < grade->request.module->n_exercises; i++)
        if (grade->outcomes[i].verdict != expected && grade->outcomes[i].verdict != NEEDS_GPU)
            return describe(grade, i);
    return NULL;
}

static int count_tests(const Grade *grade, const char *exercise, const char *kind) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(grade->tests); i++) {
        const char *its_exercise = "", *its_kind = "";
        json_unpack(json_array_get(grade->tests, i), "{s:s, s:s}", "exercise", &its_exercise,
                    "kind", &its_kind);
        count += (!exercise || strcmp(exercise, its_exercise) == 0) &&
                 (!kind || strcmp(kind, its_kind) == 0);
    }
    return count;
}

static const char *find_missing_tests(const Grade *grade) {
    const Module *module = grade->request.module;
    int claimed = 0;
    for (int i = 0; i < module->n_exercises; i++) {
        const char *name = module->exercises[i].name;
        if (!count_tests(grade, name, "example") || !count_tests(grade, name, "seeded"))
            return kn_format("%s needs an EXAMPLE and a SEEDED test", name);
        if (grade->outcomes[i].verdict != NEEDS_GPU &&
            (!grade->emitted[i] || !*read_output(grade->emitted[i])))
            return kn_format("the seeded cases of %s emit nothing", name);
        claimed += count_tests(grade, name, NULL);
    }
    if (claimed != count_tests(grade, NULL, NULL))
        return "a test names an exercise that is not in module.json, so it never runs";
    return count_tests(grade, NULL, "torch") ? NULL : "there is no TORCH test";
}

// Whether the chapter has a heading that a forge would give this anchor.
static bool has_section(const char *reading) {
    const char *path = prefix_of(reading, strcspn(reading, "#"));
    Strings lines = split_lines(file_exists(path) ? read_text(path) : "");
    for (int i = 0; i < lines.count; i++) {
        Strings anchor = {0};
        const char *heading = lines.at[i][0] == '#' ? strchr(lines.at[i], ' ') : NULL;
        for (const char *c = heading ? heading + 1 : ""; *c; c++)
            if (isalnum((unsigned char)*c) || strchr(" -_", *c))
                push(&anchor, kn_format("%c", *c == ' ' ? '-' : tolower((unsigned char)*c)));
        if (strcmp(reading, kn_format("%s#%s", path, join(anchor, ""))) == 0)
            return true;
    }
    return false;
}

// The hints that the module can show: each exercise's, and the names in its tests' calls.
static Strings hints_in_use(const Module *module) {
    static const char *const calls[] = {" hint(\"", " suspect(\"", " suspect_number(\""};
    Strings names = {0}, files = find_files(module_file(module, "tests/*.c"));
    for (int i = 0; i < module->n_exercises; i++)
        push(&names, module->exercises[i].name);
    for (int f = 0; f < files.count; f++)
        for (size_t c = 0; c < sizeof calls / sizeof *calls; c++)
            for (const char *at = read_text(files.at[f]); (at = strstr(at, calls[c]));) {
                at += strlen(calls[c]);
                push(&names, prefix_of(at, strcspn(at, "\"")));
            }
    return names;
}

static const char *find_broken_hints(const Module *module) {
    Strings used = hints_in_use(module), written = hint_names(module), problems = {0};
    for (int i = 0; i < used.count; i++)
        if (!has_item(written, used.at[i]))
            push(&problems, kn_format("hints.md lacks %s", used.at[i]));
    for (int i = 0; i < written.count; i++) {
        Hint hint = find_hint(module, written.at[i]);
        if (!has_item(used, written.at[i]))
            push(&problems, kn_format("no test shows %s", written.at[i]));
        if (!hint.text || !hint.reading || !has_section(hint.reading))
            push(&problems, kn_format("%s needs text, and a link to a section", written.at[i]));
    }
    return problems.count ? join(problems, "\n") : NULL;
}

static Grade *grade_folder(const Module *module, const char *folder, bool is_mistake,
                           const Cuda *cuda) {
    return grade_module((Request){.module = module,
                                  .folder = folder,
                                  .stretch = true,
                                  .seed = kn_option_seed(),
                                  .overlay = is_mistake,
                                  .stop_at_failure = is_mistake,
                                  .emit = !is_mistake,
                                  .cuda = cuda});
}

static const char *find_miss(const Module *module, Mistake mistake, const Cuda *cuda) {
    if (mistake.error)
        return mistake.error;
    Grade *grade = grade_folder(module, mistake.folder, true, cuda);
    int shown = next_exercise(grade);
    if (shown < 0)
        return "it passes every test";
    const Outcome *outcome = &grade->outcomes[shown];
    if (kn_option("ONLY", NULL))
        print_failure(grade, shown);
    bool as_expected = strcmp(verdict_name(outcome->verdict), mistake.verdict) == 0 &&
                       outcome->hint && strcmp(outcome->hint, mistake.name) == 0;
    return as_expected ? NULL : describe(grade, shown);
}

typedef struct {
    const Module *module;
    Strings patches;
} Mistakes;

static void audit_mistake(void *context, int number) {
    const Mistakes *all = context;
    Mistake mistake = apply_mistake(all->module, all->patches.at[number]);
    const Exercise *on_gpu = mistake.gpu ? &(Exercise){.gpu = mistake.gpu} : NULL;
    if (on_gpu && !mistake.error && !can_run(chosen_cuda(), on_gpu)) {
        skip(all->module, kn_format("the mistake %s", mistake.name), on_gpu);
        return;
    }
    if (mistake.needs_openmp && !mistake.error &&
        !has_item(split_words(kn_option("CHECK_FLAGS", "")), "-fopenmp")) {
        printf("# not run - %s: the mistake %s needs OpenMP\n", all->module->id, mistake.name);
        return;
    }
    // On a GPU, a race or a stray access need not show.
    record(all->module, kn_format("%s is %s, with its hint", mistake.name, mistake.verdict),
           find_miss(all->module, mistake, on_gpu ? chosen_cuda() : cuda_emulator()));
}

static void audit_variants(const Module *module) {
    Strings patches = find_variants(module);
    for (int i = 0; i < patches.count; i++) {
        Mistake variant = apply_mistake(module, patches.at[i]);
        const char *problem = variant.error;
        if (!problem)
            problem = find_unexpected(grade_folder(module, variant.folder, true, NULL), PASSED);
        record(module, kn_format("the variant %s earns everything", variant.name), problem);
    }
}

// A sample is too small to hold to the module's rate, so it is held to survivors.tsv. One survivor
// in twenty may lack a row there, since a race or a stray read is not noticed in every run.
static void audit_mutants(const Module *module) {
    Tally tally = run_mutants(module);
    const char *unclassified = join(tally.unclassified, "\n");
    printf("# %s: %s\n", module->id, tally_text(tally));
    if (is_census()) {
        record(module, "95% of the mutants that break the contract fail",
               contract_rate(tally) < 0.95 ? "see survivors.tsv" : NULL);
        record(module, "every survivor has a class", *unclassified ? "see survivors.tsv" : NULL);
        return;
    }
    record(module, "a sample of mutants fails, but for those in survivors.tsv",
           19 * tally.unclassified.count > tally.killed ? unclassified : NULL);
    record(module, "each row of survivors.tsv has a mutant and a class",
           tally.stale.count ? kn_format("not %s: run the audit with MUTANTS=all",
                                         shortened(join(tally.stale, " "), 60))
                             : NULL);
}

static void audit_module(const Module *module) {
    Grade *solution = grade_folder(module, SOLUTIONS, false, NULL);
    for (int i = 0; i < module->n_exercises; i++)
        if (solution->outcomes[i].verdict == NEEDS_GPU)
            skip(module, kn_format("the exercise %s", module->exercises[i].name),
                 &module->exercises[i]);
    record(module, "the solution earns everything", find_unexpected(solution, PASSED));
    record(module, "every kind of test is there", find_missing_tests(solution));
    const char *stubs = temporary_path("");
    write_stubs(module, stubs);
    record(module, "stubs earn nothing",
           find_unexpected(grade_folder(module, stubs, false, NULL), TO_DO));
    record(module, "every hint is written, used and linked", find_broken_hints(module));
    record(module, "every exercise has its idea and pseudocode", find_broken_steps(module));
    Mistakes mistakes = {module, find_mistakes(module)};
    record(module, kn_format("it has at least %d mistakes", FEWEST_MISTAKES),
           mistakes.patches.count < FEWEST_MISTAKES ? "too few" : NULL);
    parallel_for(mistakes.patches.count, audit_mistake, &mistakes);
    audit_variants(module);
}

static void audit_one_mistake(ModuleSet modules, const char *name) {
    Strings choices = {0};
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        Strings patches = find_mistakes(module);
        for (int i = 0; i < patches.count; i++) {
            const char *file = file_name(patches.at[i]);
            push(&choices, prefix_of(file, strcspn(file, ".")));
            if (strcmp(choices.at[choices.count - 1], name) == 0) {
                audit_mistake(&(Mistakes){module, patches}, i);
                return;
            }
        }
    }
    die("ONLY=%s matches no mistake. The choices are:\n  %s", name, join(choices, "\n  "));
}

static int audit_whole(Request request) {
    if (!is_census())
        audit_module(request.module);
    audit_mutants(request.module);
    return failures ? FAILS : PASSES;
}

bool audit_command(void) {
    ModuleSet modules = modules_named(kn_option("MODULE", "all"));
    if (kn_option("ONLY", NULL)) {
        audit_one_mistake(modules, kn_option("ONLY", NULL));
        return failures == 0;
    }
    bool all_pass = true;
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        int status = in_child(audit_whole, (Request){.module = module});
        if (status != PASSES && status != FAILS)
            die("the audit of %s stopped early", module->id);
        all_pass &= status == PASSES;
    }
    return all_pass;
}

// One build serves every seed.
static void audit_seeds(const Module *module) {
    Request request = {
        .module = module, .folder = SOLUTIONS, .stretch = true, .seed = kn_option_seed()};
    if (kn_option("THREADS", NULL))
        push(&request.settings,
             kn_format("OMP_NUM_THREADS=%d", (int)kn_option_number("THREADS", 1, 1, 1024)));
    int64_t seeds = kn_option_number("SEEDS", 1, 1, INT32_MAX);
    Grade *grade = prepare_grade(request, test_recipe(&request));
    for (int64_t i = 0; i < seeds; i++, grade->request.seed++) {
        run_exercises(grade);
        const char *claim = kn_format("the solution earns everything with SEED=%llu",
                                      (unsigned long long)grade->request.seed);
        record(module, claim, find_unexpected(grade, PASSED));
    }
}

bool audit_seeds_command(void) {
    ModuleSet modules = modules_named(kn_option("MODULE", "all"));
    for (const Module *module = NULL; (module = next_module(modules, module));)
        audit_seeds(module);
    return failures == 0;
}
