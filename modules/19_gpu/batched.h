/// One launch for many tensors. Most of a model's are so small that launching a kernel for one
/// takes longer than running it. Like torch.optim.AdamW with fused=True.
///
/// These twins only note their work, and leave it to kn_cuda_defer. Calls with no other work
/// between them share one launch for each KN_MOST_IN_BATCH, whatever their sizes and options. Where
/// a call conflicts with one that is waiting, the batch is launched first.
#pragma once

#include "cuda/formulas.h"
#include "order.h"

KN_C_BEGIN

/// So many fit in the 4 KB that a kernel's arguments may take.
enum { KN_MOST_IN_BATCH = 44 };

// Exercise: batched_adam

/// Its tensors are float32.
void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options);

// Exercise: batched_cast

/// Takes a cast from float32 to bfloat16 if both tensors are contiguous, and leaves any other to
/// the next function in the table. Its launch marks what it reads and writes (cuda/touches.h).
void kn_batched_cast_cuda(KnTensor *out, const KnTensor *x);
KN_BELOW(batched_cast);

KN_C_END
