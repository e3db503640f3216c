// The grader. The Makefile runs it from the repository's root as `kindling COMMAND`.
#include <stdio.h>
#include <stdlib.h>

#include "cache.h"
#include "commands.h"
#include "loop/loop.h"
#include "options.h"
#include "teach/autograder.h"
#include "teach/handout.h"
#include "teach/mark.h"
#include "teach/warden.h"

static const struct {
    const char *name;
    bool (*run)(void);
} commands[] = {
    {"audit", audit_command},
    {"audit-seeds", audit_seeds_command},
    {"bench", bench_command},
    {"browser", browser_command},
    {"check", check_command},
    {"costs", costs_command},
    {"figures", figures_command},
    {"worked", worked_command},
    {"install", install_command},
    {"milestone", milestone_command},
    {"progress", progress_command},
    {"stubs", stubs_command},
    {"compare", compare_command},
    {"hint", hint_command},
    {"blame", blame_command},
    {"debug", debug_command},
    {"diff", diff_command},
    {"reset", reset_command},
    {"update", update_command},
    {"mark", mark_command},
    {"handout", handout_command},
    {"submit", submit_command},
    {"autograder", autograder_command},
    {"gradescope", gradescope_command},
    {"watch", watch_command},
    {"compile_commands.json", editor_command},
};

// A thread of GCC's OpenMP spins for milliseconds before it sleeps. If another program has its
// partner's core, every kernel then costs that long. 4000 turns still bridge a few small
// kernels. OpenMP reads this as a program is loaded, so the program cannot set it for itself.
static void limit_spinning(void) {
    if (!getenv("OMP_WAIT_POLICY"))
        setenv("GOMP_SPINCOUNT", "4000", false);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "warden") == 0) // the grader runs this itself, in a sandbox
        return run_warden();
    setvbuf(stdout, NULL, _IOLBF, 0);
    expand_homes();
    prune_cache();
    limit_spinning();
    take_up_handout();
    for (size_t i = 0; argc == 2 && i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run() ? EXIT_SUCCESS : EXIT_FAILURE;
    die("run this through make: `make help` lists the commands");
}
