#include "summing.h"

static int64_t accept_with(const KnTensor *p, const KnTensor *q, int drafted, double u, double v) {
    use_device(KN_CPU);
    return kn_accept(kn_data(copy_of(p)), kn_data(copy_of(q)), elements(p->shape), drafted, u, v);
}

static int64_t judged(int drafted, double u, double v) {
    forget_given();
    given("drafted = %d, u = %g, v = %g", drafted, u, v);
    KnTensor *p = shown("p", floats(KN_SHAPE(4), 0.25, 0.375, 0.375, 0));
    KnTensor *q = shown("q", floats(KN_SHAPE(4), 0.5, 0.25, 0, 0.25));
    return accept_with(p, q, drafted, u, v);
}

EXAMPLE(accept, "a token that the draft offers too often is kept with the chance p / q") {
    hint("ratio-upside-down");
    expect_int(judged(0, 0.49, 0.9), 0);
    expect_int(judged(0, 0.5, 0.9), 2);
    expect_int(judged(1, 0.99, 0.9), 1);
    hint(NULL);
    expect_int(judged(3, 0, 0.9), 2);
}

EXAMPLE(accept, "the ratio is worked out in double") {
    KnTensor *p = shown("p", floats(KN_SHAPE(2), 0.25, 0.75));
    KnTensor *q = shown("q", floats(KN_SHAPE(2), 0.75, 0.25));
    given("drafted = 0, v = 0.5, and u is just below a third, then just above");
    hint("ratio-in-float");
    expect_int(accept_with(p, q, 0, 0.33333333, 0.5), 0);
    expect_int(accept_with(p, q, 0, 0.33333334, 0.5), 1);
}

EXAMPLE(accept, "a refused token is replaced by one that the draft offers too seldom") {
    hint("replaced-from-p");
    expect_int(judged(0, 0.9, 0), 1);
    expect_int(judged(0, 0.9, 0.24), 1);
    expect_int(judged(0, 0.9, 0.26), 2);
}

EXAMPLE(accept, "if rounding leaves no shortfall, the replacement comes from p") {
    KnTensor *p = shown("p", floats(KN_SHAPE(4), 0, 0.5, 0.5, 0));
    KnTensor *q = shown("q", floats(KN_SHAPE(4), 1e-9, 0.5, 0.5, 0));
    hint("no-shortfall");
    expect_int(accept_with(p, q, 0, 0.5, 0.25), 1);
    expect_int(accept_with(p, q, 0, 0.5, 0.75), 2);
}

TORCH(accept, "accept", "it agrees with the paper's rule in float64") {
    KnTensor *p = torch_input("p"), *q = torch_input("q");
    expect_int(accept_with(p, q, torch_int("drafted"), torch_number("u"), torch_number("v")),
               torch_int("out"));
}

enum { PARTS = 6 };

// Chances that are whole numbers of sixths.
static KnTensor *draw_chances(int n) {
    KnTensor *chances = filled(KN_SHAPE(n), KN_FLOAT32, 0);
    for (int i = 0; i < PARTS; i++) {
        int token = draw_int(0, n - 1);
        set(chances, token, round(get(chances, token) * PARTS + 1) / PARTS);
    }
    return chances;
}

// With q[x] of k sixths, k evenly spaced values of u stand for all. Likewise for v and a shortfall.
SEEDED(accept, "over every draft, u and v, each token comes out with just its chance in p") {
    use_device(KN_CPU);
    int n = draw_int(1, 5), steps = 0;
    KnTensor *p = shown("p", draw_chances(n)), *q = shown("q", draw_chances(n));
    for (int i = 0; i < n; i++)
        steps += (int)lround(PARTS * fmax(get(p, i) - get(q, i), 0));
    steps += steps == 0;
    KnTensor *found = filled(KN_SHAPE(n), KN_FLOAT32, 0);
    for (int drafted = 0; drafted < n; drafted++)
        for (int i = 0, k = (int)lround(PARTS * get(q, drafted)); i < k; i++)
            for (int j = 0; j < steps; j++) {
                int64_t token = accept_with(p, q, drafted, (i + 0.5) / k, (j + 0.5) / steps);
                expect(token >= 0 && token < n, "it returned %lld", (long long)token);
                set(found, token, get(found, token) + 1.0 / PARTS / steps);
            }
    expect_tensor(emit("chances", found), p);
}

EXAMPLE(pace, "a pass adds its hits, and one miss however many tokens it threw away") {
    KnDraftRecord record = {0};
    given("a pass accepts 2 of 5");
    kn_record_pass(&record, 5, 2);
    expect_number(record.hits, 2);
    hint("unjudged-counted");
    expect_number(record.misses, 1);
    hint(NULL);
    given("the next accepts 3 of 3, and a third has no draft");
    kn_record_pass(&record, 3, 3);
    kn_record_pass(&record, 0, 0);
    expect_number(record.hits, 4.6);
    expect_number(record.misses, 0.8);
    expect_int(record.passes, 3);
    expect_int(record.drafted, 8);
    expect_int(record.accepted, 5);
}

EXAMPLE(pace, "drafts grow with the hits, shrink with the cost, and never stop") {
    expect_int(kn_draft_length((KnDraftRecord){0}, 0.1), 2);
    expect_int(kn_draft_length((KnDraftRecord){.hits = 3}, 0.1), 6);
    expect_int(kn_draft_length((KnDraftRecord){.hits = 3}, 0.5), 2);
    expect_int(kn_draft_length((KnDraftRecord){.hits = 98}, 0), KN_LONGEST_DRAFT);
    hint("gives-up-for-good");
    expect_int(kn_draft_length((KnDraftRecord){.misses = 5}, 0.9), 1);
}

SEEDED(pace, "no other length promises more, whatever the passes were") {
    KnDraftRecord record = {0};
    double hits = 0, misses = 0, cost = draw_real(0, 0.3), speeds[KN_LONGEST_DRAFT + 1];
    for (int passes = draw_int(0, 5); passes > 0; passes--) {
        int accepted = draw_int(0, 4), refused = draw_int(0, 2);
        given("a pass accepts %d of %d", accepted, accepted + refused);
        kn_record_pass(&record, accepted + refused, accepted);
        double kept = accepted + refused ? KN_DRAFT_MEMORY : 1;
        hits = hits * kept + accepted;
        misses = misses * kept + (refused > 0);
    }
    expect_number(record.hits, hits);
    expect_number(record.misses, misses);
    given("cost = %g", cost);
    double rate = 1 - (misses + 1) / (hits + misses + 2);
    for (int k = 1; k <= KN_LONGEST_DRAFT; k++)
        speeds[k] = (1 - pow(rate, k + 1)) / (1 - rate) / (1 + k * cost);
    int length = kn_draft_length(record, cost);
    expect(length >= 1 && length <= KN_LONGEST_DRAFT, "the length is %d", length);
    for (int k = 1; k <= KN_LONGEST_DRAFT; k++)
        expect(speeds[k] <= speeds[length] + 2e-9, "%d is better than %d", k, length);
    emit_number("speed", speeds[length]);
}

// A drafter that takes the session's text to be `text`, and notes what it was asked for.
typedef struct {
    const char *text;
    int n_calls, n_drafted, asked[64];
    int64_t live_bytes[64];
    size_t scratch;
} Script;

static KnDraft recite(void *context, const KnSession *session, int most, KnSampling sampling) {
    (void)sampling;
    Script *script = context;
    expect(most >= 1 && most <= KN_LONGEST_DRAFT && session->length >= 1,
           "propose was asked for %d tokens after %d", most, (int)session->length);
    expect(script->n_calls < 64, "propose has been called too often");
    script->live_bytes[script->n_calls] = live_bytes();
    script->asked[script->n_calls++] = most;
    kn_scope_alloc(script->scratch);
    KnDraft draft = {0};
    for (int64_t at = session->length; draft.count < most && at < (int64_t)strlen(script->text);)
        draft.tokens[draft.count++] = script->text[at++] - '0';
    script->n_drafted += draft.count;
    return draft;
}

// With a cost of 0 it asks for as many as are allowed.
static KnDrafter reciting(Script *script) {
    given("the drafts take the whole text to be %s", script->text);
    return (KnDrafter){.propose = recite, .context = script};
}

static KnSession *counting_from(const char *digits) {
    given("the model counts upwards");
    KnSession *session = probing(32);
    feed(session, digits);
    return session;
}

static KnGenerateOptions at_most(int max_tokens) {
    given("max_tokens = %d", max_tokens);
    return (KnGenerateOptions){.max_tokens = max_tokens};
}

EXAMPLE(speculate, "a right draft of three gives four tokens for one pass") {
    KnSession *session = counting_from("1");
    KnDrafter drafter = reciting(&(Script){.text = "1234"});
    KnGeneration made = kn_speculate(session, at_most(4), &drafter);
    expect_text(tokens_seen(session), "12345");
    expect_int(made.count, 4);
    expect_bool(made.reason == KN_STOP_LIMIT, true);
    expect_int(probe_of(session)->n_calls, 1);
    expect_int(drafter.record.accepted, 3);
}

EXAMPLE(speculate, "a wrong token is replaced, and those after it go, right as they may be") {
    KnSession *session = counting_from("1");
    KnDrafter drafter = reciting(&(Script){.text = "123956"});
    hint("refused-tokens-kept");
    kn_speculate(session, at_most(6), &drafter);
    expect_text(tokens_seen(session), "1234567");
    hint("accepted-run-again");
    int second_pass_starts_at = (int)probe_of(session)->calls[1].position;
    expect_int(second_pass_starts_at, 3);
    hint(NULL);
    expect_int(drafter.record.passes, 2);
    expect_int(drafter.record.drafted, 7);
    expect_int(drafter.record.accepted, 4);
}

EXAMPLE(speculate, "a prompt is read with no draft, and no draft runs past the limit") {
    KnSession *session = counting_from("12");
    Script script = {.text = "123456789"};
    KnDrafter drafter = reciting(&script);
    kn_speculate(session, at_most(4), &drafter);
    expect_text(tokens_seen(session), "123456");
    expect_int(probe_of(session)->calls[0].count, 2);
    expect_int(script.n_calls, 1);
    expect_int(script.asked[0], 2);
    kn_speculate(session, at_most(1), &drafter);
    expect_int(script.n_calls, 1);
    expect_int(drafter.record.passes, 3);
}

EXAMPLE(speculate, "drafts go on after a full context has dropped tokens") {
    KnSession *session = probing(8);
    feed(session, "12345678");
    feed(session, "9");
    KnDrafter drafter = reciting(&(Script){.text = "1234567890123"});
    kn_speculate(session, at_most(4), &drafter);
    expect_text(tokens_seen(session), ".....67890123");
    suspect_number("dropped-taken-for-unread", 0);
    expect_int(drafter.record.accepted, 2);
}

EXAMPLE(speculate, "the draft's length follows the record and the cost") {
    Script script = {.text = "1234567890123456789"};
    KnDrafter drafter = reciting(&script);
    given("cost = 0.1");
    drafter.cost = 0.1;
    kn_speculate(counting_from("1"), at_most(15), &drafter);
    expect_int(script.asked[0], 2);
    expect_int(script.asked[1], 5);
}

typedef struct {
    const KnSession *session;
    int64_t first; // the session's length at the start
    int stop_after, count;
    char digits[32];
} Hearer;

static bool hear(void *context, int64_t token) {
    Hearer *hearer = context;
    int64_t at = hearer->first + hearer->count;
    expect(hearer->count < 31, "the callback has had too many tokens");
    expect(at < hearer->session->length && hearer->session->tokens[at] == token,
           "the callback got a token that is not in its place in the session");
    hearer->digits[hearer->count++] = (char)('0' + token);
    return hearer->count != hearer->stop_after;
}

static KnGenerateOptions heard_by(Hearer *hearer, const KnSession *session,
                                  KnGenerateOptions options) {
    hearer->session = session;
    hearer->first = session->length;
    options.on_token = hear;
    options.context = hearer;
    return options;
}

EXAMPLE(speculate, "a stop token in the middle of a draft ends the text there") {
    KnSession *session = counting_from("1");
    KnDrafter drafter = reciting(&(Script){.text = "1234567"});
    Hearer hearer = {0};
    KnGenerateOptions options = heard_by(&hearer, session, at_most(9));
    given("4 is a stop token");
    options.stop_tokens = (int64_t[]){4};
    options.n_stop_tokens = 1;
    hint("past-the-stop");
    KnGeneration made = kn_speculate(session, options, &drafter);
    expect_text(tokens_seen(session), "1234");
    expect_text(hearer.digits, "23");
    expect_bool(made.reason == KN_STOP_TOKEN, true);
    expect_int(drafter.record.accepted, 3);
}

EXAMPLE(speculate, "no pass's tensors outlive it") {
    Script script = {.text = "1999999", .scratch = 100000};
    KnDrafter drafter = reciting(&script);
    kn_speculate(counting_from("1"), at_most(5), &drafter);
    expect_int(script.n_calls, 4);
    expect(script.live_bytes[3] - script.live_bytes[0] < 50000, "the drafts have piled up");
}

static KnDrafter helped_by(KnSession *helper) {
    return (KnDrafter){.propose = kn_draft_from_model, .context = helper};
}

EXAMPLE(speculate, "no limit, no prompt, a state and another vocabulary are refused") {
    KnDrafter drafter = reciting(&(Script){.text = "1212"});
    expect_failure(kn_speculate(counting_from("1"), at_most(0), &drafter), "0");
    expect_failure(kn_speculate(probing(8), at_most(3), &drafter), "");
    forget_given();
    KnSession *session = with_a_state();
    Hearer hearer = {0};
    hint("state-seen-late");
    expect_failure(kn_speculate(session, heard_by(&hearer, session, at_most(3)), &drafter), "");
    expect(hearer.count == 0, "kn_speculate fails, but only after it has chosen tokens");
    hint(NULL);
    forget_given();
    given("the helper has 3 tokens, and the model 10");
    drafter = helped_by(summing(8, 0, (KnSessionOptions){0}));
    expect_failure(kn_speculate(counting_from("1"), at_most(3), &drafter), "10");
    drafter = helped_by(probing(8));
    session = summing(8, 0, (KnSessionOptions){0});
    feed(session, "1");
    expect_failure(kn_speculate(session, at_most(2), &drafter), "10");
}

// Six standard errors around the chance of each text of three tokens.
EXAMPLE(speculate, "with a helper that disagrees, texts come as often as the model says") {
    enum { RUNS = 600, LENGTH = 3, TEXTS = FEW * FEW * FEW };
    allow_seconds(20);
    KnSession *session = summing(8, 0, (KnSessionOptions){0});
    KnSession *helper = summing(8, 0, (KnSessionOptions){0});
    summing_of(helper)->twist = 1;
    KnDrafter drafter = helped_by(helper);
    KnGenerateOptions options = {.sampling = {.temperature = 1.5F, .top_k = 2},
                                 .max_tokens = LENGTH};
    feed(session, "1");
    int counts[TEXTS] = {0};
    for (int run = 0; run < RUNS; run++) {
        kn_rewind(session, 1);
        expect_int(kn_speculate(session, options, &drafter).count, LENGTH);
        counts[(session->tokens[1] * FEW + session->tokens[2]) * FEW + session->tokens[3]]++;
    }
    for (int text = 0; text < TEXTS; text++) {
        int64_t tokens[] = {1, text / FEW / FEW, text / FEW % FEW, text % FEW};
        double chance = 1;
        for (int i = 1; i <= LENGTH; i++)
            chance *= get(summing_chances(tokens, i, 0, options.sampling), tokens[i]);
        expect(fabs(counts[text] - RUNS * chance) <= 6 * sqrt(RUNS * chance * (1 - chance)),
               "the text %d%d%d came %d times, expected about %.0f", (int)tokens[1], (int)tokens[2],
               (int)tokens[3], counts[text], RUNS * chance);
    }
}

// A context that soon fills, or a ring that soon wraps.
static KnSession *draw_summing(void) {
    int size = draw_int(2, 7), window = draw_bool() ? size : 0;
    KnSessionOptions options = {.chunk = draw_int(2, 8)};
    options.pinned = draw_int(0, 1);
    options.spare = draw_int(0, 3);
    KnSession *session = summing(size - window, window, options);
    feed(session, draw_few(1, 3));
    return session;
}

static KnSession *twin_of(const KnSession *session) {
    KnSession *twin = kn_session_new(session->model, session->options);
    kn_feed(twin, session->tokens, session->length);
    return twin;
}

static const char *all_tokens(const KnSession *session) {
    char *text = kn_scope_alloc((size_t)session->length + 1);
    for (int64_t i = 0; i < session->length; i++)
        text[i] = (char)('0' + session->tokens[i]);
    return text;
}

// The true text with a mistake here and there, and some tokens beyond its end.
static const char *garbled(const char *text) {
    char *copy = kn_scope_alloc(strlen(text) + 4);
    for (size_t i = 0; i < strlen(text) + 3; i++)
        copy[i] = (char)(i < strlen(text) && draw_int(0, 3) ? text[i] : '0' + draw_int(0, FEW - 1));
    return copy;
}

SEEDED(speculate, "drafts with no chances give kn_generate's text, in a full context or a ring") {
    KnSession *session = draw_summing(), *plain = twin_of(session);
    KnGenerateOptions options = at_most(draw_int(1, 14));
    options.sampling = draw_sampling();
    options.stop_tokens = (int64_t[]){2};
    options.n_stop_tokens = draw_int(0, 4) == 0;
    Hearer heard = {.stop_after = draw_int(1, 20)}, want = heard;
    given("the callback ends it at token %d%s", heard.stop_after,
          options.n_stop_tokens ? ", and 2 is a stop token" : "");
    KnRandom start = kn_get_rng_state();
    KnGeneration wanted = kn_generate(plain, heard_by(&want, plain, options));
    KnRandom end = kn_get_rng_state();
    int plain_tokens = summing_of(plain)->n_tokens;
    kn_set_rng_state(start);
    Script script = {.text = garbled(all_tokens(plain))};
    KnDrafter drafter = reciting(&script);
    KnGeneration made = kn_speculate(session, heard_by(&heard, session, options), &drafter);
    expect_text(all_tokens(session), all_tokens(plain));
    expect_text(heard.digits, want.digits);
    expect_int(made.count, wanted.count);
    expect_int(made.reason, wanted.reason);
    expect_int(session->dropped, plain->dropped);
    expect(kn_get_rng_state().offset == end.offset, "it did not reserve one draw a token");
    int more_tokens_run = summing_of(session)->n_tokens - 2 * plain_tokens;
    expect(more_tokens_run <= script.n_drafted - drafter.record.accepted + 1,
           "the model ran on %d more tokens than for kn_generate", more_tokens_run);
    expect_tensor(kn_session_logits(session, 1), kn_session_logits(plain, 1));
    emit_number("same text", made.count == wanted.count);
}

SEEDED(speculate, "greedy text is kn_generate's with any helper, even one with less room") {
    KnSession *session = draw_summing(), *plain = twin_of(session);
    given("and for the helper:");
    KnSession *helper = draw_summing();
    summing_of(helper)->twist = draw_int(0, 1);
    KnDrafter drafter = helped_by(helper);
    KnGenerateOptions options = at_most(draw_int(1, 8));
    kn_generate(plain, options);
    kn_speculate(session, options, &drafter);
    expect_text(all_tokens(session), all_tokens(plain));
    emit("tokens", kn_tensor(session->tokens, KN_SHAPE(session->length), KN_INT64));
    emit_number("passes", (double)drafter.record.passes);
}

// Hands out the draft that it is given once, and then empty ones.
static KnDraft hand_out(void *context, const KnSession *session, int most, KnSampling sampling) {
    (void)session;
    (void)sampling;
    KnDraft *stored = context, draft = *stored;
    expect(draft.count <= most, "propose was asked for only %d tokens", most);
    stored->count = 0;
    return draft;
}

SEEDED(speculate, "each drafted token is judged by its own row, its own chances and fresh draws") {
    KnSession *session = summing(16, 0, (KnSessionOptions){0});
    feed(session, draw_few(1, 1));
    KnDraft draft = {.count = 3};
    for (int i = 0; i < draft.count; i++) {
        int token = draw_int(0, FEW - 1);
        draft.tokens[i] = token;
        given("the draft has token %d", token);
        if (draw_int(0, 4) > 0) // far too sure of it, or fairly so
            draft.chances[i] =
                shown("with the chances",
                      kn_sampling_probs(floats(KN_SHAPE(FEW), token == 0, token == 1, token == 2),
                                        (KnSampling){.temperature = (float)draw_real(0.2, 2)}));
    }
    KnGenerateOptions options = at_most(4);
    options.sampling = draw_sampling();
    KnRandom random = kn_get_rng_state();
    KnDraft stored = draft;
    kn_speculate(session, options, &(KnDrafter){.propose = hand_out, .context = &stored});
    expect_int(session->length, 5);
    for (int i = 0; i < 4; i++) {
        const float *p = kn_data(summing_chances(session->tokens, 1 + i, 0, options.sampling));
        const KnTensor *q = i < draft.count ? draft.chances[i] : NULL;
        double u = kn_random_fraction(random, 0), v = kn_random_fraction(random, 1);
        int64_t token =
            q ? kn_accept(p, kn_data(q), FEW, draft.tokens[i], u, v) : kn_pick(p, FEW, u);
        expect(session->tokens[1 + i] == token, "new token %d is %d, expected %d", i,
               (int)session->tokens[1 + i], (int)token);
        random.offset += q ? 2 : 1;
        if (token != draft.tokens[i])
            draft.count = 0;
    }
    expect(kn_get_rng_state().offset == random.offset, "it reserved another number of draws");
    emit_number("length", (double)session->length);
}
