#include "sessions.h"

EXAMPLE(session, "a new session has no tokens, and a cache as large as the context") {
    KnSession *session = probing(8);
    expect_int(session->length + session->dropped + session->cached, 0);
    expect_int(session->options.chunk, KN_DEFAULT_CHUNK);
    expect_int(session->cache->capacity, 8);
    expect_int(session->cache->window, 0);
}

EXAMPLE(session, "it keeps its module and its cache alive") {
    KnScope scope = kn_scope_open();
    KnSession *session = kn_scope_return(scope, probing(8));
    expect_text(session->model.module->type, "Probe");
    expect_int(session->cache->capacity, 8);
}

EXAMPLE(session, "a model or options that make no sense are refused") {
    KnLanguageModel model = probe_model(8, 0), both = model, neither = model, negative = model;
    KnLanguageModel no_module = model, no_predict = model;
    both.window = 4;
    neither.context = 0;
    negative.window = -1;
    no_module.module = NULL;
    no_predict.predict = NULL;
    expect_failure(kn_session_new(both, (KnSessionOptions){0}), "");
    expect_failure(kn_session_new(neither, (KnSessionOptions){0}), "");
    expect_failure(kn_session_new(negative, (KnSessionOptions){0}), "");
    expect_failure(kn_session_new(no_module, (KnSessionOptions){0}), "");
    expect_failure(kn_session_new(no_predict, (KnSessionOptions){0}), "");
    expect_failure(kn_session_new(model, (KnSessionOptions){.pinned = 8}), "8");
    expect_failure(kn_session_new(model, (KnSessionOptions){.pinned = -2}), "-2");
    expect_failure(kn_session_new(model, (KnSessionOptions){.chunk = -2}), "-2");
    expect_failure(kn_session_new(model, (KnSessionOptions){.spare = -2}), "-2");
}

SEEDED(session, "the cache is sized for the context, or for the window and the spare slots") {
    int size = draw_int(1, 9), window = draw_bool() ? size : 0, chunk = draw_int(1, 5);
    KnSessionOptions options = {.chunk = chunk, .pinned = size - 1, .spare = draw_int(0, 3)};
    KnSession *session = session_on(probe_model(size - window, window), options);
    expect_int(session->cache->capacity, window ? size + options.spare : size);
    expect_int(session->cache->window, window);
    expect_int(session->options.chunk, chunk);
    expect_int(session->options.pinned, size - 1);
    emit_number("capacity", (double)session->cache->capacity);
}

EXAMPLE(feed, "tokens are added and taken back, and the model does not run") {
    KnSession *session = probing(8);
    feed(session, "");
    feed(session, "314");
    feed(session, "15");
    expect_text(tokens_seen(session), "31415");
    rewind_to(session, 2);
    feed(session, "9");
    expect_text(tokens_seen(session), "319");
    expect(probe_of(session)->n_calls == 0, "the model ran");
}

EXAMPLE(feed, "a full context drops all but the latest half of its room") {
    KnSession *session = probing(6);
    feed(session, "12345");
    feed(session, "6");
    expect_text(tokens_seen(session), "123456");
    feed(session, "7");
    hint("slides-by-one");
    expect_text(tokens_seen(session), "....567");
}

EXAMPLE(feed, "pinned tokens stay, and only they stay cached") {
    KnSession *session = session_on(probe_model(8, 0), (KnSessionOptions){.pinned = 2});
    feed(session, "12345678");
    given("all 8 are cached");
    session->cached = 8;
    feed(session, "9");
    expect_text(tokens_seen(session), "12....789");
    hint("stale-cache");
    expect_int(session->cached, 2);
}

EXAMPLE(feed, "a long feed is seen whole, as far as there is room") {
    KnSession *session = probing(6);
    feed(session, "123");
    feed(session, "45678");
    expect_text(tokens_seen(session), "...45678");
    feed(session, "1234567");
    expect_text(tokens_seen(session), ".........234567");
}

EXAMPLE(feed, "rewinding brings dropped tokens back into sight") {
    KnSession *session = probing(6);
    feed(session, "123456789");
    rewind_to(session, 6);
    expect_text(tokens_seen(session), "...456");
    rewind_to(session, 5);
    expect_text(tokens_seen(session), "..345");
    rewind_to(session, 1);
    expect_text(tokens_seen(session), "1");
}

EXAMPLE(feed, "a thousand single tokens take few allocations") {
    KnSession *session = probing(8);
    int64_t before = kn_memory_stats().allocations;
    for (int64_t token = 0; token < 1000; token++)
        kn_feed(session, &token, 1);
    long long allocations = kn_memory_stats().allocations - before;
    expect(allocations < 100, "they took %lld", allocations);
    expect_int(session->tokens[0] + session->tokens[999], 999);
}

EXAMPLE(feed, "a negative count, and a length that the session has not reached, are refused") {
    KnSession *session = probing(8);
    feed(session, "12");
    expect_failure(kn_feed(session, NULL, -1), "-1");
    expect_failure(kn_rewind(session, 3), "3");
    expect_failure(kn_rewind(session, -1), "-1");
}

// The header's rule, for a session that had dropped `before` and has just been fed `fed`.
static void expect_dropping(const KnSession *session, int64_t before, int64_t fed) {
    int64_t pinned = session->options.pinned, room = session->model.context - pinned;
    int64_t half = room - room / 2, unpinned = session->length - pinned;
    bool too_many = unpinned - before > room, too_few = before > 0 && unpinned - before < half;
    if (session->model.window || (!too_many && !too_few)) {
        expect_int(session->dropped, before);
    } else if (unpinned <= half) {
        expect_int(session->dropped, 0);
    } else {
        int64_t seen_after_pinned = unpinned - session->dropped;
        expect_int(seen_after_pinned, fed <= half ? half : kn_min(fed, room));
    }
}

SEEDED(feed, "what is dropped, and what stays cached, follow the header") {
    int size = draw_int(1, 8), window = draw_int(0, 4) ? 0 : size, pinned = draw_int(0, size - 1);
    KnSession *session =
        session_on(probe_model(size - window, window), (KnSessionOptions){.pinned = pinned});
    for (int turn = 0; turn < 8; turn++) {
        int64_t before = session->dropped, cached = draw_int(0, (int)(session->length - before));
        int64_t fed = 0;
        session->cached = cached;
        given("the test sets cached to %d", (int)cached);
        if (draw_int(0, 3)) {
            const char *digits = draw_digits(0, draw_bool() ? 2 : size + 1);
            fed = (int64_t)strlen(digits);
            feed(session, digits);
        } else {
            rewind_to(session, draw_int(0, (int)session->length));
        }
        expect_dropping(session, before, fed);
        cached = kn_min(cached, session->length - session->dropped);
        expect_int(session->cached, session->dropped == before ? cached : kn_min(cached, pinned));
        emit_number("dropped", (double)session->dropped);
    }
}

// Asks for logits, and tells how the probe was called for them.
static const char *tokens_run(KnSession *session, int last) {
    given("ask for the last %d logits", last);
    Probe *probe = probe_of(session);
    probe->n_calls = 0;
    KnTensor *logits = kn_session_logits(session, last);
    expect_shape(logits->shape, KN_SHAPE(last, VOCABULARY));
    const char *text = "";
    for (int i = 0; i < probe->n_calls && i < MOST_CALLS; i++)
        text = kn_scope_format("%s%s%d from position %d", text, i ? ", " : "",
                               (int)probe->calls[i].count, (int)probe->calls[i].position);
    return text;
}

EXAMPLE(logits, "a prompt is run once, and after it only the new token") {
    KnSession *session = probing(8);
    feed(session, "314");
    expect_text(tokens_run(session, 1), "3 from position 0");
    expect_int(session->cached, 3);
    feed(session, "1");
    hint("positions-restart");
    expect_text(tokens_run(session, 1), "1 from position 3");
}

EXAMPLE(logits, "with nothing new, or after a rewind, it runs the last tokens again") {
    KnSession *session = probing(8);
    feed(session, "31415");
    tokens_run(session, 1);
    hint("cache-not-truncated");
    expect_text(tokens_run(session, 2), "2 from position 3");
    rewind_to(session, 2);
    expect_text(tokens_run(session, 1), "1 from position 1");
}

EXAMPLE(logits, "a long prompt goes in chunks, and only the final one asks for logits") {
    KnSession *session = session_on(probe_model(16, 0), (KnSessionOptions){.chunk = 4});
    Probe *probe = probe_of(session);
    probe->scratch = 100000;
    feed(session, "012345678");
    int64_t before = live_bytes();
    tokens_run(session, 3);
    expect_int(probe->n_calls, 3);
    for (int i = 0; i < 3; i++) {
        Call call = probe->calls[i];
        expect(call.count <= 4, "call %d had %d tokens", i, (int)call.count);
        expect(call.last == (i == 2 ? 3 : 0), "call %d asked for %d logits", i, (int)call.last);
    }
    hint("chunks-pile-up");
    expect(probe->calls[2].live_bytes - before < 50000 && live_bytes() - before < 50000,
           "a call's temporaries outlived it");
}

EXAMPLE(logits, "after a drop, the kept tokens are run again at their new positions") {
    KnSession *session = session_on(probe_model(8, 0), (KnSessionOptions){.pinned = 2});
    feed(session, "12345678");
    tokens_run(session, 1);
    feed(session, "9");
    expect_text(tokens_run(session, 1), "3 from position 2");
    int64_t first_token_run = probe_of(session)->calls[0].token;
    expect_int(first_token_run, 7);
}

EXAMPLE(logits, "a window's positions go on rising, and its ring goes back as far as is spare") {
    KnSession *session = session_on(probe_model(0, 3), (KnSessionOptions){.spare = 2});
    feed(session, "012345678");
    tokens_run(session, 1);
    feed(session, "9");
    expect_text(tokens_run(session, 1), "1 from position 9");
    rewind_to(session, 8);
    expect_text(tokens_run(session, 1), "1 from position 7");
    rewind_to(session, 7);
    hint("refusal-ignored");
    expect_text(tokens_run(session, 1), "7 from position 0");
}

EXAMPLE(logits, "recording is put back as it was") {
    KnSession *session = probing(8);
    feed(session, "1");
    hint("recording-forced-on");
    for (int on = 0; on <= 1; on++) {
        kn_set_grad_enabled(on);
        kn_session_logits(session, 1);
        expect_bool(kn_is_grad_enabled(), on);
    }
}

static KnSession *ready(void) {
    forget_given();
    KnSession *session = session_on(probe_model(16, 0), (KnSessionOptions){.chunk = 3});
    feed(session, "12");
    return session;
}

EXAMPLE(logits, "a request that cannot be met, and a model that misbehaves, are refused") {
    expect_failure(kn_session_logits(probing(8), 1), "");
    expect_failure(kn_session_logits(ready(), 0), "0");
    expect_failure(kn_session_logits(ready(), 3), "3");
    KnSession *longer = ready();
    feed(longer, "345");
    expect_failure(kn_session_logits(longer, 4), "4");
    KnSession *in_training = ready(), *gives_all_logits = ready(), *uses_a_layer_twice = ready();
    in_training->model.module->training = true;
    probe_of(gives_all_logits)->ignores_last = true;
    probe_of(uses_a_layer_twice)->passes = 2;
    KnSession *returns_null = ready(), *returns_a_batch_of_2 = ready();
    probe_of(returns_a_batch_of_2)->returns_a_batch = true;
    probe_of(returns_null)->returns_nothing = true;
    expect_failure(kn_session_logits(returns_null, 1), "");
    expect_failure(kn_session_logits(returns_a_batch_of_2, 1), "");
    expect_failure(kn_session_logits(in_training, 1), "");
    expect_failure(kn_session_logits(gives_all_logits, 1), "");
    expect_failure(kn_session_logits(uses_a_layer_twice, 1), "");
}

EXAMPLE(logits, "a real model is refused a last of 0, and a later layer that stands twice") {
    KnLanguageModel model = small_model(4, (KnSelfAttentionOptions){0});
    KnSession *session = session_on(model, (KnSessionOptions){0});
    feed(session, "1");
    expect_failure(kn_session_logits(session, 0), "0");
    given("then the second layer of attention is made to run twice");
    KnModule *second = kn_get_submodule(model.module, "second");
    kn_register_module(model.module, "second",
                       kn_eval(kn_sequential_new(KN_MODULES(second, second))));
    expect_failure(kn_session_logits(session, 1), "");
}

// One pass, with no cache, over the tokens that the model sees.
static KnTensor *recomputed(const KnSession *session, int64_t last) {
    KnTensor *tokens = filled(KN_SHAPE(1, session->length - session->dropped), KN_INT64, 0);
    int64_t count = 0;
    for (const char *digit = tokens_seen(session); *digit; digit++)
        if (*digit != '.')
            set(tokens, count++, *digit - '0');
    bool was_recording = kn_set_grad_enabled(false);
    KnTensor *logits = small_predict(session->model.module, tokens, (KnExtras){0}, last);
    kn_set_grad_enabled(was_recording);
    return kn_raw_select(logits, 0, 0);
}

// Learned or rotary positions, with a context; a window within a context; or a ring.
static KnSession *draw_session(void) {
    int kind = case_number() / 2 % 4, context = kind == 3 ? 0 : draw_int(3, 7);
    KnSelfAttentionOptions layer = {.kv_heads = draw_int(1, 2), .rope_theta = kind % 2 * 100};
    layer.window = kind >= 2 ? draw_int(1, 3) : 0;
    KnSessionOptions options = {.chunk = draw_int(2, 5)};
    options.pinned = context ? draw_int(0, 2) : 0;
    options.spare = context ? 0 : draw_int(0, 1);
    return session_on(small_model(context, layer), options);
}

SEEDED(logits, "cached logits equal those of a full pass, as tokens come and go") {
    KnSession *session = draw_session();
    for (int turn = 0; turn < 3; turn++) {
        if (turn > 0 && draw_int(0, 3) == 0)
            rewind_to(session, draw_int(1, (int)session->length));
        feed(session, turn > 0 && draw_bool() ? draw_digits(1, 1) : draw_digits(2, 5));
        int last = draw_int(1, 2);
        given("ask for the last %d logits of %s", last, tokens_seen(session));
        KnTensor *logits = emit("logits", kn_session_logits(session, last));
        expect_tensor(logits, recomputed(session, last));
        expect(!logits->requires_grad, "the logits have a graph");
    }
}

// What a callback has been given.
typedef struct {
    const KnSession *session;
    int stop_after, count;
    char digits[16];
    int64_t live_bytes[16];
} Listener;

static bool listen_to(void *context, int64_t token) {
    Listener *listener = context;
    const KnSession *session = listener->session;
    expect(listener->count < 15, "the callback has had too many tokens");
    expect(session->tokens[session->length - 1] == token,
           "the callback got a token that has not been fed");
    listener->live_bytes[listener->count] = live_bytes();
    listener->digits[listener->count++] = (char)('0' + token);
    return listener->count != listener->stop_after;
}

static KnGeneration generate(KnSession *session, int max_tokens, Listener *listener) {
    given("generate at most %d; 5 and 6 are stop tokens; the model counts upwards", max_tokens);
    listener->session = session;
    return kn_generate(session, (KnGenerateOptions){.max_tokens = max_tokens,
                                                    .stop_tokens = (int64_t[]){6, 5},
                                                    .n_stop_tokens = 2,
                                                    .on_token = listen_to,
                                                    .context = listener});
}

EXAMPLE(generate, "each token is fed back, until the limit") {
    KnSession *session = probing(16);
    Listener heard = {0};
    feed(session, "78");
    KnGeneration result = generate(session, 3, &heard);
    expect_text(tokens_seen(session), "78901");
    expect_text(heard.digits, "901");
    expect_int(result.count, 3);
    expect_bool(result.reason == KN_STOP_LIMIT, true);
    int runs_of_the_model = probe_of(session)->n_calls;
    expect_int(runs_of_the_model, 3);
}

EXAMPLE(generate, "a stop token is fed and counted, but the callback does not get it") {
    for (int max_tokens = 4; max_tokens >= 3; max_tokens--) {
        forget_given();
        KnSession *session = probing(16);
        Listener heard = {0};
        feed(session, "52");
        KnGeneration result = generate(session, max_tokens, &heard);
        expect_text(tokens_seen(session), "52345");
        expect_int(result.count, 3);
        expect_bool(result.reason == KN_STOP_TOKEN, true);
        hint("stop-token-printed");
        expect_text(heard.digits, "34");
        hint(NULL);
    }
}

EXAMPLE(generate, "any one of the stop tokens ends it") {
    KnSession *session = probing(16);
    feed(session, "5");
    KnGeneration result = generate(session, 3, &(Listener){0});
    expect_text(tokens_seen(session), "56");
    expect_bool(result.reason == KN_STOP_TOKEN, true);
}

EXAMPLE(generate, "the callback can end it, and a later call carries on") {
    KnSession *session = probing(16);
    feed(session, "7");
    given("the callback returns false for its second token");
    KnGeneration result = generate(session, 9, &(Listener){.stop_after = 2});
    expect_text(tokens_seen(session), "789");
    expect_int(result.count, 2);
    expect_bool(result.reason == KN_STOP_CALLBACK, true);
    feed(session, "1");
    result = generate(session, 2, &(Listener){.stop_after = 2});
    expect_text(tokens_seen(session), "789123");
    expect_bool(result.reason == KN_STOP_CALLBACK, true);
}

EXAMPLE(generate, "no step's tensors outlive it") {
    KnSession *session = probing(64);
    Listener heard = {0};
    feed(session, "6666666666666666");
    hint("steps-pile-up");
    generate(session, 8, &heard);
    int steps_that_grew = 0;
    for (int i = 1; i < heard.count; i++)
        steps_that_grew += heard.live_bytes[i] > heard.live_bytes[i - 1];
    expect(steps_that_grew <= 3, "live memory grew in %d of 7 steps", steps_that_grew);
}

EXAMPLE(generate, "a context of 64 writes 500 tokens in one cache, and runs fewer than 1,000") {
    KnSession *session = probing(64);
    feed(session, "0");
    kn_session_logits(session, 1);
    const KnTensor *ring = session->cache->layers[0].rings.keys;
    KnGeneration result = kn_generate(session, (KnGenerateOptions){.max_tokens = 500});
    expect_int(result.count, 500);
    for (int64_t i = 0; i <= 500; i++)
        expect(session->tokens[i] == i % 10, "token %d is %d", (int)i, (int)session->tokens[i]);
    expect(session->cache->layers[0].rings.keys == ring, "the ring was replaced");
    expect(probe_of(session)->n_tokens < 1000, "the model ran on %d tokens",
           probe_of(session)->n_tokens);
}

EXAMPLE(generate, "no limit, and no prompt, are refused") {
    expect_failure(kn_generate(ready(), (KnGenerateOptions){0}), "0");
    expect_failure(kn_generate(probing(8), (KnGenerateOptions){.max_tokens = 1}), "");
}

SEEDED(generate, "each token is a sample of its logits, with a draw of its own") {
    KnSession *session = probing(draw_int(1, 6));
    feed(session, draw_digits(1, 3));
    int count = draw_int(1, 5);
    KnSampling sampling = {.temperature = (float)draw_int(0, 2)};
    given("generate %d at temperature %g", count, (double)sampling.temperature);
    int64_t first = session->length;
    KnRandom random = kn_get_rng_state();
    kn_generate(session, (KnGenerateOptions){.sampling = sampling, .max_tokens = count});
    expect_int(session->length, first + count);
    hint("one-draw-for-all");
    for (int64_t i = first; i < session->length; i++, random.offset++) {
        KnTensor *logits = filled(KN_SHAPE(VOCABULARY), KN_FLOAT32, 0);
        set(logits, (session->tokens[i - 1] + 1) % VOCABULARY, 1);
        expect_int(session->tokens[i], kn_sample(logits, sampling, random));
    }
    expect(kn_get_rng_state().offset == random.offset, "it did not reserve one draw a token");
    emit_number("dropped", (double)session->dropped);
}
