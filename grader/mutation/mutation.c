#include "mutation.h"

#include <ctype.h>
#include <stdlib.h>

#include "../options.h"
#include "../parallel.h"
#include "switched.h"

enum { USUAL_SAMPLE = 40 };

bool is_census(void) {
    return !isdigit((unsigned char)*kn_option("MUTANTS", "0"));
}

static uint64_t draw_of(const Mutant *mutant, uint64_t seed) {
    return kn_random_bits((KnRandom){.seed = seed}, strtol(mutant->id, NULL, 16));
}

// Those with the lowest draws. So an edit to one line changes the sample by a mutant or two.
static Mutants sample_of(Mutants all) {
    Mutants sample = {0};
    uint64_t seed = kn_option_seed();
    int64_t size = kn_option_number("MUTANTS", USUAL_SAMPLE, 0, 100000);
    for (int i = 0; i < all.count; i++) {
        int lower = 0;
        for (int k = 0; k < all.count && lower < size; k++)
            lower += draw_of(&all.at[k], seed) < draw_of(&all.at[i], seed);
        if (lower < size)
            add_mutant(&sample, all.at[i]);
    }
    return sample;
}

typedef struct {
    Switched program;
    const json_t *survivors;
    bool *survived;
} Run;

static bool is_asked_for(const Run *run, const Mutant *mutant) {
    const char *choice = kn_option("MUTANTS", "");
    bool listed = json_object_get(run->survivors, mutant->id);
    if (strcmp(choice, "gaps") == 0)
        return listed && class_of(run->survivors, mutant) >= GAP;
    return !is_census() || strcmp(choice, "all") == 0 ||
           has_item(split_words(choice), mutant->source) ||
           (strcmp(choice, "listed") == 0 && listed);
}

static void try_mutant(void *context, int number) {
    Run *run = context;
    const Mutant *mutant = &run->program.mutants.at[number];
    if (!run->program.can_run[number])
        run->survived[number] = false;
    else if (is_asked_for(run, mutant))
        run->survived[number] = survives(&run->program, number);
    else
        run->survived[number] = json_object_get(run->survivors, mutant->id) != NULL;
}

static Tally count_results(const Run *run) {
    Tally tally = {0};
    for (int i = 0; i < run->program.mutants.count; i++) {
        const Mutant *mutant = &run->program.mutants.at[i];
        Class class = class_of(run->survivors, mutant);
        tally.killed += run->program.can_run[i] && !run->survived[i];
        tally.survived[class] += run->survived[i];
        if (run->survived[i] && class == UNCLASSIFIED)
            push(&tally.unclassified, mutant->description);
    }
    return tally;
}

static Strings stale_ids(const json_t *survivors, Mutants all) {
    json_t *rest = json_deep_copy(survivors), *row;
    for (int i = 0; i < all.count; i++)
        if (class_of(survivors, &all.at[i]) != UNCLASSIFIED)
            json_object_del(rest, all.at[i].id);
    Strings ids = {0};
    const char *id;
    json_object_foreach(rest, id, row) {
        push(&ids, id);
    }
    return ids;
}

static void check_choice(const Module *module) {
    const char *choice = kn_option("MUTANTS", "");
    if (!is_census() || has_item(split_words("all listed gaps"), choice))
        return;
    Strings files = split_words(choice);
    for (int i = 0; i < files.count; i++)
        if (!has_item(module->sources, files.at[i]))
            die("MUTANTS=%s is not a number, all, listed, gaps, or files of %s", choice,
                module->id);
}

Tally run_mutants(const Module *module) {
    check_choice(module);
    Mutants all = find_mutants(module), chosen = is_census() ? all : sample_of(all);
    json_t *survivors = read_survivors(module);
    Run run = {build_switched(module, chosen, is_census()), survivors,
               kn_alloc((size_t)chosen.count)};
    parallel_for(chosen.count, try_mutant, &run);
    Tally tally = count_results(&run);
    if (!is_census()) {
        tally.stale = stale_ids(survivors, all);
        return tally;
    }
    for (int i = 0; i < all.count; i++)
        note_result(survivors, &all.at[i], run.survived[i]);
    write_survivors(module, survivors, all);
    return tally;
}

double contract_rate(Tally tally) {
    int breaking = tally.killed + tally.survived[GAP] + tally.survived[UNCLASSIFIED];
    return breaking ? (double)tally.killed / breaking : 1;
}

const char *tally_text(Tally t) {
    int all = t.killed;
    for (int i = 0; i < N_CLASSES; i++)
        all += t.survived[i];
    return kn_format("%d mutants: %d killed (%.1f%%), %d equivalent, %d outside the contract, "
                     "%d gaps, %d unclassified; %.1f%% of those that break the contract fail",
                     all, t.killed, all ? 100.0 * t.killed / all : 100, t.survived[EQUIVALENT],
                     t.survived[OUTSIDE], t.survived[GAP], t.survived[UNCLASSIFIED],
                     100 * contract_rate(t));
}
