// Launches Kindling's RMS norm kernels on memory that PyTorch owns. kindling_ops.py calls this.
#include <kindling.h>
#include <setjmp.h>
#include <stdio.h>

// What a call works on: contiguous float32, all on one device.
typedef struct {
    float *x, *weight, *rstd; // (rows, n), (n), (rows)
    float *out;               // (rows, n): going backward, the gradient of x
    float *grad;              // (rows, n): the gradient that arrives
    float *grad_weight;       // (n); NULL asks for the forward pass
    int64_t rows, n;
    float eps;
    bool cuda;
} Call;

const char *rms_norm(const Call *call);
void *gpu_stream(void);

// Python holds its lock during a call, so there is only ever one.
static jmp_buf escape;
static char message[KN_MESSAGE_SIZE];

static void leave(const char *why) {
    snprintf(message, sizeof message, "%s", why);
    longjmp(escape, 1);
}

// The storage has no destructor, so Kindling never frees the memory.
static KnTensor *borrow(const Call *call, float *data, KnShape shape) {
    KnStorage *storage = kn_object_new(sizeof *storage, NULL);
    storage->data = data;
    storage->bytes = (size_t)kn_numel(shape) * sizeof *data;
    storage->device = call->cuda ? KN_CUDA : KN_CPU;
    return kn_from_storage(storage, shape, KN_FLOAT32);
}

static void launch(const Call *call) {
    KnShape matrix = KN_SHAPE(call->rows, call->n), row = KN_SHAPE(call->n);
    KnTensor *x = borrow(call, call->x, matrix), *out = borrow(call, call->out, matrix);
    KnTensor *weight = borrow(call, call->weight, row);
    KnTensor *rstd = borrow(call, call->rstd, KN_SHAPE(call->rows));
    if (call->grad_weight)
        kn_launch_row_norm_backward(out, borrow(call, call->grad_weight, row), NULL,
                                    borrow(call, call->grad, matrix), x, NULL, rstd, weight);
    else
        kn_launch_row_norm(out, NULL, rstd, x, weight, NULL, call->eps);
#if KN_HAS_CUDA
    kn_cuda_flush(); // a kernel may have been put off, in the hope of merging it with the next
#endif
}

// Returns NULL, or why it failed. Left to itself, a failure in Kindling would end the process.
const char *rms_norm(const Call *call) {
    KnScope scope = kn_scope_open();
    KnFailHandler *before = kn_set_fail_handler(leave);
    *message = '\0';
    if (setjmp(escape))
        kn_launch_unwind();
    else
        launch(call);
    kn_set_fail_handler(before);
    kn_scope_unwind(scope);
    return *message ? message : NULL;
}

// The cudaStream_t that Kindling's kernels go into, or NULL if it has no real GPU.
void *gpu_stream(void) {
#if KN_HAS_CUDA
    if (kn_cuda_available())
        return kn_cuda_stream();
#endif
    return NULL;
}
