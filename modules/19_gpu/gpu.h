/// Module 19: the same framework on a GPU. The chapter is book/19_gpu.md.
///
///     kn_to(model, KN_CUDA);   // and the same ops, gradients and optimizers run on your kernels
///
/// No op changes here. Each kn_NAME_cuda is a host function that launches kernels. It is the *CUDA
/// twin* of kn_NAME_cpu, with its parameters and contract, and fills its entry for KN_CUDA in the
/// kernel table. Unless its own contract says otherwise:
///   - Its tensors are on KN_CUDA. Each one of floats may be float32 or bfloat16, whatever the
///     others are, and arithmetic is float32 (runtime/cuda/floats.h).
///   - It does not wait for the device, copies nothing from the host, and keeps nothing on the
///     device between calls. So it can be captured in a graph.
///   - Whatever it allocates is gone when it returns, so scratch tensors need a scope of their own.
///   - An index out of range fails at the next synchronisation, through kn_report_index.
///   - A kernel has at most 48 KB of `__shared__` arrays, and reads no part of them that its block
///     has not written. Every thread of a block reaches the same barriers.
///
/// Write CUDA in the style of C: runtime/cuda/kernel.h says what you are given. Without a GPU, your
/// files are built as C and run on an emulator. An exercise with "gpu" in module.json needs a real
/// one, of that compute capability: "gpu": 80.
#pragma once

#include "first_kernels.h"

#include "cuda_channels.h"
#include "cuda_rows.h"
#include "cuda_tokens.h"

#include "cuda_attention.h"
#include "mma_gemm.h"

#include "fusion.h"

#include "tile_attention.h"

#include "autocast.h"
#include "batched.h"
#include "cuda_graph.h"
