#include "job.h"

#include <pthread.h>

typedef struct {
    KnWorld world;
    pthread_t thread;
    KnExchange pending; // each half becomes KN_NO_RANK when it is done
    bool returned;
    Traffic sent;
} Rank;

// The rank whose turn it is holds the lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;

static struct {
    Rank ranks[MOST_RANKS];
    int size, turn;
    RankBody *body;
    void *context;
} job;

static bool is_waiting(const Rank *rank) {
    return rank->pending.to != KN_NO_RANK || rank->pending.from != KN_NO_RANK;
}

KN_NORETURN static void report_deadlock(void) {
    const char *text = "no rank can go on:";
    bool all_send = true;
    for (int r = 0; r < job.size; r++) {
        KnExchange pending = job.ranks[r].pending;
        all_send &= pending.to != KN_NO_RANK;
        if (pending.to != KN_NO_RANK)
            text = kn_scope_format("%s\nrank %d waits to send to rank %d", text, r, pending.to);
        else if (pending.from != KN_NO_RANK)
            text = kn_scope_format("%s\nrank %d waits to hear from rank %d", text, r, pending.from);
        else
            text = kn_scope_format("%s\nrank %d has returned", text, r);
    }
    if (all_send)
        hint("deadlock");
    fail_at((Site){0}, "%s", text);
}

// The turn stays where it is for as long as that rank can run.
static void pass_turn(void) {
    bool any_waits = false;
    for (int i = 0; i < job.size; i++, job.turn = (job.turn + 1) % job.size) {
        const Rank *rank = &job.ranks[job.turn];
        if (!rank->returned && !is_waiting(rank)) {
            pthread_cond_broadcast(&turn_changed);
            return;
        }
        any_waits |= is_waiting(rank);
    }
    if (any_waits)
        report_deadlock();
}

static void await_turn(int rank) {
    while (job.turn != rank)
        pthread_cond_wait(&turn_changed, &lock);
}

// Moves a message, if both ends are ready for it.
static void deliver(int from, int to) {
    if (from == KN_NO_RANK || to == KN_NO_RANK)
        return;
    KnExchange *sender = &job.ranks[from].pending, *receiver = &job.ranks[to].pending;
    if (sender->to != to || receiver->from != from)
        return;
    expect(sender->out_bytes == receiver->in_bytes,
           "rank %d sends %zu bytes to rank %d, which asks for %zu", from, sender->out_bytes, to,
           receiver->in_bytes);
    if (sender->out_bytes > 0)
        memcpy(receiver->in, sender->out, sender->out_bytes);
    sender->to = receiver->from = KN_NO_RANK;
}

static void check_exchange(int rank, KnExchange e) {
    uintptr_t out = (uintptr_t)e.out, in = (uintptr_t)e.in;
    expect(e.to == KN_NO_RANK || e.to == (rank + 1) % job.size,
           "rank %d sends to rank %d, which is not the next in the ring", rank, e.to);
    expect(out - in >= e.in_bytes || !e.out_bytes, "rank %d receives over what it sends", rank);
    expect(in - out >= e.out_bytes || !e.in_bytes, "rank %d receives over what it sends", rank);
}

static void exchange(const KnWorld *world, KnExchange e) {
    Rank *own = &job.ranks[world->rank];
    check_exchange(world->rank, e);
    own->pending = e;
    own->sent.messages += e.to != KN_NO_RANK;
    own->sent.bytes += (int64_t)e.out_bytes;
    deliver(world->rank, e.to);
    deliver(e.from, world->rank);
    pass_turn();
    await_turn(world->rank);
}

static void *run_rank(void *argument) {
    Rank *own = argument;
    pthread_mutex_lock(&lock);
    await_turn(own->world.rank);
    KnScope scope = kn_scope_open();
    job.body(&own->world, job.context);
    KnScope after = kn_scope_open();
    expect(after.first == 0 && after.depth == 2,
           "rank %d left something in its caller's scope, or a scope open", own->world.rank);
    kn_scope_unwind(scope);
    own->returned = true;
    pass_turn();
    pthread_mutex_unlock(&lock);
    return NULL;
}

static Traffic join_ranks(void) {
    Traffic most = {0};
    for (const Rank *rank = job.ranks; rank < job.ranks + job.size; rank++) {
        pthread_join(rank->thread, NULL);
        most.messages = rank->sent.messages > most.messages ? rank->sent.messages : most.messages;
        most.bytes = rank->sent.bytes > most.bytes ? rank->sent.bytes : most.bytes;
    }
    return most;
}

Traffic run_ranks(int size, RankBody *body, void *context) {
    job.size = size;
    job.turn = 0;
    job.body = body;
    job.context = context;
    for (int r = 0; r < size; r++)
        job.ranks[r] = (Rank){.world = {.rank = r, .size = size, .exchange = exchange},
                              .pending = {.to = KN_NO_RANK, .from = KN_NO_RANK}};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 << 10); // the sanitizer clears a stack's shadow
    for (Rank *rank = job.ranks; rank < job.ranks + size; rank++)
        expect(pthread_create(&rank->thread, &attributes, run_rank, rank) == 0, "no thread");
    pthread_attr_destroy(&attributes);
    return join_ranks();
}

int ranks_for_case(void) {
    return 1 + case_number() * MOST_RANKS / SEEDED_CASES;
}
