#include "ranks.h"

#include "options.h"
#include "process.h"

enum { MOST_RANKS = 64 };

int ranks_option(void) {
    return (int)kn_option_number("RANKS", 0, 1, MOST_RANKS);
}

void add_ranks(Recipe *recipe) {
    if (!ranks_option())
        return;
    if (!recipe->stretch)
        die("RANKS= needs module 09's stretch exercises: add STRETCH=1, or SRC=solutions.");
    if (option_is("GRAPH", "1", "0"))
        die("GRAPH=1 draws one process's graph, so leave out RANKS=.");
    if (!kn_option("MPI_LIBRARY", NULL))
        die("RANKS= needs Open MPI, which `scripts/setup --mpi` installs.");
    recipe->mpi = true;
}

int run_on_ranks(const char *program) {
    const char *count = kn_format("%d", ranks_option());
    return kn_run((KnCommand){.argv = ranks_option() ? KN_ARGV("scripts/run-ranks", count, program)
                                                     : KN_ARGV(program),
                              .shares_input = true});
}
