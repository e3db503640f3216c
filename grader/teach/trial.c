#include "trial.h"

#include "../comparison.h"
#include "../hints.h"
#include "../loop/meter.h"
#include "../report.h"

// A seed may draw a case so ill-conditioned that the reference fails it. The next is tried then.
enum { SEEDS_TRIED = 5 };

static bool counts(const Kit *kit, int exercise) {
    return is_set(kit->assignment, kit->module, exercise);
}

// The sandbox counts the time for which a test is idle. Check's own limit would also count the time
// for which the machine is busy with something else.
static Request request_for(const Kit *kit, Sandbox *sandbox, const char *folder) {
    Request request = {.module = kit->module,
                       .folder = folder,
                       .own_stack = true,
                       .borrowed = ~student_modules(kit->assignment),
                       .cuda = cuda_emulator(),
                       .jail = &sandbox->jail};
    for (int i = 0; i < kit->module->n_exercises; i++)
        request.stretch |= kit->module->exercises[i].stretch && counts(kit, i);
    push(&request.settings, kn_format("KN_CASE_SECONDS=%d", sandbox->limits.case_seconds));
    push(&request.settings, "KN_RECEIPTS=1");
    if (sandbox->kind != NO_SANDBOX)
        push(&request.settings, "CK_TIMEOUT_MULTIPLIER=1000");
    return request;
}

static Grade *build_on(Request request, Recipe recipe, Strings prebuilt) {
    recipe.prebuilt = prebuilt;
    return prepare_grade(request, recipe);
}

// Extra tests are only in a second program, so that no run with visible feedback can print them.
static Grade *hidden_program(const Kit *kit, Grade *visible) {
    return kit->hidden.count
               ? build_on(visible->request, test_recipe(&visible->request), kit->hidden)
               : visible;
}

static Outcome with_limit(Outcome outcome, const Sandbox *sandbox) {
    if (!sandbox->limit)
        return outcome;
    bool is_slow = sandbox->limit == TIME_LIMIT || sandbox->limit == IDLE_LIMIT;
    return (Outcome){is_slow ? TIMED_OUT : CRASHED, .detail = limit_text(sandbox)};
}

static SeededRun run_from(const Grade *grade, Sandbox *sandbox, int exercise, uint64_t seed,
                          int first) {
    Grade *seeded = limited_to(grade, (Cases){.seed = seed});
    const char *outputs = seeded->emitted[exercise] = temporary_path(".tsv");
    sandbox->limit = NO_LIMIT;
    return (SeededRun){with_limit(run_exercise(seeded, exercise, first), sandbox), outputs};
}

// Only seeded tests depend on the seed, and they come last. An extra test may be of any kind.
static SeededRun run_hidden(const Kit *kit, const Grade *grade, Sandbox *sandbox, int exercise) {
    const Grade listed = {.tests = kit->hidden_tests};
    int first = kit->hidden.count ? 0 : first_test(&listed, "kind", "seeded");
    return run_from(grade, sandbox, exercise, kit->seeds[exercise], first);
}

// Student code is told this seed. Each exercise has its own, from which the secret does not follow
// by running the steps backwards.
static uint64_t seed_for(const Kit *kit, int exercise, int attempt) {
    uint64_t secret = secret_seed(kit->assignment);
    const char *name =
        kn_format("%s %s %d", kit->module->id, kit->module->exercises[exercise].name, attempt);
    return (kn_random_mix(hash_text(secret, name)) + kn_random_mix(secret)) >> 1;
}

static const char *outputs_or_die(Grade *reference, int exercise, SeededRun run) {
    reference->outcomes[exercise] = run.outcome;
    if (run.outcome.verdict != PASSED)
        die("the reference solution of %s does not pass, so nothing was marked. Is a limit in the "
            "course file too low, or an extra test wrong?\n  %s\n%s%s",
            reference->request.module->id, headline(reference, exercise),
            indented(failure_text(reference, exercise), 2),
            run.outcome.place ? kn_format("  The test: %s", run.outcome.place) : "");
    return run.outputs;
}

static void choose_hidden_cases(Kit *kit, Grade *reference, Sandbox *sandbox, int exercise) {
    SeededRun run = {0};
    for (int attempt = 0; attempt < SEEDS_TRIED && run.outcome.verdict != PASSED; attempt++) {
        kit->seeds[exercise] = seed_for(kit, exercise, attempt);
        run = run_hidden(kit, reference, sandbox, exercise);
    }
    kit->hidden_outputs[exercise] = outputs_or_die(reference, exercise, run);
}

// A test under a misspelt name would never run, and so pass everybody.
static void check_extra_tests(const Kit *kit) {
    Strings files = {0}, extra = kit->assignment->extra_tests[kit->module->number];
    const char *name, *file;
    int line;
    for (size_t i = 0; json_unpack(json_array_get(kit->hidden_tests, i), "{s:s, s:s, s:i}",
                                   "exercise", &name, "file", &file, "line", &line) == 0;
         i++) {
        if (!find_exercise(kit->module, name))
            die("%s:%d: %s has no exercise \"%s\"", file, line, kit->module->id, name);
        push(&files, file);
    }
    for (int i = 0; kit->hidden_tests && i < extra.count; i++)
        if (!has_item(files, extra.at[i]))
            die("%s holds no test", extra.at[i]);
}

// None of this is a student's, so it needs no jail. With one, the build takes a file at a time, as
// a small container needs, where the processors that it sees are those of a far larger machine.
static void prebuild_kit(Kit *kit, Request request, SandboxKind kind) {
    if (kind != OTHER_USER)
        request.jail = NULL;
    Recipe recipe = test_recipe(&request);
    kit->visible = prebuild(recipe);
    Strings extra = kit->assignment->extra_tests[kit->module->number];
    push_all(&recipe.files, extra);
    push(&recipe.includes, module_file(kit->module, "tests"));
    if (extra.count)
        kit->hidden = prebuild(recipe);
    if (kit->assignment->leaderboard)
        kit->metered = prebuild(metered_recipe(&request));
}

Kit *prepare_kit(const Assignment *assignment, const Module *module, Sandbox sandbox) {
    Kit *kit = kn_memdup(&(Kit){.assignment = assignment, .module = module}, sizeof *kit);
    Request request = request_for(kit, &sandbox, SOLUTIONS);
    push(&request.settings, "KN_OTHER_DRAWS=1");
    prebuild_kit(kit, request, sandbox.kind);
    Grade *visible = build_on(request, test_recipe(&request), kit->visible);
    Grade *hidden = hidden_program(kit, visible);
    kit->hidden_tests = hidden->tests;
    check_extra_tests(kit);
    for (int i = 0; i < module->n_exercises; i++) {
        if (!counts(kit, i))
            continue;
        kit->visible_outputs[i] = outputs_or_die(visible, i, run_from(visible, &sandbox, i, 0, 0));
        choose_hidden_cases(kit, hidden, &sandbox, i);
    }
    return kit;
}

// The name comes from the student's process, so only one of the course's own is passed on.
static const char *known_hint(const Module *module, const char *name) {
    return name && find_hint(module, name).text ? name : NULL;
}

static Finding visible_finding(Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    if (outcome->verdict == PASSED)
        return (Finding){PASSED, "", NULL};
    return (Finding){outcome->verdict,
                     kn_format("%s\n%s", headline(grade, exercise), failure_text(grade, exercise)),
                     known_hint(grade->request.module, outcome->hint)};
}

// The student's file may be large, so it is kept neither in memory nor on the disk. Nor is the
// difference, which nobody is shown.
static Outcome judged(SeededRun run, const char *reference_outputs) {
    KnScope scope = kn_scope_open();
    Outcome outcome = judge_seeded(run, reference_outputs).outcome;
    kn_scope_close(scope);
    remove(run.outputs);
    return outcome;
}

// Symbols are slow to read, so as at home only one failure gets the lines of its stack trace.
Trial *try_visible(const Kit *kit, Sandbox sandbox, const char *folder) {
    Trial *trial = kn_memdup(&(Trial){.kit = kit, .sandbox = sandbox}, sizeof *trial);
    Request request = request_for(kit, &trial->sandbox, folder);
    Grade *grade = trial->grade = build_on(request, test_recipe(&request), kit->visible);
    grade->before_main = with_limit(grade->before_main, &trial->sandbox);
    for (int i = 0; i < kit->module->n_exercises; i++) {
        if (!counts(kit, i))
            continue;
        SeededRun run = run_from(grade, &trial->sandbox, i, 0, 0);
        grade->outcomes[i] = run.outcome;
        trial->agrees[i] = judged(run, kit->visible_outputs[i]).verdict == PASSED;
    }
    if (next_exercise(grade) >= 0)
        explain_failure(grade, next_exercise(grade));
    for (int i = 0; i < kit->module->n_exercises; i++)
        if (counts(kit, i))
            trial->visible[i] = visible_finding(grade, i);
    return trial;
}

static const char *title_of(const Kit *kit, int exercise, int test) {
    const char *name, *title;
    bool is_listed = json_unpack(json_array_get(kit->hidden_tests, (size_t)test), "{s:s, s:s}",
                                 "exercise", &name, "title", &title) == 0;
    return is_listed && strcmp(name, kit->module->exercises[exercise].name) == 0 ? title : NULL;
}

// Any text of a hidden run could hold its seed. So the words here are all the course's own, and the
// run only chooses among them.
static Finding hidden_finding(const Kit *kit, int exercise, Outcome outcome) {
    if (outcome.verdict == PASSED)
        return (Finding){PASSED, "", NULL};
    const char *title = outcome.title ? title_of(kit, exercise, outcome.test) : NULL;
    const char *hint = known_hint(kit->module, outcome.hint);
    return (Finding){
        outcome.verdict,
        kn_format("%s passes the visible tests, but not the hidden ones: %s.\n%s%s"
                  "To try other cases: make check MODULE=%02d ONLY=%s SEED=1, and other seeds.\n",
                  kit->module->exercises[exercise].name, verdict_name(outcome.verdict),
                  title ? kn_format("The test: %s\n", title) : "",
                  hint ? kn_format("\n%s\n\n", find_hint(kit->module, hint).text) : "",
                  kit->module->number, kit->module->exercises[exercise].name),
        hint};
}

// The visible run's outputs are judged too, so it cannot pass merely by saying that it did.
static Outcome judge_hidden(Trial *trial, const Grade *program, int exercise) {
    const Kit *kit = trial->kit;
    if (!trial->agrees[exercise])
        return (Outcome){.verdict = WRONG};
    SeededRun hidden = run_hidden(kit, program, &trial->sandbox, exercise);
    return judged(hidden, kit->hidden_outputs[exercise]);
}

void try_hidden(Trial *trial) {
    const Grade *program = NULL;
    for (int i = 0; i < trial->kit->module->n_exercises; i++) {
        trial->hidden[i] =
            (Finding){NOT_RUN, "Not run: the visible tests must pass first.\n", NULL};
        if (trial->visible[i].verdict != PASSED)
            continue;
        if (!program)
            program = hidden_program(trial->kit, trial->grade);
        trial->hidden[i] = hidden_finding(trial->kit, i, judge_hidden(trial, program, i));
    }
}

double timed_seconds(Trial *trial) {
    const Kit *kit = trial->kit;
    for (int i = 0; i < kit->module->n_exercises; i++)
        if (counts(kit, i) && trial->visible[i].verdict != PASSED)
            return 0;
    Request request = trial->grade->request;
    const Grade *metered = build_on(request, metered_recipe(&request), kit->metered);
    double seconds = 0;
    for (int i = 0; i < kit->module->n_exercises; i++) {
        Cost cost = counts(kit, i) ? measure(metered, i) : (Cost){.measured = true};
        if (!cost.measured)
            return 0;
        seconds += cost.seconds;
    }
    return isfinite(seconds) ? seconds : 0;
}
