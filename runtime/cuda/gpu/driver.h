/// What the allocator needs from CUDA's own runtime.
#pragma once

#include <stddef.h>

/// cudaMalloc, which is slow. NULL if there is no room.
void *kn_driver_alloc(size_t bytes);

/// cudaFree, which waits for the device.
void kn_driver_free(void *address);

size_t kn_driver_total_bytes(void);
