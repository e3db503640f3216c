#include "twins.h"

#include "threads.h"

// No more than 4: LLVM's OpenMP loses memory when a team grows past that, which reads as a leak.
static int set_case_threads(void) {
    static const int counts[] = {2, 2, 3, 4};
    int stage = case_number() * 4 / SEEDED_CASES % 4;
    kn_set_num_threads(counts[stage]);
    kn_set_parallel_threshold(stage == 0 ? INT64_MAX : 0);
    (void)kn_threads_were_used();
    return kn_threads_for(0);
}

int use_case_threads(void) {
    int threads = set_case_threads();
    given("kn_threads_for gives %d", threads);
    return threads;
}

KnTensor *unwritten(KnShape shape, KnDType dtype, Layout layout) {
    KnTensor *t = filled(shape, dtype, dtype == KN_FLOAT32 || dtype == KN_FLOAT64 ? NAN : 99);
    return writable(layout == ROW_MAJOR ? t : draw_layout(t));
}

// A tensor that is not watched, with t's layout on a copy of its storage.
static KnTensor *snapshot(const KnTensor *t) {
    KnStorage *storage = kn_scope_alloc(sizeof *storage);
    *storage = *t->storage;
    storage->data = memcpy(kn_scope_alloc(storage->bytes), storage->data, storage->bytes);
    KnTensor *copy = kn_scope_alloc(sizeof *copy);
    *copy = *t;
    copy->storage = storage;
    return copy;
}

static const char *name_of(const Twins *twins, int k) {
    const char *name = twins->names;
    for (int i = 0; i < k; i++)
        name += strcspn(name, ",") + 2;
    return kn_scope_format("%.*s", (int)strcspn(name, ","), name);
}

static Tolerance tolerance_for(const Twins *twins, int k) {
    if (twins->runs == 3 && !twins->unordered)
        return EXACT;
    double roundings = twins->runs == 3 ? 2 : 1;
    return (Tolerance){twins->tolerance.absolute,
                       twins->tolerance.relative + roundings * twins->rounding[k]};
}

static void settle_result(Twins *twins, int k, Site site) {
    KnTensor *result = twins->results[k];
    const KnStorage *storage = result->storage;
    if (twins->runs == 0) {
        twins->before[k] = snapshot(result);
        return;
    }
    const char *name = name_of(twins, k);
    site.what = kn_scope_format("%s from %s, %s", name, site.what ? site.what : "the fast kernel",
                                twins->runs == 2 ? "against the plain kernel's" : "run again");
    if (twins->runs > 1 &&
        memcmp(storage->data, twins->wanted[k]->storage->data, storage->bytes) != 0)
        check_tensor(site, result, twins->wanted[k], tolerance_for(twins, k));
    if (twins->runs == 3) {
        emit_tolerance(
            (Tolerance){twins->tolerance.absolute, twins->tolerance.relative + twins->rounding[k]});
        emit(name, result);
        return;
    }
    twins->wanted[k] = snapshot(result);
    memcpy(storage->data, twins->before[k]->storage->data, storage->bytes);
}

static void check_threads(const Twins *twins, Site site) {
    bool used = kn_threads_were_used();
    if (used && twins->threads == 1)
        fail_at(site, "it used threads, though kn_threads_for gave 1");
    if (!used && twins->threads > 1 && twins->must_share)
        fail_at(site, "it had %d threads, but only the first took a share", twins->threads);
}

static void check_tidy(const Twins *twins, Site site) {
    long long left = live_bytes() - twins->live_before;
    if (left > 0)
        fail_at(site, "it left %lld bytes allocated: does it close a scope of its own?", left);
}

bool next_twin(Twins *twins, Site site) {
    if (twins->fast && twins->must_tidy)
        check_tidy(twins, site);
    for (int k = 0; k < MOST_RESULTS; k++)
        if (twins->results[k])
            settle_result(twins, k, site);
    if (twins->runs == 1 && !twins->on_gpu) {
        twins->threads = set_case_threads();
        given("in %s, kn_threads_for gives %d", site.what ? site.what : "the fast kernel",
              twins->threads);
    }
    if (twins->runs == 2 && !twins->on_gpu)
        check_threads(twins, site);
    twins->fast = twins->runs > 0;
    twins->live_before = live_bytes();
    return ++twins->runs <= 3;
}
