#include "delta_attention.h"

enum { Z, BIAS, RATE, OUT, N_SAVED };

typedef struct {
    KnVec value, slope;
} Softplus;

// softplus(y) = max(y, 0) + log(1 + e), with e = exp(-|y|). There is no vector logarithm, but
// log(1 + e) = 2 (s + s³/3 + s⁵/5 + ...) for s = e / (2 + e), which is at most 1/3.
KN_INLINE Softplus softplus(KnVec y) {
    KnVec e = kn_vec_exp(-kn_vec_max(y, -y)), s = e / (2 + e), series = {0};
    KN_UNROLL
    for (int power = 13; power >= 1; power -= 2)
        series = series * (s * s) + 2 / (float)power;
    return (Softplus){kn_vec_max(y, (KnVec){0}) + s * series,
                      kn_vec_select(y > 0, kn_vec_splat(1), e) / (1 + e)};
}

static void gate_rows(const KnTensor *const *t, KnRange rows) {
    const float *z = kn_data(t[Z]), *bias = kn_data(t[BIAS]), *rate = kn_data(t[RATE]);
    float *out = kn_data(t[OUT]);
    for (int64_t row = rows.begin, n = t[Z]->shape.size[2]; row < rows.end; row++)
        for (int64_t c = 0, i = row * n; c < n; c += KN_LANES, i += KN_LANES) {
            KnVec y = kn_vec_load_part(z + i, n - c) + kn_vec_load_part(bias + c, n - c);
            KnVec exponent = -kn_vec_load_part(rate + c, n - c) * softplus(y).value;
            kn_vec_store_part(out + i, kn_vec_exp(exponent), n - c);
        }
}

void kn_decay_gate_cpu(KnTensor *out, const KnTensor *z, const KnTensor *bias,
                       const KnTensor *rate) {
    const KnTensor *t[] = {z, bias, rate, out};
    KN_SHARE_OUT(mine, kn_count_rows(z, 2), kn_numel(z->shape), gate_rows(t, mine));
}

KN_INLINE void add_to(float *sums, KnVec v, int64_t count) {
    kn_vec_store_part(sums, kn_vec_load_part(sums, count) + v, count);
}

// The second and third of `grads` are this thread's partials.
static void gate_backward_rows(KnTensors grads, const float *grad, const KnTensor *const *t,
                               KnRange rows) {
    const float *z = kn_data(t[Z]), *bias = kn_data(t[BIAS]), *rate = kn_data(t[RATE]);
    const float *out = kn_data(t[OUT]);
    float *grad_z = kn_data(grads.at[Z]), *grad_bias = kn_data(grads.at[BIAS]);
    float *grad_rate = kn_data(grads.at[RATE]);
    for (int64_t row = rows.begin, n = t[Z]->shape.size[2]; row < rows.end; row++)
        for (int64_t c = 0, i = row * n; c < n; c += KN_LANES, i += KN_LANES) {
            Softplus soft =
                softplus(kn_vec_load_part(z + i, n - c) + kn_vec_load_part(bias + c, n - c));
            KnVec of_product =
                -kn_vec_load_part(grad + i, n - c) * kn_vec_load_part(out + i, n - c);
            KnVec of_y = of_product * kn_vec_load_part(rate + c, n - c) * soft.slope;
            kn_vec_store_part(grad_z + i, of_y, n - c);
            add_to(grad_bias + c, of_y, n - c);
            add_to(grad_rate + c, of_product * soft.value, n - c);
        }
}

void kn_decay_gate_backward_cpu(KnTensor *grad_z, KnTensor *grad_bias, KnTensor *grad_rate,
                                const KnTensor *grad, const KnTensor *out, const KnTensor *z,
                                const KnTensor *bias, const KnTensor *rate) {
    KnScope scope = kn_scope_open();
    const KnTensor *t[] = {z, bias, rate, out};
    KnTensor *of_bias = kn_partials_new(grad_bias), *of_rate = kn_partials_new(grad_rate);
    KN_SHARE_OUT(
        mine, kn_count_rows(z, 2), kn_numel(z->shape),
        gate_backward_rows(KN_TENSORS(grad_z, KN_MY_PARTIAL(of_bias), KN_MY_PARTIAL(of_rate)),
                           kn_data(grad), t, mine));
    kn_sum_partials(grad_bias, of_bias);
    kn_sum_partials(grad_rate, of_rate);
    kn_scope_close(scope);
}

static void check_gate(const KnTensor *z, const KnTensor *bias, const KnTensor *rate) {
    const char *op = "decay_gate";
    kn_require_dtype(op, "z", z->dtype, KN_FLOAT32);
    kn_require_dtype(op, "the bias", bias->dtype, KN_FLOAT32);
    kn_require_dtype(op, "the rate", rate->dtype, KN_FLOAT32);
    kn_require(z->shape.ndim == 3, op, "z is %s, expected (batch, tokens, channels)",
               kn_shape_text(z->shape).text);
    kn_require_shape(op, "the bias", bias->shape, KN_SHAPE(z->shape.size[2]));
    kn_require_shape(op, "the rate", rate->shape, KN_SHAPE(z->shape.size[2]));
}

KnTensor *kn_decay_gate(KnTensor *z, KnTensor *bias, KnTensor *rate) {
    check_gate(z, bias, rate);
    KnScope scope = kn_scope_open();
    KnTensor *t[] = {kn_raw_contiguous(z), kn_raw_contiguous(bias), kn_raw_contiguous(rate),
                     kn_empty_like(z)};
    kn_launch_decay_gate(t[OUT], t[Z], t[BIAS], t[RATE]);
    kn_record(t[OUT], (KnRecord){"decay_gate", kn_decay_gate_backward,
                                 .inputs = KN_TENSORS(z, bias, rate), .saved = {N_SAVED, t}});
    return kn_scope_return(scope, t[OUT]);
}

void kn_decay_gate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    for (int i = Z; i <= RATE; i++)
        grads[i] = kn_empty_like(kn_saved(node, i));
    kn_launch_decay_gate_backward(grads[Z], grads[BIAS], grads[RATE], kn_raw_contiguous(grad),
                                  kn_saved(node, OUT), kn_saved(node, Z), kn_saved(node, BIAS),
                                  kn_saved(node, RATE));
}

// One call of the layer.
typedef struct {
    KnModule *self;
    KnTensor *x;
    KnExtras extras;
    KnShape by_head; // (B, T, H, D)
} Call;

static KnTensor *through(Call call, const char *child, KnTensor *x) {
    return kn_forward_with(kn_get_submodule(call.self, child), x, call.extras);
}

static KnTensor *through_both(Call call, const char *first, const char *second) {
    return through(call, second, through(call, first, call.x));
}

static KnTensor *mixed(Call call, const char *projection, const char *convolution) {
    return kn_reshape(kn_silu(through_both(call, projection, convolution)), call.by_head);
}

// Each head's vector, brought to this length. An RMS norm alone would bring it to √D.
static KnTensor *with_length(KnTensor *heads, float length) {
    int64_t size = heads->shape.size[3];
    KnTensor *factor =
        kn_full(KN_SHAPE(size), length / sqrt((double)size), KN_FLOAT32, heads->device);
    return kn_rms_norm(heads, factor, 1e-6F / (float)size);
}

static KnTensor *decay_of(Call call) {
    KnTensor *by_head = kn_unsqueeze(kn_exp(kn_get_parameter(call.self, "A_log")), 1);
    KnTensor *rate =
        kn_reshape(kn_expand(by_head, KN_SHAPE(-1, call.by_head.size[3])), KN_SHAPE(-1));
    KnTensor *z = through_both(call, "f_a_proj", "f_b_proj");
    return kn_reshape(kn_decay_gate(z, kn_get_parameter(call.self, "dt_bias"), rate), call.by_head);
}

// What the heads read from their matrices, (B, T, H, D).
static KnTensor *recalled(Call call) {
    KnScope scope = kn_scope_open();
    const int64_t *size = call.by_head.size;
    KnCache *cache = call.extras.cache;
    KnShape matrices = KN_SHAPE(size[0], size[2], size[3], size[3]);
    KnTensor *state = cache ? cache->state(cache, call.self, call.x, matrices) : NULL;
    KnTensor *q = with_length(mixed(call, "q_proj", "q_conv"), 1 / sqrtf((float)size[3]));
    KnTensor *k = with_length(mixed(call, "k_proj", "k_conv"), 1);
    KnTensor *v = mixed(call, "v_proj", "v_conv");
    KnTensor *beta = kn_sigmoid(through(call, "b_proj", call.x));
    return kn_scope_return(scope, kn_delta_rule(q, k, v, decay_of(call), beta, state));
}

static KnTensor *delta_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    const char *op = "delta_attention";
    kn_require(x->shape.ndim == 3, op, "x is %s, expected (batch, tokens, width)",
               kn_shape_text(x->shape).text);
    kn_require(!extras.mask, op, "it takes no mask: pad at the end, where no real token looks");
    const KnDeltaAttention *layer = (KnDeltaAttention *)self;
    Call call = {self, x, extras,
                 KN_SHAPE(x->shape.size[0], x->shape.size[1], layer->heads, layer->head_size)};
    KnTensor *heads = kn_reshape(through(call, "o_norm", recalled(call)), x->shape);
    KnTensor *gate = kn_sigmoid(through_both(call, "g_a_proj", "g_b_proj"));
    return through(call, "o_proj", kn_mul(heads, gate));
}

static KnTensor *uniform(int64_t count, float low, float high) {
    return kn_init_uniform(kn_empty(KN_SHAPE(count), KN_FLOAT32, KN_CPU), low, high);
}

// Between them, the channels start by remembering from about one token to about a thousand.
static void add_decay_parameters(KnModule *self, int64_t width, int64_t heads) {
    kn_register_parameter(self, "A_log", kn_log(uniform(heads, 1, 16)));
    KnTensor *softplus_of_bias = kn_exp(uniform(width, logf(0.001F), logf(0.1F)));
    kn_register_parameter(self, "dt_bias", kn_log(kn_add_scalar(kn_exp(softplus_of_bias), -1)));
}

static void add_linear(KnModule *self, const char *name, int64_t in, int64_t out) {
    kn_register_module(self, name, kn_linear_new(in, out, false));
}

static void add_children(KnModule *self, int64_t width, int64_t heads) {
    for (const char *name = "qkv"; *name; name++) {
        add_linear(self, kn_scope_format("%c_proj", *name), width, width);
        kn_register_module(self, kn_scope_format("%c_conv", *name),
                           kn_short_conv_new(width, KN_DELTA_TAPS));
    }
    for (const char *name = "fg"; *name; name++) {
        add_linear(self, kn_scope_format("%c_a_proj", *name), width, width / heads);
        add_linear(self, kn_scope_format("%c_b_proj", *name), width / heads, width);
    }
    add_linear(self, "b_proj", width, heads);
    kn_register_module(self, "o_norm",
                       kn_rms_norm_new(width / heads, (KnNormOptions){.eps = 1e-5F}));
    add_linear(self, "o_proj", width, width);
}

KnModule *kn_delta_attention_new(int64_t width, int64_t heads) {
    const char *op = "delta_attention_new";
    int64_t size = kn_head_size(op, width, heads);
    kn_require(size <= KN_MAX_KEY_SIZE, op, "the heads have a size of %lld, expected at most %d",
               (long long)size, KN_MAX_KEY_SIZE);
    KnScope scope = kn_scope_open();
    KnDeltaAttention *layer = kn_module_new(sizeof *layer, "DeltaAttention", delta_forward, NULL);
    layer->heads = heads;
    layer->head_size = size;
    add_decay_parameters(&layer->module, width, heads);
    add_children(&layer->module, width, heads);
    return kn_scope_return(scope, layer);
}
