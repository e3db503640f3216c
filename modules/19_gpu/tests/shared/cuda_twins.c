#include "cuda_twins.h"

#include "cuda/kernel.h"
#include "internal.h"

enum { MOST_TENSORS = MOST_RESULTS + MOST_INPUTS };

// A tensor that is on the device for one run.
typedef struct {
    KnTensor *tensor;
    KnStorage *home;
    KnDType dtype; // at home
} Visitor;

static struct {
    KnScope scope;
    Visitor visitors[MOST_TENSORS];
    int count;
    int64_t live_bytes;
    KnCudaStalls stalls;
} trip;

static void free_storage(void *storage) {
    kn_device_free(KN_CUDA, ((KnStorage *)storage)->data);
}

static void *bytes_of(const KnStorage *storage) {
    void *bytes = kn_scope_alloc(storage->bytes);
    kn_device_copy(bytes, KN_CPU, storage->data, storage->device, storage->bytes);
    return bytes;
}

static KnStorage *uploaded(const KnStorage *home, bool bf16) {
    const float *values = bytes_of(home);
    KnStorage *storage = kn_object_new(sizeof *storage, free_storage);
    storage->device = KN_CUDA;
    storage->bytes = bf16 ? home->bytes / 2 : home->bytes;
    storage->data = kn_device_alloc(KN_CUDA, storage->bytes);
    uint16_t *halves = bf16 ? kn_scope_alloc(storage->bytes) : NULL;
    for (size_t i = 0; bf16 && i < storage->bytes / 2; i++)
        halves[i] = (uint16_t)kn_round_bf16(values[i]);
    kn_device_copy(storage->data, KN_CUDA, bf16 ? (void *)halves : values, KN_CPU, storage->bytes);
    return storage;
}

// All of it comes back, so that the tests' tensors notice a write where there should be none. A
// bfloat16 that has not changed leaves the float's own bits, which may be those of a gap.
static void download(KnStorage *home, const KnStorage *storage) {
    const uint16_t *halves = bytes_of(storage);
    if (storage->bytes == home->bytes) {
        memcpy(home->data, halves, home->bytes);
        return;
    }
    float *values = home->data;
    for (size_t i = 0; i < storage->bytes / 2; i++)
        if (halves[i] != kn_round_bf16(values[i]))
            values[i] = kn_low_bf16(halves[i]);
}

static bool is_bf16(const Twins *twins, const KnTensor *t) {
    for (int i = 0; t && i < MOST_INPUTS; i++)
        if (twins->bf16[i] && twins->bf16[i]->storage == t->storage)
            return true;
    return false;
}

static void round_values(KnTensor *t) {
    expect(t->dtype == KN_FLOAT32, "the test wants a tensor of %s as bfloat16",
           kn_dtype_name(t->dtype));
    for (int64_t i = 0, n = elements(t->shape); i < n; i++)
        if (!isnan(get(t, i)))
            set(t, i, kn_low_bf16(kn_round_bf16((float)get(t, i))));
}

static KnTensor *tensor_number(const Twins *twins, int k) {
    return k < MOST_RESULTS ? twins->results[k] : twins->inputs[k - MOST_RESULTS];
}

static void choose_bf16(Twins *twins) {
    enum { NONE, ALL, SOME };
    int kept = twins->draws_bf16 ? draw_int(NONE, SOME) : ALL;
    for (int i = 0; i < MOST_INPUTS; i++)
        if (twins->bf16[i] && (kept == NONE || (kept == SOME && draw_bool())))
            twins->bf16[i] = NULL;
    char kinds[2][80] = {"", ""};
    for (int k = 0; k < MOST_TENSORS; k++) {
        if (!is_bf16(twins, tensor_number(twins, k)))
            continue;
        round_values(tensor_number(twins, k));
        bool input = k >= MOST_RESULTS;
        append(kinds[input], sizeof *kinds, " %d", k - input * MOST_RESULTS + 1);
        if (!input)
            twins->rounding[k] = 0x1p-8;
    }
    if (*kinds[0] || *kinds[1])
        given("bfloat16 on the device, counting from 1: results%s; inputs%s",
              *kinds[0] ? kinds[0] : " none", *kinds[1] ? kinds[1] : " none");
}

// The storage on the device that stands for `home`, or NULL.
static KnStorage *twin_of(const KnStorage *home) {
    for (int i = 0; i < trip.count; i++)
        if (trip.visitors[i].home == home)
            return trip.visitors[i].tensor->storage;
    return NULL;
}

static void send(KnTensor *t, bool bf16) {
    KnStorage *storage = twin_of(t->storage);
    if (!storage)
        storage = uploaded(t->storage, bf16);
    trip.visitors[trip.count++] = (Visitor){t, t->storage, t->dtype};
    t->storage = storage;
    t->device = KN_CUDA;
    t->dtype = bf16 ? KN_BFLOAT16 : t->dtype;
}

static void depart(const Twins *twins) {
    bool bf16[MOST_TENSORS];
    for (int k = 0; k < MOST_TENSORS; k++)
        bf16[k] = is_bf16(twins, tensor_number(twins, k));
    trip.scope = kn_scope_open();
    trip.count = 0;
    for (int k = 0; k < MOST_TENSORS; k++)
        if (tensor_number(twins, k) && tensor_number(twins, k)->device != KN_CUDA)
            send(tensor_number(twins, k), bf16[k]);
    kn_emulator_set_order(twins->runs == 2 ? KN_FORWARDS : KN_BACKWARDS);
    trip.live_bytes = live_bytes();
    trip.stalls = kn_cuda_stalls();
}

static void check_manners(Site site) {
    kn_cuda_flush();
    KnCudaStalls stalls = kn_cuda_stalls();
    if (stalls.waits != trip.stalls.waits || stalls.uploads != trip.stalls.uploads) {
        hint("any-stall");
        fail_at(site, "it %s, which a graph cannot hold",
                stalls.waits != trip.stalls.waits ? "waited for the device"
                                                  : "copied from the host");
    }
    if (live_bytes() > trip.live_bytes) {
        default_hint("any-leak");
        fail_at(site, "it left %lld bytes allocated: does it close a scope of its own?",
                (long long)(live_bytes() - trip.live_bytes));
    }
}

static void come_home(void) {
    kn_cuda_synchronize();
    kn_emulator_set_order(KN_FORWARDS);
    for (const Visitor *visitor = trip.visitors; visitor < trip.visitors + trip.count; visitor++) {
        download(visitor->home, visitor->tensor->storage);
        visitor->tensor->storage = visitor->home;
        visitor->tensor->device = KN_CPU;
        visitor->tensor->dtype = visitor->dtype;
    }
    kn_scope_close(trip.scope);
}

// The last run differs from the one before only in its order, so a failure there is a race.
static bool compare_and_go_on(Twins *twins, Site site) {
    char chosen[sizeof note->hint];
    memcpy(chosen, note->hint, sizeof chosen);
    if (twins->runs == 3)
        default_hint("any-order");
    bool more = next_twin(twins, site);
    hint(chosen);
    return more;
}

bool next_cuda_twin(Twins *twins, Site site) {
    twins->on_gpu = true;
    if (twins->runs == 0)
        choose_bf16(twins);
    if (twins->fast) {
        check_manners(site);
        come_home();
    }
    bool more = compare_and_go_on(twins, site);
    if (more && twins->fast)
        depart(twins);
    return more;
}

KnTensor *bf16_on_gpu(const KnTensor *t) {
    KnTensor *copy = kn_from_storage(uploaded(t->storage, true), t->shape, KN_BFLOAT16);
    memcpy(copy->strides, t->strides, sizeof t->strides);
    copy->offset = t->offset;
    return copy;
}

KnTensor *widened(const KnTensor *t) {
    const void *bytes = bytes_of(t->storage);
    KnTensor *wide = filled(t->shape, KN_FLOAT32, 0);
    for (int64_t i = 0, n = elements(t->shape); i < n; i++)
        set(wide, i, kn_get((KnFloats){(void *)bytes, t->dtype == KN_BFLOAT16}, position_of(t, i)));
    return wide;
}
