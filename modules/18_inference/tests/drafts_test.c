#include "summing.h"

#define GREEDY ((KnSampling){0})

static const char *digits_of(KnDraft draft) {
    expect(draft.count >= 0 && draft.count <= KN_LONGEST_DRAFT, "count is %d", draft.count);
    char *text = kn_scope_alloc(KN_LONGEST_DRAFT + 1);
    for (int i = 0; i < draft.count; i++)
        text[i] = (char)('0' + draft.tokens[i]);
    return text;
}

static KnSession *holding(int context, const char *digits) {
    KnSession *session = probing(context);
    feed(session, digits);
    return session;
}

EXAMPLE(room, "a draft stops at the longest allowed, or at the end of the context") {
    expect_int(kn_draft_room(holding(64, "123")), KN_LONGEST_DRAFT);
    hint("draft-overflows");
    expect_int(kn_draft_room(holding(5, "123")), 2);
    expect_int(kn_draft_room(holding(3, "123")), 0);
}

EXAMPLE(room, "a chunk holds the draft and the token before it") {
    expect_int(kn_draft_room(session_on(probe_model(64, 0), (KnSessionOptions){.chunk = 4})), 3);
}

EXAMPLE(room, "a ring can go back by one more than its spare slots") {
    hint("ring-overrun");
    expect_int(kn_draft_room(session_on(probe_model(0, 8), (KnSessionOptions){0})), 1);
    expect_int(kn_draft_room(session_on(probe_model(0, 8), (KnSessionOptions){.spare = 3})), 4);
    expect_int(kn_draft_room(session_on(probe_model(0, 1), (KnSessionOptions){.spare = 1})), 2);
}

EXAMPLE(room, "a cache with a state is refused") {
    KnSession *session = with_a_state();
    kn_session_logits(session, 1);
    expect_failure(kn_draft_room(session), "");
}

// Whether k more tokens can be run in one call, with no drop, and then be taken back.
static bool can_check(const KnSession *like, const char *digits, int k) {
    KnSession *session = kn_session_new(like->model, like->options);
    for (const char *digit = digits; *digit; digit++)
        kn_feed(session, (int64_t[]){*digit - '0'}, 1);
    int64_t dropped = session->dropped, seen = session->length - dropped;
    for (int i = 0; i < k; i++)
        kn_feed(session, (int64_t[]){0}, 1);
    if (k > KN_LONGEST_DRAFT || k + 1 > session->options.chunk || session->dropped != dropped)
        return false;
    kn_session_logits(session, k + 1);
    return kn_kv_cache_truncate(session->cache, seen);
}

SEEDED(room, "a draft of that length can be checked and taken back, and a longer one cannot") {
    int size = draw_int(2, 9), window = draw_bool() ? size : 0;
    KnSessionOptions options = {.chunk = draw_int(1, 14)};
    options.pinned = draw_int(0, 1);
    options.spare = draw_int(0, 12);
    KnSession *session = session_on(probe_model(size - window, window), options);
    const char *digits = draw_digits(window ? size : 1, 14);
    given("feed the tokens [%s], one at a time", with_commas(digits));
    for (const char *digit = digits; *digit; digit++)
        kn_feed(session, (int64_t[]){*digit - '0'}, 1);
    int longest = 0;
    while (can_check(session, digits, longest + 1))
        longest++;
    expect_int(kn_draft_room(session), longest);
    emit_number("room", kn_draft_room(session));
}

static const char *match_in(const char *digits) {
    KnSession *session = holding(64, digits);
    KnMatch match = kn_find_match(session->tokens, session->length);
    return kn_scope_format("%d before index %d", match.length, (int)match.next);
}

EXAMPLE(lookup, "the end of the text is found earlier in it, and does not match itself") {
    hint("matches-itself");
    expect_text(match_in("12345623"), "2 before index 3");
    expect_text(match_in("1234"), "0 before index 0");
    expect_text(match_in("1"), "0 before index 0");
    expect_text(match_in(""), "0 before index 0");
}

EXAMPLE(lookup, "the longest match wins, and the latest of equals") {
    expect_text(match_in("51239238123"), "3 before index 4");
    hint("earliest-match");
    expect_text(match_in("7128129512"), "2 before index 6");
}

EXAMPLE(lookup, "a match may overlap the end, and stops at the start or at the longest allowed") {
    hint("reads-before-start");
    expect_text(match_in("77"), "1 before index 1");
    expect_text(match_in("12121"), "3 before index 3");
    hint(NULL);
    expect_text(match_in("77777777777777777777"), "16 before index 19");
}

static const char *copied(KnSession *session, int most) {
    given("most = %d", most);
    KnDraft draft = kn_draft_from_prompt(NULL, session, most, (KnSampling){.temperature = 1});
    const char *digits = digits_of(draft);
    for (int i = 0; i < draft.count; i++)
        expect(!draft.chances[i], "token %d has chances", i);
    return digits;
}

EXAMPLE(lookup, "the draft is what followed the match, as far as it is trusted") {
    expect_text(copied(holding(64, "1234567812"), 3), "345");
    expect_text(copied(holding(64, "1234567812"), 9), "3456");
    expect_text(copied(holding(64, "1234123"), 9), "4123");
    expect_text(copied(holding(64, "1234"), 9), "");
    expect_text(copied(holding(64, "123456000000000789123456"), KN_LONGEST_DRAFT), "00000000078");
    expect_text(copied(holding(4, "1234567812"), 3), "345");
}

SEEDED(lookup, "no earlier place matches better, and the draft follows the match") {
    const char *text = draw_few(1, 3 + case_number());
    int count = (int)strlen(text), most = draw_int(1, KN_LONGEST_DRAFT);
    KnSession *session = holding(64, text);
    KnMatch match = kn_find_match(session->tokens, count);
    int at = (int)match.next, length = match.length;
    given("the match is %d before index %d", length, at);
    expect(length >= 0 && length <= at && at < count && (length > 0 || at == 0), "it cannot be");
    expect(!strncmp(text + at - length, text + count - length, length), "those tokens differ");
    for (int other = 1; other < count; other++) {
        int enough = other > at && length > 0 ? length : length + 1;
        expect(enough > kn_min(other, KN_LONGEST_MATCH) ||
                   strncmp(text + other - enough, text + count - enough, enough) != 0,
               "%d match before index %d", enough, other);
    }
    expect_text(copied(session, most),
                kn_scope_format("%.*s", (int)kn_min(most, 2L * length), text + at));
    emit_number("next", at);
    emit_number("length", length);
}

EXAMPLE(draft_model, "the helper reads the session's tokens, and writes on from them") {
    KnSession *session = holding(16, "314"), *helper = probing(16);
    given("the helper counts upwards, and most = 3");
    KnDraft draft = kn_draft_from_model(helper, session, 3, GREEDY);
    expect_text(digits_of(draft), "567");
    expect_text(tokens_seen(helper), "314567");
    expect_text(tokens_seen(session), "314");
    expect(draft.chances[2], "the last token has no chances");
    expect_number(get(draft.chances[2], 7), 1);
}

EXAMPLE(draft_model, "it forgets what was refused, and runs only what is new") {
    KnSession *session = holding(16, "314"), *helper = probing(16);
    kn_draft_from_model(helper, session, 3, GREEDY);
    given("the helper drafts 5, 6, 7, and then");
    feed(session, "50");
    probe_of(helper)->n_tokens = 0;
    hint("helper-keeps-refused");
    expect_text(digits_of(kn_draft_from_model(helper, session, 2, GREEDY)), "12");
    expect_text(tokens_seen(helper), "3145012");
    hint("helper-starts-again");
    int tokens_run = probe_of(helper)->n_tokens;
    expect_int(tokens_run, 2);
}

EXAMPLE(draft_model, "a draft stops where the helper's own room does") {
    KnSession *session = holding(16, "314");
    expect_text(digits_of(kn_draft_from_model(probing(5), session, 4, GREEDY)), "56");
    expect_text(digits_of(kn_draft_from_model(probing(3), session, 4, GREEDY)), "");
}

EXAMPLE(draft_model, "the helper's logits do not outlive the call") {
    KnSession *session = holding(16, "314"), *helper = probing(16);
    kn_draft_from_model(helper, session, 4, GREEDY);
    int64_t before = live_bytes();
    for (int i = 0; i < 4; i++)
        kn_empty(KN_SHAPE(VOCABULARY), KN_FLOAT32, KN_CPU);
    int64_t of_four_vectors = live_bytes() - before;
    kn_draft_from_model(helper, session, 4, GREEDY);
    expect(live_bytes() - before < 3 * of_four_vectors, "more than the chances is still live");
}

SEEDED(draft_model, "each token is picked from the helper's chances, whatever it held before") {
    KnSession *session = summing(32, 0, (KnSessionOptions){0});
    KnSession *helper = summing(32, 0, (KnSessionOptions){0});
    summing_of(helper)->twist = 1;
    const char *start = draw_few(0, 3);
    given("first the session, then the helper");
    feed(session, kn_scope_format("%s%s", start, draw_few(1, 3)));
    feed(helper, kn_scope_format("%s%s", start, draw_few(0, 4)));
    int most = draw_int(1, 4);
    KnSampling sampling = draw_sampling();
    KnRandom random = kn_get_rng_state();
    KnDraft draft = kn_draft_from_model(helper, session, most, sampling);
    expect_int(draft.count, most);
    expect_text(tokens_seen(helper),
                kn_scope_format("%s%s", tokens_seen(session), digits_of(draft)));
    for (int i = 0; i < most; i++) {
        KnTensor *chances = summing_chances(helper->tokens, session->length + i, 1, sampling);
        expect(draft.chances[i], "token %d has no chances", i);
        expect_tensor(draft.chances[i], chances);
        hint("draft-not-drawn");
        expect_int(draft.tokens[i], kn_pick(kn_data(chances), FEW, kn_random_fraction(random, i)));
        hint(NULL);
    }
    expect(kn_get_rng_state().offset == random.offset + most, "it did not reserve a draw a token");
    emit("chances", draft.chances[0]);
}
