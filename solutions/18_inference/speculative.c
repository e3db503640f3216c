#include "speculative.h"

int64_t kn_accept(const float *p, const float *q, int64_t n, int64_t drafted, double u, double v) {
    if (u < (double)p[drafted] / q[drafted])
        return drafted;
    float *shortfall = kn_alloc((size_t)n * sizeof *shortfall);
    bool any = false;
    for (int64_t i = 0; i < n; i++) {
        shortfall[i] = fmaxf(p[i] - q[i], 0);
        any |= shortfall[i] > 0;
    }
    int64_t token = kn_pick(any ? shortfall : p, n, v);
    kn_free(shortfall);
    return token;
}

void kn_record_pass(KnDraftRecord *record, int drafted, int accepted) {
    record->passes++;
    record->drafted += drafted;
    record->accepted += accepted;
    if (drafted == 0)
        return;
    record->hits = KN_DRAFT_MEMORY * record->hits + accepted;
    record->misses = KN_DRAFT_MEMORY * record->misses + (accepted < drafted);
}

// A token is of use only if all before it are accepted too, so the k-th adds rate^k to the yield.
int kn_draft_length(KnDraftRecord record, double cost) {
    double rate = (record.hits + 1) / (record.hits + record.misses + 2);
    double tokens = 1, best_speed = 0;
    int best = 1;
    for (int k = 1; k <= KN_LONGEST_DRAFT; k++) {
        tokens += pow(rate, k);
        double speed = tokens / (1 + k * cost);
        if (speed > best_speed) {
            best_speed = speed;
            best = k;
        }
    }
    return best;
}

// One call of kn_speculate, and what it has made so far.
typedef struct {
    KnSession *session;
    KnGenerateOptions options;
    KnDrafter *drafter;
    KnGeneration made; // its reason is the limit until something else ends it
} Run;

static bool has_ended(const Run *run) {
    return run->made.reason != KN_STOP_LIMIT || run->made.count == run->options.max_tokens;
}

static KnDraft next_draft(const Run *run) {
    const KnDrafter *drafter = run->drafter;
    int64_t allowed = run->options.max_tokens - run->made.count;
    int64_t room = kn_min(kn_draft_room(run->session), allowed - 1);
    int most = (int)kn_min(room, kn_draft_length(drafter->record, drafter->cost));
    int64_t unread = run->session->length - run->session->dropped - run->session->cached;
    if (most == 0 || unread > 1) // a prompt is read in the same chunks as by kn_generate
        return (KnDraft){0};
    return drafter->propose(drafter->context, run->session, most, run->options.sampling);
}

// The token at place i of the draft, or just after its end, from that place's logits (V).
static int64_t choose(const KnTensor *logits, const KnDraft *draft, int i, KnSampling sampling) {
    if (i == draft->count || !draft->chances[i])
        return kn_sample(logits, sampling, kn_random_reserve(1));
    const KnTensor *p = kn_sampling_probs(logits, sampling), *q = draft->chances[i];
    int64_t n = kn_numel(p->shape);
    kn_require(kn_numel(q->shape) == n, "speculate",
               "the draft has a vocabulary of %lld tokens, and the model one of %lld",
               (long long)kn_numel(q->shape), (long long)n);
    KnRandom random = kn_random_reserve(2);
    return kn_accept(kn_data(p), kn_data(q), n, draft->tokens[i], kn_random_fraction(random, 0),
                     kn_random_fraction(random, 1));
}

static void announce(Run *run, int64_t token) {
    run->made.count++;
    if (kn_is_stop_token(token, run->options))
        run->made.reason = KN_STOP_TOKEN;
    else if (run->options.on_token && !run->options.on_token(run->options.context, token))
        run->made.reason = KN_STOP_CALLBACK;
}

// The session ends with the draft, and `logits` is (count + 1, V). Leaves the session with the
// chosen tokens in the draft's place, and returns how many of those were the draft's own.
static int settle(Run *run, const KnDraft *draft, const KnTensor *logits) {
    int64_t start = run->session->length - draft->count;
    for (int i = 0;; i++) {
        int64_t token = choose(kn_raw_select(logits, 0, i), draft, i, run->options.sampling);
        if (i == draft->count || token != draft->tokens[i]) {
            kn_rewind(run->session, start + i);
            kn_feed(run->session, &token, 1);
            announce(run, token);
            return i;
        }
        announce(run, token);
        if (has_ended(run)) {
            kn_rewind(run->session, start + i + 1);
            return i + 1;
        }
    }
}

static void run_pass(Run *run) {
    KnScope scope = kn_scope_open();
    KnDraft draft = next_draft(run);
    kn_feed(run->session, draft.tokens, draft.count);
    const KnTensor *logits = kn_session_logits(run->session, draft.count + 1);
    kn_draft_room(run->session); // a new cache shows its states only once the model has run
    kn_record_pass(&run->drafter->record, draft.count, settle(run, &draft, logits));
    kn_scope_close(scope);
}

KnGeneration kn_speculate(KnSession *session, KnGenerateOptions options, KnDrafter *drafter) {
    kn_require(options.max_tokens >= 1 && session->length >= 1, "speculate",
               "max_tokens is %lld and the session has %lld tokens, expected 1 or more of each",
               (long long)options.max_tokens, (long long)session->length);
    Run run = {session, options, drafter, {.reason = KN_STOP_LIMIT}};
    while (!has_ended(&run))
        run_pass(&run);
    return run.made;
}
