#include "drafts.h"

int kn_draft_room(const KnSession *session) {
    kn_require(kn_kv_cache_bytes(session->cache).fixed == 0, "draft_room",
               "a layer of this model keeps a state, from which no draft can be taken back");
    // Even with no spare slot, a ring holds one token more than the next one needs.
    int64_t room = session->model.window > 0
                       ? session->options.spare + 1
                       : session->model.context - (session->length - session->dropped);
    return (int)kn_min(KN_LONGEST_DRAFT, kn_min(room, session->options.chunk - 1));
}

static int match_length(const int64_t *tokens, int64_t count, int64_t next) {
    int length = 0;
    while (length < kn_min(next, KN_LONGEST_MATCH) &&
           tokens[next - 1 - length] == tokens[count - 1 - length])
        length++;
    return length;
}

// Nearly every place differs at its first token, so a thousand take about a microsecond.
KnMatch kn_find_match(const int64_t *tokens, int64_t count) {
    KnMatch best = {0};
    for (int64_t next = count - 1; next > 0; next--) {
        int length = match_length(tokens, count, next);
        if (length > best.length)
            best = (KnMatch){next, length};
    }
    return best;
}

KnDraft kn_draft_from_prompt(void *context, const KnSession *session, int most,
                             KnSampling sampling) {
    (void)context;
    (void)sampling;
    KnMatch match = kn_find_match(session->tokens, session->length);
    int64_t trusted = kn_min(2L * match.length, session->length - match.next);
    KnDraft draft = {.count = (int)kn_min(most, trusted)};
    for (int i = 0; i < draft.count; i++)
        draft.tokens[i] = session->tokens[match.next + i];
    return draft;
}

static void catch_up(KnSession *helper, const KnSession *session) {
    int64_t same = 0, shorter = kn_min(helper->length, session->length);
    while (same < shorter && helper->tokens[same] == session->tokens[same])
        same++;
    kn_rewind(helper, same);
    kn_feed(helper, session->tokens + same, session->length - same);
}

static KnTensor *next_chances(KnSession *helper, KnSampling sampling) {
    KnScope scope = kn_scope_open();
    return kn_scope_return(scope, kn_sampling_probs(kn_session_logits(helper, 1), sampling));
}

KnDraft kn_draft_from_model(void *context, const KnSession *session, int most,
                            KnSampling sampling) {
    KnSession *helper = context;
    catch_up(helper, session);
    KnDraft draft = {.count = (int)kn_min(most, kn_draft_room(helper))};
    for (int i = 0; i < draft.count; i++) {
        KnTensor *chances = draft.chances[i] = next_chances(helper, sampling);
        double u = kn_random_fraction(kn_random_reserve(1), 0);
        draft.tokens[i] = kn_pick(kn_data(chances), kn_numel(chances->shape), u);
        kn_feed(helper, &draft.tokens[i], 1);
    }
    return draft;
}
