#include "contest.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "benchmark.h"
#include "hub.h"
#include "process.h"

enum { MOST_SIDES = 2 + 4 * MOST_PYTHONS };

// One variant of one worker.
typedef struct {
    Worker *worker;
    int variant;
    json_t *facts;
    KnBenchmarkOptions turn;
    double *seconds; // (rounds)
} Side;

typedef struct {
    int count;
    Side at[MOST_SIDES];
} Sides;

static void load(Sides *sides, Worker *worker, json_t *work) {
    const json_t *variants = ask(worker, json_pack("{s:O}", "load", work));
    for (int i = 0; i < (int)json_array_size(variants); i++) {
        kn_require(sides->count < MOST_SIDES, "bench", "there are over %d sides", MOST_SIDES);
        sides->at[sides->count++] =
            (Side){.worker = worker, .variant = i, .facts = json_array_get(variants, i)};
    }
}

// Each workload gets a new process, whose memory is then that workload's alone.
static void load_kindling(Sides *sides, const Contest *contest, json_t *work) {
    load(sides, start_worker(KN_ARGV(contest->self, "worker")), work);
}

static void load_tenth(Sides *sides, const Contest *contest, json_t *work) {
    json_t *tenth = json_copy(work);
    json_object_update(tenth, json_object_get(work, "tenth"));
    json_object_del(tenth, "file");
    load_kindling(sides, contest, tenth);
}

// The grader's limit on spinning is Kindling's own setting, and might slow a peer.
static Worker *start_peer(const char *const *argv) {
    const char *spins = getenv("GOMP_SPINCOUNT");
    spins = spins ? kn_scope_format("%s", spins) : NULL;
    unsetenv("GOMP_SPINCOUNT");
    Worker *worker = start_worker(argv);
    if (spins)
        setenv("GOMP_SPINCOUNT", spins, true);
    return worker;
}

static Worker *peer(Worker **slot, const char *python, const char *script) {
    if (!*slot)
        *slot = start_peer(KN_ARGV(python, "-B", script));
    return *slot;
}

static void load_peers(Sides *sides, Contest *contest, json_t *work) {
    if (!text_is(work, "kind", "decoding")) {
        for (int i = 0; i < contest->n_pythons; i++)
            load(sides, peer(&contest->torch[i], contest->pythons[i], "bench/peers/pytorch.py"),
                 work);
    } else if (!text_is(work, "weights", "float32") && contest->n_pythons > 0) {
        json_object_set(work, "tokens", json_object_get(sides->at[0].facts, "tokens"));
        load(sides, peer(&contest->llama, contest->pythons[0], "bench/peers/llama.py"), work);
    }
}

static void require_agreement(const json_t *work, const json_t *ours, const json_t *theirs) {
    const json_t *got = json_object_get(ours, "check"), *wanted = json_object_get(theirs, "check");
    const char *name = text_of(work, "name"), *peer_name = text_of(theirs, "name");
    kn_require(json_array_size(got) == json_array_size(wanted), name,
               "Kindling gave %zu results to check, and %s gave %zu", json_array_size(got),
               peer_name, json_array_size(wanted));
    double tolerance = flag_of(work, "bfloat16") ? 1e-2 : 1e-3;
    for (size_t i = 0; i < json_array_size(got); i++) {
        double a = json_number_value(json_array_get(got, i));
        double b = json_number_value(json_array_get(wanted, i));
        kn_require(
            fabs(a - b) <= tolerance * fabs(b), name, "%s %zu is %.6g in Kindling, but %.6g in %s",
            text_is(work, "kind", "op") ? "checksum" : "the loss at step", i + 1, a, b, peer_name);
    }
}

static double take_turn(const Side *side) {
    json_t *reply = ask(side->worker, json_pack("{s:i, s:i, s:i, s:i}", "variant", side->variant,
                                                "warmup", side->turn.warmup, "samples",
                                                side->turn.samples, "calls", side->turn.calls));
    double seconds = json_number_value(json_array_get(reply, 0));
    json_decref(reply);
    return seconds;
}

// In seconds: how long a side runs in a round, and how long between two readings of the clock.
typedef struct {
    double turn, sample;
} Pace;

// Reading the clock is nothing beside a sample. On a GPU, each reading also waits for the work to
// end, and the GPU then idles until the next launch.
static Pace pace_of(const json_t *work) {
    if (flag_of(work, "cuda"))
        return (Pace){.turn = 0.1, .sample = 0.1};
    return (Pace){.turn = text_is(work, "group", "ops") ? 0.002 : 0.05, .sample = 1e-4};
}

// Its warm-up wakes the threads and refills the caches.
static KnBenchmarkOptions plan_turn(double call, Pace pace) {
    call = fmax(call, 1e-8);
    int calls = (int)ceil(pace.sample / call), samples = (int)ceil(pace.turn / (calls * call));
    return (KnBenchmarkOptions){1 + samples * calls / 3, samples, calls};
}

// Each round starts one side later, so that none always comes first.
static void run_rounds(Sides *sides, int rounds, Pace pace) {
    for (Side *side = sides->at; side < sides->at + sides->count; side++) {
        side->turn = (KnBenchmarkOptions){.warmup = 1, .samples = 3, .calls = 1};
        side->turn = plan_turn(take_turn(side), pace);
        side->seconds = kn_scope_alloc(rounds * sizeof *side->seconds);
    }
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < sides->count; i++) {
            const Side *side = &sides->at[(round + i) % sides->count];
            side->seconds[round] = take_turn(side);
        }
}

// With five rounds or fewer the interval is infinite, which Jansson leaves out.
static void summarise(const Side *side, int rounds) {
    KnSummary seconds = kn_summarize(side->seconds, rounds);
    json_object_set_new(side->facts, "ms", json_real(1e3 * seconds.median));
    json_object_set_new(side->facts, "low_ms", json_real(1e3 * seconds.low));
    json_object_set_new(side->facts, "high_ms", json_real(1e3 * seconds.high));
    json_object_del(side->facts, "check");
}

static void add_peers(json_t *result, const Side *peers, int count) {
    json_t *list = json_array();
    const json_t *best = peers[0].facts;
    for (int i = 0; i < count; i++) {
        json_array_append(list, peers[i].facts);
        if (number_of(peers[i].facts, "ms") < number_of(best, "ms"))
            best = peers[i].facts;
    }
    json_object_set_new(result, "peers", list);
    json_object_set(result, "best_peer", json_object_get(best, "name"));
    json_object_set_new(result, "ratio",
                        json_real(number_of(best, "ms") / number_of(result, "ms")));
}

static void add_paths(const Contest *contest, json_t *work) {
    const char *file = kn_scope_format("build/bench-%ld.safetensors", (long)getpid());
    if (text_is(work, "kind", "decoding"))
        json_object_set_new(work, "folder", json_string(model_path(text_of(work, "published"))));
    else if (contest->n_pythons > 0)
        json_object_set_new(work, "file", json_string(file));
}

json_t *run_contest(Contest *contest, json_t *work) {
    Sides sides = {0};
    add_paths(contest, work);
    load_kindling(&sides, contest, work);
    if (json_object_get(work, "tenth"))
        load_tenth(&sides, contest, work);
    int ours = sides.count;
    load_peers(&sides, contest, work);
    remove(text_of(work, "file"));
    json_object_del(work, "file");
    json_t *result = sides.at[0].facts;
    for (int i = ours; i < sides.count && !flag_of(work, "unchecked"); i++)
        require_agreement(work, result, sides.at[i].facts);

    run_rounds(&sides, contest->rounds, pace_of(work));
    for (int i = 0; i < sides.count; i++)
        summarise(&sides.at[i], contest->rounds);
    for (int i = 0; i < ours; i++)
        stop_worker(sides.at[i].worker);
    if (ours > 1)
        json_object_set(result, "tenth", sides.at[1].facts);
    if (sides.count > ours)
        add_peers(result, sides.at + ours, sides.count - ours);
    return result;
}

// milestones/shared/profile.c does the rest, in any process that starts with these variables.
void profile_workload(const Contest *contest, json_t *work, double ms) {
    Sides sides = {0};
    setenv("KN_PROFILE", "1", true);
    setenv("KN_NAME", kn_scope_format("bench/%s", text_of(work, "name")), true);
    load_kindling(&sides, contest, work);
    unsetenv("KN_PROFILE");
    sides.at[0].turn = plan_turn(ms / 1e3, (Pace){.turn = 0.75, .sample = 1e-4});
    take_turn(&sides.at[0]);
    stop_worker(sides.at[0].worker);
}

void end_contest(Contest *contest) {
    for (int i = 0; i < contest->n_pythons; i++)
        if (contest->torch[i])
            stop_worker(contest->torch[i]);
    if (contest->llama)
        stop_worker(contest->llama);
}
