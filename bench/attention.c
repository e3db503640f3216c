// Causal attention's kernels on a GPU, in bfloat16: forward alone, or forward and then backward.
#include "attention.h"
#include "stepping.h"

enum { Q, K, V, GRAD, OUT, GRAD_Q, GRAD_K, GRAD_V, COUNT };

typedef struct {
    KnTensor *t[COUNT]; // (B, H, T, D), stored as (B, T, H, D)
    KnTensor *log_sums;
    KnAttentionOptions options;
    bool backward;
} Layer;

static void launch(void *context) {
    const Layer *self = context;
    KnTensor *const *t = self->t;
    KnRandom random = {.seed = 1};
    kn_launch_flash_attention(t[OUT], self->log_sums, t[Q], t[K], t[V], NULL, self->options,
                              random);
    if (self->backward)
        kn_launch_flash_attention_backward(t[GRAD_Q], t[GRAD_K], t[GRAD_V], t[GRAD], t[OUT],
                                           self->log_sums, t[Q], t[K], t[V], NULL, self->options,
                                           random);
}

// The inputs have the names that peers/ops.py looks for.
static void make_tensors(Layer *self, const json_t *work) {
    static const char *const names[] = {"0", "1", "2", "grad"};
    KnShape shape = shape_of(json_array_get(json_object_get(work, "inputs"), 0));
    KnDict *shared = kn_dict_new();
    for (int i = 0; i < COUNT; i++) {
        KnTensor *t = kn_empty(shape, KN_BFLOAT16, KN_CUDA);
        if (i <= GRAD) {
            KnTensor *values = kn_randn(shape);
            kn_dict_set(shared, names[i], values);
            kn_launch_cast(t, kn_raw_to(values, KN_CUDA));
        }
        self->t[i] = kn_raw_transpose(t, 1, 2);
    }
    self->log_sums =
        kn_empty(KN_SHAPE(shape.size[0], shape.size[2], shape.size[1]), KN_FLOAT32, KN_CUDA);
    share_with_peers(work, shared);
}

Subject load_attention(const json_t *work) {
    Layer *self = kn_scope_alloc(sizeof *self);
    *self = (Layer){.backward = flag_of(work, "backward")};
    make_tensors(self, work);
    KnAttentionOptions options = {.causal = true, .dropout = (float)number_of(work, "dropout")};
    self->options = kn_check_attention("bench", self->t[Q], self->t[K], self->t[V], NULL, options);
    launch(self);
    json_t *facts = json_pack("{s:[]}", "check");
    for (int i = OUT; i <= (self->backward ? GRAD_V : OUT); i++)
        add_check(facts, fingerprint(kn_raw_transpose(self->t[i], 1, 2)));
    return without_host((Subject){launch, self, facts});
}
