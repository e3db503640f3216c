// A small GPT learns to write on the CPU.
#include "writer.h"

int main(void) {
    return learn_to_write((Plan){
        .name = "shakespeare",
        .model = {.context = 64, .width = 128, .layers = 4, .heads = 4},
        .batch = 12,
        .steps = 2000,
        .peak_lr = 3e-3,
        .most_passes = 12,
        .bytes_a_token = 40000,
        .most_step_bytes = 1500000000,
        .gate = 1.88,
    });
}
