/// One launch for many parameters. Most of a model's tensors are so small that launching Adam takes
/// longer than running it. Like torch.optim.AdamW with fused=True.
#pragma once

#include "cuda/formulas.h"

KN_C_BEGIN

/// So many updates fit in the 4 KB that a kernel's arguments may take.
enum { KN_MOST_UPDATES = 48 };

// Exercise: batched_adam

/// A CUDA twin that only notes the update, and leaves it to kn_cuda_defer. Calls with no other work
/// between them share one launch for each KN_MOST_UPDATES, whatever their sizes and options. A
/// second update of one parameter sees the first.
///
/// Its tensors are float32.
void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options);

KN_C_END
