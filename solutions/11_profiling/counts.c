#include "counts.h"

static int64_t logical_bytes(const KnTensor *t) {
    return kn_numel(t->shape) * (int64_t)kn_dtype_size(t->dtype);
}

KnParameterCount kn_count_parameters(KnModule *model) {
    KnScope scope = kn_scope_open();
    KnDict *parameters = kn_named_parameters(model), *buffers = kn_named_buffers(model);
    KnParameterCount count = {0};
    for (int i = 0; i < parameters->count; i++) {
        const KnTensor *t = parameters->entries[i].value;
        count.total += kn_numel(t->shape);
        count.trainable += t->requires_grad ? kn_numel(t->shape) : 0;
        count.bytes += logical_bytes(t);
    }
    for (int i = 0; i < buffers->count; i++)
        count.buffer_bytes += logical_bytes(buffers->entries[i].value);
    kn_scope_close(scope);
    return count;
}

int64_t kn_touched_bytes(const KnTensor *t) {
    int64_t bytes = (int64_t)kn_dtype_size(t->dtype);
    for (int dim = 0; dim < t->shape.ndim; dim++)
        if (t->strides[dim] != 0 || t->shape.size[dim] == 0)
            bytes *= t->shape.size[dim];
    return bytes;
}

int64_t kn_count_bytes(const KnLaunch *launch) {
    int64_t bytes = 0;
    for (int i = 0; i < launch->n_arguments; i++)
        if (launch->arguments[i].tensor)
            bytes += kn_touched_bytes(launch->arguments[i].tensor);
    return bytes;
}

// Each element of the result is a sum of K terms, which is a row of the left factor.
static int64_t product_flops(const KnLaunch *launch, const char *left) {
    KnShape out = kn_tensor_argument(launch, "out")->shape;
    KnShape a = kn_tensor_argument(launch, left)->shape;
    return 2 * kn_numel(out) * a.size[a.ndim - 1];
}

// Each element of the result is a sum over one filter. A gradient has the same terms, grouped
// another way, so it needs only the names of the tensors with those two shapes.
static int64_t conv_flops(const KnLaunch *launch, const char *result, const char *filters) {
    const KnTensor *weight = kn_tensor_argument(launch, filters);
    if (!weight)
        return 0;
    int64_t terms = weight->shape.size[1] * weight->shape.size[2] * weight->shape.size[3];
    return 2 * kn_numel(kn_tensor_argument(launch, result)->shape) * terms;
}

int64_t kn_count_flops(const KnLaunch *launch) {
    if (strcmp(launch->kernel, "matmul") == 0)
        return product_flops(launch, "a");
    if (strcmp(launch->kernel, "linear") == 0)
        return product_flops(launch, "x");
    if (strcmp(launch->kernel, "conv2d") == 0)
        return conv_flops(launch, "out", "weight");
    if (strcmp(launch->kernel, "conv2d_grad_input") == 0)
        return conv_flops(launch, "grad", "weight");
    if (strcmp(launch->kernel, "conv2d_grad_weight") == 0)
        return conv_flops(launch, "grad", "grad_weight");
    return 0;
}

KnCost kn_cost_of(const KnLaunch *launch) {
    KnCost usual = {.flops = kn_count_flops(launch), .bytes = kn_count_bytes(launch)};
    KnCostFormula *formula = kn_registered_cost(launch->kernel);
    return formula ? formula(launch, usual) : usual;
}

static void run_in_scope(KnWork *work, void *context) {
    KnScope scope = kn_scope_open();
    work(context);
    kn_scope_close(scope);
}

static void add_cost(void *context, const KnLaunch *launch) {
    KnCost *total = context, cost = kn_cost_of(launch);
    total->flops += cost.flops;
    total->bytes += cost.bytes;
}

KnCost kn_measure_cost(KnWork *work, void *context) {
    KnCost total = {0};
    KnObserver observer = {.after = add_cost, .context = &total};
    kn_add_observer(&observer);
    run_in_scope(work, context);
    kn_remove_observer(&observer);
    return total;
}

KnMemoryUse kn_measure_memory(KnWork *work, void *context) {
    kn_reset_peak_memory();
    KnMemoryStats before = kn_memory_stats();
    run_in_scope(work, context);
    KnMemoryStats after = kn_memory_stats();
    return (KnMemoryUse){.peak_bytes = after.peak_bytes - before.live_bytes,
                         .kept_bytes = after.live_bytes - before.live_bytes,
                         .allocated_bytes = after.total_bytes - before.total_bytes,
                         .allocations = after.allocations - before.allocations};
}
