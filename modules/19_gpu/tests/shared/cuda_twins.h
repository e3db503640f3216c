/// Checks a CUDA kernel against its plain twin, on tensors that the test makes on the CPU:
///
///     SEEDED(formulas, "zip agrees with the CPU's kernel") {
///         use_device(KN_CPU);
///         KnTensor *a = ..., *b = ..., *out = unwritten(shape, KN_FLOAT32, NO_REPEATS);
///         Twins twins = {RESULTS(out), INPUTS(a, b), MAYBE_BF16(out, a, b), .tolerance = CLOSE};
///         expect_cuda_twins(twins, zip, KN_ADD, out, a, b);
///     }
///
/// As in twins.h, the plain kernel runs once and the other twice. For those two runs the tensors
/// themselves move to the device, with their strides and offsets, and those that shared a storage
/// still do. The emulator runs its threads forwards the first time, and backwards the second.
///
/// The CUDA twin must agree with itself bit for bit, unless `.unordered` allows for float atomics.
/// It must not wait for the device, copy from the host, or leave anything allocated.
#pragma once

#include "cuda/emulator/order.h"
#include "cuda/stream.h"
#include "twins.h"

/// Every tensor that the kernel only reads. Any may be NULL.
#define INPUTS(...) .inputs = {__VA_ARGS__}

/// The float32 inputs and results that are bfloat16 on the device. They are rounded first, so that
/// the plain kernel has the same values, and such a result may be off by one rounding more.
#define BF16(...) .bf16 = {__VA_ARGS__}

/// Likewise, but a draw keeps all of them, none, or some.
#define MAYBE_BF16(...) .bf16 = {__VA_ARGS__}, .draws_bf16 = true

/// next_twin for a CUDA twin. For functions with other names:
///
///     while (next_cuda_twin(&twins, SITE("kn_naive_gemm")))
///         twins.fast ? kn_naive_gemm(out, a, b) : kn_matmul_cpu(out, a, b, false);
bool next_cuda_twin(Twins *twins, Site site);

/// That loop, for kn_NAME_cpu and kn_NAME_cuda.
#define expect_cuda_twins(twins, name, ...)                                                        \
    while (next_cuda_twin(&(twins), SITE("kn_" #name "_cuda")))                                    \
    ((twins).fast ? kn_##name##_cuda : kn_##name##_cpu)(__VA_ARGS__)

/// For tests that call a kernel themselves. After use_device(KN_CUDA), make.h and draw.h make their
/// tensors on the device, and expect_tensor reads them there. These two are for bfloat16: a copy of
/// a float32 tensor with its layout, on the device; and a row-major float32 copy of a tensor of
/// either type, on the test's device.
KnTensor *bf16_on_gpu(const KnTensor *t);
KnTensor *widened(const KnTensor *t);
