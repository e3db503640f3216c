/// Stretch: cheap guesses at a session's next few tokens, for speculative.h to check.
///
///     KnDraft copied = kn_draft_from_prompt(NULL, session, kn_draft_room(session), sampling);
///     KnDraft guessed = kn_draft_from_model(small_session, session, 4, sampling);
#pragma once

#include "sampling.h"
#include "session.h"

/// A pass then has at most 12 rows, which is as many as the reference kernels treat as few.
enum { KN_LONGEST_DRAFT = 11, KN_LONGEST_MATCH = 16 };

typedef struct {
    int count;
    int64_t tokens[KN_LONGEST_DRAFT];
    /// What each token was drawn from, as kn_sampling_probs gives it, or NULL for a token that was
    /// chosen without luck. They belong to the scope that was innermost when the draft was made.
    KnTensor *chances[KN_LONGEST_DRAFT];
} KnDraft;

/// Guesses from 0 to `most` tokens that follow all of the session's, and leaves the session as it
/// is. That has a token or more, and 1 <= most <= KN_LONGEST_DRAFT.
typedef KnDraft KnPropose(void *context, const KnSession *session, int most, KnSampling sampling);

// Exercise: room

/// The longest draft that the session can check in one pass and then take back cheaply. It is the
/// largest k from 0 to KN_LONGEST_DRAFT for which all of these hold:
///
///   - kn_session_logits allows a `last` of k + 1, as far as the chunk goes;
///   - with a context, feeding k more tokens would drop none;
///   - with a window, a full ring can go back by k tokens.
///
/// Fails if the cache holds a state, since that cannot go back at all. A cache has no layers until
/// the model's first pass, so before that this sees no state and does not fail.
int kn_draft_room(const KnSession *session);

// Exercise: lookup

typedef struct {
    int64_t next; ///< the index of the token that followed it
    int length;
} KnMatch;

/// Where the end of `count` >= 0 tokens has been seen before. For each `next` from 1 to count - 1,
/// the length is how many tokens just before index `next` equal those just before index `count`, up
/// to KN_LONGEST_MATCH. The two stretches may overlap.
///
/// Returns the longest, and the latest of equals. If the longest is 0, so is `next`.
KnMatch kn_find_match(const int64_t *tokens, int64_t count);

/// A KnPropose that copies what followed kn_find_match of all the session's tokens, dropped ones
/// too. It stops at `most`, at the session's end, or at twice the match's length. There are no
/// chances, and it uses neither `context` nor `sampling`.
KnDraft kn_draft_from_prompt(void *context, const KnSession *session, int most,
                             KnSampling sampling);

// Exercise: draft_model

/// A KnPropose whose `context` is another KnSession, the *helper*, on a quicker model with the same
/// tokens. The helper may hold anything. It is rewound to the tokens that both start with, and fed
/// the rest of the session's, so that it runs none again needlessly.
///
/// Then it writes `most` tokens, or its kn_draft_room if that is less. Each is kn_pick of the
/// kn_sampling_probs of its latest logits, by the kn_random_fraction of one kn_random_reserve(1),
/// and is fed to it. Only the chances are left in the caller's scope.
///
/// Fails as the helper's kn_draft_room does. A state shows only after the helper's first pass, so
/// the call that makes that pass need not fail.
KnDraft kn_draft_from_model(void *context, const KnSession *session, int most, KnSampling sampling);
