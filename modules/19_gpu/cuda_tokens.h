/// The twins that turn tokens and their positions into vectors.
#pragma once

#include "cuda_grid.h"

KN_C_BEGIN

#include "positions.h"

// Exercise: embedding

/// A bad id goes to kn_report_index, and is not followed.
void kn_embedding_cuda(KnTensor *out, const KnTensor *ids, const KnTensor *weight);

/// `grad_weight` is always float32, and the additions may come in any order. The host may not have
/// heard yet of a bad id in the forward pass, so here such an id is passed over.
void kn_embedding_backward_cuda(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad);

// Exercise: sinusoids

void kn_sinusoids_cuda(KnTensor *out, const KnTensor *positions, double theta);

KN_C_END
