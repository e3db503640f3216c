#include "ring.h"

#include "views.h"

KnPart kn_part(int64_t count, int number, int parts) {
    int64_t least = count / parts, longer = count % parts;
    return (KnPart){.start = number * least + (number < longer ? number : longer),
                    .count = least + (number < longer)};
}

// The rank that stands `places` before this one in the ring, for 0 to size places.
static int behind(const KnWorld *world, int places) {
    return (world->rank + world->size - places) % world->size;
}

static KnPart part_behind(const KnWorld *world, int64_t count, int places) {
    return kn_part(count, behind(world, places), world->size);
}

// Both at once: if every rank sent first, each could be left waiting for the next to receive.
static void pass_on(const KnWorld *world, const float *out, KnPart sent, float *in, KnPart taken) {
    kn_send_receive(world, (KnExchange){.to = (world->rank + 1) % world->size,
                                        .out = out,
                                        .out_bytes = sent.count * sizeof *out,
                                        .from = behind(world, 1),
                                        .in = in,
                                        .in_bytes = taken.count * sizeof *in});
}

static void add_to(float *restrict sum, const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sum[i] += values[i];
}

// Part r sets out from rank r + 1, so that it has been all the way round when it reaches rank r.
void kn_reduce_scatter(const KnWorld *world, float *values, int64_t count) {
    for (int round = 1; round < world->size; round++) {
        KnPart sent = part_behind(world, count, round);
        KnPart taken = part_behind(world, count, round + 1);
        float *arrived = kn_alloc(taken.count * sizeof *arrived);
        pass_on(world, values + sent.start, sent, arrived, taken);
        add_to(values + taken.start, arrived, taken.count);
        kn_free(arrived);
    }
}

void kn_all_gather(const KnWorld *world, float *values, int64_t count) {
    for (int round = 1; round < world->size; round++) {
        KnPart sent = part_behind(world, count, round - 1);
        KnPart taken = part_behind(world, count, round);
        pass_on(world, values + sent.start, sent, values + taken.start, taken);
    }
}

// Each sum is worked out in one place and then copied, so all the ranks round it alike.
void kn_all_reduce(const KnWorld *world, float *values, int64_t count) {
    kn_reduce_scatter(world, values, count);
    kn_all_gather(world, values, count);
}

void kn_broadcast(const KnWorld *world, void *data, size_t bytes) {
    if (world->rank > 0)
        kn_receive(world, world->rank - 1, data, bytes);
    if (world->rank + 1 < world->size)
        kn_send(world, world->rank + 1, data, bytes);
}

void kn_broadcast_tensor(const KnWorld *world, KnTensor *t) {
    KnScope scope = kn_scope_open();
    KnTensor *flat = kn_raw_clone(kn_raw_to(t, KN_CPU));
    kn_broadcast(world, kn_data(flat), kn_numel(t->shape) * kn_dtype_size(t->dtype));
    kn_copy(t, flat);
    kn_scope_close(scope);
}
