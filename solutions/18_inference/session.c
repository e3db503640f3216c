#include "session.h"

static void destroy_session(void *object) {
    KnSession *session = object;
    kn_release(session->model.module);
    kn_release(session->cache);
    kn_free(session->tokens);
}

static void check_session(KnLanguageModel model, KnSessionOptions options) {
    const char *op = "session_new";
    kn_require(model.module && model.predict, op, "the model needs a module and a predict");
    kn_require((model.context > 0 && model.window == 0) || (model.window > 0 && model.context == 0),
               op, "the context is %lld and the window %lld, expected one positive and the other 0",
               (long long)model.context, (long long)model.window);
    kn_require(options.chunk >= 0 && options.pinned >= 0 && options.spare >= 0, op,
               "chunk is %lld, pinned %lld and spare %lld, expected none to be negative",
               (long long)options.chunk, (long long)options.pinned, (long long)options.spare);
    kn_require(model.window > 0 || options.pinned < model.context, op,
               "%lld pinned tokens leave no room in a context of %lld", (long long)options.pinned,
               (long long)model.context);
}

KnSession *kn_session_new(KnLanguageModel model, KnSessionOptions options) {
    check_session(model, options);
    if (options.chunk == 0)
        options.chunk = KN_DEFAULT_CHUNK;
    KnScope scope = kn_scope_open();
    KnSession *session = kn_object_new(sizeof *session, destroy_session);
    session->model = model;
    session->options = options;
    kn_retain(model.module);
    int64_t capacity = model.window > 0 ? model.window + options.spare : model.context;
    session->cache = kn_retain(kn_kv_cache_new(capacity, model.window));
    return kn_scope_return(scope, session);
}

static int64_t count_seen(const KnSession *session) {
    return session->length - session->dropped;
}

// What `dropped` should be, now that the length has changed and `fed` tokens are new.
static int64_t to_drop(const KnSession *session, int64_t fed) {
    if (session->model.window > 0)
        return 0;
    int64_t room = session->model.context - session->options.pinned, half = (room + 1) / 2;
    int64_t unpinned = session->length - session->options.pinned; // negative while pins are unused
    int64_t in_sight = unpinned - session->dropped;
    if (in_sight >= half && in_sight <= room)
        return session->dropped;
    int64_t kept = fed > half ? kn_min(fed, room) : half;
    return unpinned > kept ? unpinned - kept : 0;
}

static void set_length(KnSession *session, int64_t length, int64_t fed) {
    session->length = length;
    int64_t dropped = to_drop(session, fed);
    if (dropped != session->dropped) // every token after the pinned ones has a new position
        session->cached = kn_min(session->cached, session->options.pinned);
    session->dropped = dropped;
    session->cached = kn_min(session->cached, count_seen(session));
}

void kn_feed(KnSession *session, const int64_t *tokens, int64_t count) {
    kn_require(count >= 0, "feed", "the count is %lld", (long long)count);
    int64_t length = session->length + count;
    if (length > session->allocated) {
        session->allocated = 2 * length;
        session->tokens = kn_realloc(session->tokens, (size_t)session->allocated * sizeof *tokens);
    }
    for (int64_t i = 0; i < count; i++)
        session->tokens[session->length + i] = tokens[i];
    set_length(session, length, count);
}

void kn_rewind(KnSession *session, int64_t length) {
    kn_require(length >= 0 && length <= session->length, "rewind",
               "cannot keep %lld of %lld tokens", (long long)length, (long long)session->length);
    set_length(session, length, 0);
}

// Runs the model on the next `count` tokens that are not cached.
static KnTensor *run_chunk(KnSession *session, int64_t count, int64_t last) {
    KnTensor *tokens = kn_empty(KN_SHAPE(1, count), KN_INT64, KN_CPU);
    KnTensor *positions = kn_empty(KN_SHAPE(count), KN_INT64, KN_CPU);
    int64_t *token = kn_data(tokens), *position = kn_data(positions);
    for (int64_t i = 0, at = session->cached; i < count; i++, at++) {
        position[i] = at;
        token[i] = session->tokens[at < session->options.pinned ? at : at + session->dropped];
    }
    session->cached += count;
    KnLanguageModel model = session->model;
    KnExtras extras = {.positions = kn_raw_to(positions, model.device), .cache = session->cache};
    return model.predict(model.module, kn_raw_to(tokens, model.device), extras, last);
}

// The short chunk goes first, so that the final one holds all of the `last` tokens.
static KnTensor *run_uncached(KnSession *session, int64_t last) {
    int64_t chunk = session->options.chunk, seen = count_seen(session);
    while (seen - session->cached > chunk) {
        KnScope scope = kn_scope_open();
        run_chunk(session, (seen - session->cached - 1) % chunk + 1, 0);
        kn_scope_close(scope);
    }
    return run_chunk(session, seen - session->cached, last);
}

static void check_request(const KnSession *session, int64_t last) {
    const char *op = "session_logits";
    kn_require(last >= 1 && last <= session->options.chunk && last <= count_seen(session), op,
               "cannot give the logits of the last %lld of %lld tokens, with chunks of %lld",
               (long long)last, (long long)count_seen(session), (long long)session->options.chunk);
    kn_require(!session->model.module->training, op,
               "the model is in training mode: call kn_eval first");
}

static void check_outcome(const KnSession *session, const KnTensor *logits, int64_t last) {
    const char *op = "session_logits";
    KnShape shape = logits ? logits->shape : KN_SCALAR;
    kn_require(shape.ndim == 3 && shape.size[0] == 1 && shape.size[1] == last, op,
               "predict returned %s, expected (1, %lld, V)",
               logits ? kn_shape_text(shape).text : "NULL", (long long)last);
    for (int i = 0; i < session->cache->n_layers; i++)
        kn_require(session->cache->layers[i].length == session->cached, op,
                   "a layer has cached %lld tokens, expected %lld: each must run once in a pass",
                   (long long)session->cache->layers[i].length, (long long)session->cached);
}

KnTensor *kn_session_logits(KnSession *session, int64_t last) {
    check_request(session, last);
    session->cached = kn_min(session->cached, count_seen(session) - last);
    if (!kn_kv_cache_truncate(session->cache, session->cached)) {
        session->cached = 0;
        kn_kv_cache_truncate(session->cache, 0);
    }
    KnScope scope = kn_scope_open();
    bool was_recording = kn_set_grad_enabled(false);
    KnTensor *logits = run_uncached(session, last);
    kn_set_grad_enabled(was_recording);
    check_outcome(session, logits, last);
    return kn_scope_return(scope, kn_raw_select(logits, 0, 0));
}
