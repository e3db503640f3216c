/// Where kn_alloc's large blocks come from. Programs use memory.h; this has no lock of its own.
///
///     void *block = kn_large_take(bytes);
///     kn_large_give(block, bytes);
///
/// Blocks are cut from large regions, so the memory of one shape can serve another without going
/// through the system, and Linux can map it all in pages of 2 MB.
#pragma once

#include <stddef.h>

/// At least `bytes` >= 1 on a boundary of 4096, or NULL if the system has no more.
void *kn_large_take(size_t bytes);

/// Gives back a block, with the size that it was taken with.
void kn_large_give(void *block, size_t bytes);
