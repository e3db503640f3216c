#include "subject.h"

#include <unistd.h>

#include "milestone.h"
#include "stepping.h"
#include "worker.h"

void share_with_peers(const json_t *work, const KnDict *tensors) {
    const char *path = text_of(work, "file");
    KnError error;
    if (*path && !kn_save_file(tensors, path, NULL, 0, &error))
        exit_with(&error);
}

void add_check(json_t *facts, double value) {
    kn_require(isfinite(value), "bench", "Kindling computed %g, which is not worth timing", value);
    json_array_append_new(json_object_get(facts, "check"), json_real(value));
}

KnTensor *random_ids(KnShape shape, int64_t bound) {
    KnTensor *ids = kn_empty(shape, KN_INT64, KN_CPU);
    int64_t count = kn_numel(shape), *values = kn_data(ids);
    KnRandom random = kn_random_reserve(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = kn_random_below(random, i, bound);
    return ids;
}

static Subject load(const json_t *work) {
    if (text_is(work, "kind", "op"))
        return flag_of(work, "cuda") ? load_attention(work) : load_op(work);
    return text_is(work, "kind", "decoding") ? load_decoding(work) : load_training(work);
}

typedef struct {
    Subject subject;
    int calls;
} Batch;

// A GPU is waited for after each batch of calls, and not after each call.
static void run_batch(void *context) {
    const Batch *batch = context;
    for (int i = 0; i < batch->calls; i++) {
        KnScope scope = kn_scope_open();
        batch->subject.call(batch->subject.context);
        kn_scope_close(scope);
    }
    wait_for_device();
}

static double take_turn(Subject subject, const json_t *request) {
    run_batch(&(Batch){subject, (int)integer_of(request, "warmup")});
    Batch batch = {subject, (int)integer_of(request, "calls")};
    KnBenchmarkOptions options = {.samples = (int)integer_of(request, "samples"), .calls = 1};
    return kn_benchmark(run_batch, &batch, options).median / batch.calls;
}

void serve(void) {
    json_t *request = receive_message(STDIN_FILENO);
    if (!request)
        return;
    Subject subject = load(json_object_get(request, "load"));
    send_message(STDIN_FILENO, json_pack("[O]", subject.facts));
    while ((request = receive_message(STDIN_FILENO))) {
        send_message(STDIN_FILENO, json_pack("[f]", take_turn(subject, request)));
        json_decref(request);
    }
}
