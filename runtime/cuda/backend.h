/// Inside the CUDA runtime. gpu/ and emulator/ each define these, and the rest of stream.h. A
/// program links one of the two.
#pragma once

#include <stddef.h>

#include "device.h"
#include "error.h"
#include "stream.h"

/// Device memory, counted by kn_memory_stats.
void *kn_backend_alloc(size_t bytes);
void kn_backend_free(void *address);

/// Queues a copy. The host's side of it may be used as soon as this returns.
void kn_backend_copy(void *to, bool to_gpu, const void *from, bool from_gpu, size_t bytes);

void kn_backend_wait(void);

/// Fails if the latest launch was refused.
void kn_backend_check_launch(const char *kernel);

// stream.c defines these.

/// kn_device_copy, where one side or both are KN_CUDA.
void kn_cuda_copy(void *to, KnDevice to_device, const void *from, KnDevice from_device,
                  size_t bytes);

KN_NORETURN void kn_cuda_out_of_memory(size_t wanted, size_t in_tensors, size_t total);
