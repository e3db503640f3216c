/// Stretch: speculative decoding. The model checks a draft of several tokens in one pass, and the
/// text has the very chances that kn_generate gives it, however bad the drafts are.
///
///     KnDrafter copier = {.propose = kn_draft_from_prompt, .cost = 0.12};
///     KnDrafter helped = {.propose = kn_draft_from_model, .context = small_session, .cost = 0.4};
///     kn_speculate(session, options, &copier);
///
/// Give a session with a window KN_LONGEST_DRAFT spare slots, or its drafts are short.
#pragma once

#include "drafts.h"
#include "generate.h"

// Exercise: accept

/// Turns `drafted`, which was drawn with the chances q, into a token with the chances p. Both are n
/// floats from 0 to 1 that add up to 1 but for rounding, q[drafted] > 0, and u and v are in [0, 1).
///
/// It is `drafted` if u < p[drafted] / q[drafted], worked out in double. Otherwise it is kn_pick,
/// by v, of the weights max(p - q, 0), or of p if rounding has left all of those 0.
int64_t kn_accept(const float *p, const float *q, int64_t n, int64_t drafted, double u, double v);

// Exercise: pace

/// How the drafts have fared. It starts as {0}.
typedef struct {
    int64_t passes, drafted, accepted; ///< totals
    double hits, misses;               ///< with the older passes counting for less
} KnDraftRecord;

#define KN_DRAFT_MEMORY 0.8

/// Counts a pass that accepted the first `accepted` of `drafted` >= 0 tokens. Unless it had no
/// draft, `hits` and `misses` are first multiplied by KN_DRAFT_MEMORY. Then each accepted token is
/// a hit, and a refused one is a miss. Those after it were never judged, and are neither.
void kn_record_pass(KnDraftRecord *record, int drafted, int accepted);

/// The k from 1 to KN_LONGEST_DRAFT that promises the most tokens for the time, which is
///
///     (1 + rate + rate^2 + ... + rate^k) / (1 + k × cost)
///
/// where `rate` is (hits + 1) / (hits + misses + 2) and cost >= 0. Any k within 1e-9 of the best
/// will do. It is never 0, since with no draft the record could never improve.
int kn_draft_length(KnDraftRecord record, double cost);

// Exercise: speculate

typedef struct {
    KnPropose *propose;
    void *context; ///< for `propose`
    double cost;   ///< to draft and check one more token, as a share of a pass with no draft
    KnDraftRecord record;
} KnDrafter;

/// kn_generate in fewer passes. All that its contract says of the options, the result, the session
/// afterwards and failures holds here, but for the draws. During on_token the session may also hold
/// drafted tokens after the one that is given. Each pass
///
///  1. asks for a draft of at most kn_draft_length, kn_draft_room, and one less than the tokens
///     still allowed. If that is 0, or the model sees two or more tokens that are not cached, it
///     does not call `propose`, and the draft is empty.
///  2. feeds it, and gets the logits for each of its tokens and for one more, in one call.
///  3. chooses tokens from those rows in order, up to the first that is not the draft's or that
///     ends the generation. Where the draft has chances, the choice is kn_accept, whose u and v
///     are kn_random_fraction 0 and 1 of one kn_random_reserve(2). Elsewhere it is kn_sample, with
///     one kn_random_reserve(1). So drafts with no chances give kn_generate's own tokens for the
///     same seed, unless rounding tips a choice.
///  4. goes into the drafter's record. What it accepted stays cached, and its tensors are freed.
///     If a stop token or the callback ends the generation at an accepted token, the rest of the
///     draft may be recorded as drafted, which counts a miss, or be left out. Either will do.
///
/// Also fails if the model keeps a state, before any token is chosen, though a new cache shows that
/// only after step 2. It fails with both sizes in the message if a draft's chances are for another
/// number of tokens than the logits.
KnGeneration kn_speculate(KnSession *session, KnGenerateOptions options, KnDrafter *drafter);
