// One op on random inputs: forward alone, or forward and then backward.
#include "autograd.h"
#include "op_table.h"
#include "subject.h"

enum { MOST_INPUTS = 3 };

typedef struct {
    Op *op;
    int count;
    KnTensor *x[MOST_INPUTS];
    KnTensor *grad; // of the result
} Case;

static void forward(void *context) {
    const Case *self = context;
    self->op(self->x);
}

static void forward_and_backward(void *context) {
    const Case *self = context;
    for (int i = 0; i < self->count; i++) {
        kn_release(self->x[i]->grad);
        self->x[i]->grad = NULL;
    }
    kn_backward_with(self->op(self->x), self->grad);
}

KnShape shape_of(const json_t *input) {
    const json_t *sizes = json_object_get(input, "shape");
    KnShape shape = {.ndim = (int)json_array_size(sizes)};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = integer_at(sizes, d);
    return shape;
}

static KnTensor *random_values(const json_t *input, bool positive) {
    KnShape shape = shape_of(input);
    if (flag_of(input, "bool"))
        return kn_cast(random_ids(shape, 2), KN_BOOL);
    if (integer_of(input, "below"))
        return random_ids(shape, integer_of(input, "below"));
    return positive ? kn_add_scalar(kn_mul_scalar(kn_rand(shape), 0.9F), 0.1F) : kn_randn(shape);
}

// The same values, stored with the last two dimensions swapped.
static KnTensor *strided(KnTensor *x) {
    return kn_raw_transpose(kn_raw_clone(kn_raw_transpose(x, -1, -2)), -1, -2);
}

double fingerprint(const KnTensor *t) {
    const float *values = kn_data(kn_raw_contiguous(kn_raw_to(kn_cast(t, KN_FLOAT32), KN_CPU)));
    int64_t count = kn_numel(t->shape);
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += fabsf(values[i]) * (double)(1 + i % 7);
    return total / (double)count;
}

static void check_gradients(Case *self, const json_t *inputs, json_t *facts) {
    for (int i = 0; i < self->count; i++)
        if (self->x[i]->dtype == KN_FLOAT32 && !flag_of(json_array_get(inputs, i), "constant"))
            kn_set_requires_grad(self->x[i], true);
    forward_and_backward(self);
    for (int i = 0; i < self->count; i++)
        if (self->x[i]->grad)
            add_check(facts, fingerprint(self->x[i]->grad));
}

Subject load_op(const json_t *work) {
    const json_t *inputs = json_object_get(work, "inputs");
    Case *self = kn_scope_alloc(sizeof *self);
    *self = (Case){.op = op_named(text_of(work, "op")), .count = (int)json_array_size(inputs)};
    kn_require(self->count <= MOST_INPUTS, "bench", "an op has over %d inputs", MOST_INPUTS);
    KnDict *shared = kn_dict_new();
    for (int i = 0; i < self->count; i++) {
        KnTensor *x = random_values(json_array_get(inputs, i), flag_of(work, "positive"));
        self->x[i] = i == 0 && flag_of(work, "strided") ? strided(x) : x;
        kn_dict_set(shared, kn_scope_format("%d", i), x);
    }
    KnTensor *result = self->op(self->x);
    json_t *facts = json_pack("{s:[]}", "check");
    add_check(facts, fingerprint(result));
    if (flag_of(work, "backward")) {
        self->grad = kn_randn(result->shape);
        kn_dict_set(shared, "grad", self->grad);
        check_gradients(self, inputs, facts);
    }
    share_with_peers(work, shared);
    return (Subject){self->grad ? forward_and_backward : forward, self, facts};
}
