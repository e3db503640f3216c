// `make watch`: grades again whenever a file's content changes.
//
// It polls, since no notification reaches WSL2 from a Windows drive, and an editor that saves by
// renaming leaves a notification on the old file. The grader never frees its texts, so all that
// allocates happens in child processes, and this one can run for days.
#include <stdio.h>
#include <time.h>

#include "../options.h"
#include "../report.h"
#include "../request.h"
#include "../standing.h"
#include "inspect.h"
#include "loop.h"

enum { POLL_MS = 250, SETTLE_MS = 40 };

// What else a child may exit with.
enum { NONE_LEFT = PASSES + 1, FIRST_MODULE_NUMBER };

static void pause_for(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static Strings watched_files(const Request *request) {
    Strings paths = {0};
    ModuleSet modules = request->own_stack ? request->module->stack : 1U << request->module->number;
    modules |= request->module->stack & homework.own;
    for (const Module *module = NULL; (module = next_module(modules, module));)
        for (int i = 0; i < module->sources.count; i++)
            push(&paths, source_file(request->folder, module, module->sources.at[i]));
    return paths;
}

static uint64_t fingerprint(Strings paths) {
    uint64_t hash = 0;
    for (int i = 0; i < paths.count; i++) {
        char block[4096];
        FILE *file = fopen(paths.at[i], "rb");
        for (size_t length = 1; file && length; hash = hash_text(hash, block))
            block[length = fread(block, 1, sizeof block - 1, file)] = '\0';
        hash = hash_text(hash, file && fclose(file) == 0 ? "there" : "absent");
    }
    return hash;
}

// In the middle of a save a file may be absent or half written, so a change must hold for a moment.
static void wait_for_change(Strings paths, uint64_t graded) {
    for (uint64_t now = graded, last = graded; now == graded || now != last;) {
        pause_for(now == graded ? POLL_MS : SETTLE_MS);
        last = now;
        now = fingerprint(paths);
    }
}

static void clear_screen(void) {
    fputs(kn_is_terminal() ? "\033[H\033[2J" : "\n", stdout);
}

static const Module *just_passed; // to be named above the next module's first grade

static int grade_once(Request request) {
    Grade *grade = grade_and_remember(request);
    int exercise = next_exercise(grade);
    clear_screen();
    if (just_passed)
        printf("%s %s passes. Next, read %s\n\n", mark_of(PASSED), just_passed->id,
               module_file(request.module, "README.md"));
    puts(score_line(request.module, score_of(grade)));
    if (exercise >= 0) {
        print_failure(grade, exercise);
        print_first_nan(grade, exercise);
        print_next_commands(grade, exercise);
    }
    return exercise < 0 ? PASSES : FAILS;
}

static int find_next_module(Request request) {
    for (const Module *module = request.module; (module = next_module(open_modules(), module));)
        if (standing_of(module, request.folder).next)
            return FIRST_MODULE_NUMBER + module->number;
    return NONE_LEFT;
}

// Returns once the module passes, unless it is to `stay`.
static void watch_module(Request request, bool stay) {
    Strings paths = watched_files(&request);
    const char *footer = styled(
        KN_DIM, kn_format("Watching %s/%s. Ctrl-C stops.", request.folder, request.module->id));
    for (;; just_passed = NULL) {
        uint64_t graded = fingerprint(paths); // first, so that a save during the grading counts
        if (in_child(grade_once, request) == PASSES && !stay)
            return;
        printf("\n%s\n", footer);
        wait_for_change(paths, graded);
    }
}

static int find_current_module(Request request) {
    (void)request;
    return FIRST_MODULE_NUMBER + single_request().module->number;
}

bool watch_command(void) {
    Request request = request_from_options();
    int next = in_child(find_current_module, request);
    for (; next >= FIRST_MODULE_NUMBER; next = in_child(find_next_module, request)) {
        just_passed = request.module;
        request.module = module_numbered(next - FIRST_MODULE_NUMBER);
        request.only = find_exercise(request.module, kn_option("ONLY", ""));
        watch_module(request, request.only != NULL);
    }
    if (next == NONE_LEFT)
        printf("\n%s passes, and no later module is left to do.\n", request.module->id);
    return next == NONE_LEFT;
}
