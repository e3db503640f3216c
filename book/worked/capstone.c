#include "profiling.h"
#include "transformer.h"
#include "worked.h"

// The sizes are those of milestones/capstone/baseline.c.
void work(void) {
    KnTransformerConfig baseline = {
        .vocabulary = 65, .context = 64, .width = 128, .layers = 4, .heads = 4};
    int weights = (int)kn_count_parameters(kn_blank_transformer(baseline)).total;
    int tokens = 12 * (int)baseline.context;
    says("has %d,%03d weights and takes %d tokens a step, which makes %.1f GFLOP", weights / 1000,
         weights % 1000, tokens, 6e-9 * weights * tokens);
}
