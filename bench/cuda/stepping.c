// Like PyTorch's side, a step here does not read its loss, so the host can run ahead of the GPU.
#include "stepping.h"

#include "gpu.h"

typedef struct {
    KnModule *model;
    KnBatch batch;
    bool bfloat16;
    KnTensor *loss;     // retained
    KnCudaGraph *graph; // or NULL
} Pass;

static void forward_and_backward(void *context) {
    Pass *pass = context;
    KnScope scope = kn_scope_open();
    if (pass->bfloat16) {
        kn_autocast(true);
        kn_narrow_weights(kn_parameters(pass->model));
    }
    kn_release(pass->loss);
    pass->loss = kn_retain(kn_cross_entropy(kn_forward(pass->model, pass->batch.x), pass->batch.y));
    kn_backward(pass->loss);
    if (pass->bfloat16)
        kn_autocast(false);
    kn_scope_close(scope);
}

void prepare_steps(Training *self, const json_t *work) {
    Pass *pass = self->device = kn_scope_alloc(sizeof *pass);
    *pass = (Pass){self->model, .bfloat16 = flag_of(work, "bfloat16")};
    if (!flag_of(work, "graph"))
        return;
    pass->batch.x = kn_empty_like(self->batches[0].x);
    pass->batch.y = kn_empty_like(self->batches[0].y);
    pass->graph = kn_capture(forward_and_backward, pass);
}

void take_step(void *training) {
    Training *self = training;
    Pass *pass = self->device;
    KnBatch batch = self->batches[self->steps++ % BATCHES];
    if (pass->graph) {
        kn_copy(pass->batch.x, batch.x);
        kn_copy(pass->batch.y, batch.y);
        kn_replay(pass->graph);
    } else {
        pass->batch = batch;
        kn_zero_grad(self->optimizer);
        forward_and_backward(pass);
    }
    kn_step(self->optimizer);
}

double latest_loss(const Training *self) {
    return kn_item(((const Pass *)self->device)->loss);
}

static void replay(void *graph) {
    kn_replay(graph);
}

Subject without_host(Subject subject) {
    return (Subject){replay, kn_capture(subject.call, subject.context), subject.facts};
}

void wait_for_device(void) {
    kn_cuda_synchronize();
}
