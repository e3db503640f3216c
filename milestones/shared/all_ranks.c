#include "all_ranks.h"

#include <stdio.h>
#include <stdlib.h>

#include "option.h"

// The others start once rank 0 has its trainer. So a file is downloaded once, and what is wrong
// with the data or the options is said once.
__attribute__((constructor)) static void wait_for_rank_0(void) {
    if (kn_world()->rank != 0)
        kn_receive(kn_world(), 0, NULL, 0);
}

static void start_the_others(const KnWorld *world) {
    printf("Each batch is shared among %d rank%s.\n", world->size, world->size > 1 ? "s" : "");
    for (int rank = 1; rank < world->size; rank++)
        kn_send(world, rank, NULL, 0);
}

bool fit_on_all_ranks(KnTrainer *trainer, KnError *error) {
    if (!kn_option("RANKS", NULL))
        return kn_fit(trainer, error);
    const KnWorld *world = kn_world();
    if (world->rank == 0)
        start_the_others(world);
    bool finished = kn_fit_parallel(trainer, world, error);
    kn_leave_world();
    if (world->rank != 0)
        exit(EXIT_SUCCESS); // rank 0 has the same outcome, and reports it
    return finished;
}
