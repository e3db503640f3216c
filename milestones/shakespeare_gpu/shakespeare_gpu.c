// A GPT of 10.8 million weights learns to write on the GPU, in bfloat16 if the stretch exercises
// are built and the card has tensor cores for it.
#include "gpu.h"
#include "milestone.h"
#include "writer.h"

int main(void) {
    kn_require(!kn_cuda_is_emulated() || kn_option("STEPS", NULL), "shakespeare_gpu",
               "this needs an NVIDIA GPU and nvcc: the emulator would take years. To see it "
               "start, add STEPS=1 BATCH=1 CONTEXT=16");
    bool mixed = kn_option_stretch() && kn_cuda_capability() >= 80;
    return learn_to_write((Plan){
        .name = "shakespeare_gpu",
        .model = {.context = 256, .width = 384, .layers = 6, .heads = 6, .dropout = 0.2F},
        .device = KN_CUDA,
        .autocast = mixed ? kn_autocast : NULL,
        .batch = 64,
        .steps = 1800,
        .peak_lr = 1.5e-3,
        .most_passes = 30,
        .bytes_a_token = 170000,
        .most_step_bytes = 64000000000,
        .gate = 1.50,
    });
}
