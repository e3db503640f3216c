/// The rungs of the matrix product on the GPU. Each adds one idea to the one before, and each is
/// correct on its own for every product that cuda_product.h allows:
///
///     KnCudaProduct p = kn_cuda_product(out, a, b, false);
///     kn_gemm_shared(&p);
///
/// A rung is one launch, on kn_tile_grid with the tile that its contract gives, and allocates
/// nothing. Two runs give the same bits. The emulator also watches how a rung uses memory, and
/// each contract says what it must see there.
#pragma once

#include "cuda_product.h"

KN_C_BEGIN

// Exercise: naive

/// Rung 1: a thread for each element of c, which adds up that element's terms straight from a and
/// b. A tile is 32 rows by 8 columns, and threadIdx.x picks the row.
void kn_gemm_naive(const KnCudaProduct *p);

// Exercise: coalesced

/// Rung 2: the same, but a tile is 8 rows by 32 columns, and threadIdx.x picks the column. So the
/// threads of a warp read neighbours in a row-major b.
void kn_gemm_coalesced(const KnCudaProduct *p);

// Exercise: shared_tiles

/// Rung 3: a tile is 16 by 16, with a thread for each element. The block takes its rows of a and
/// columns of b through shared memory, at most 32 terms at a time, and reads each element of them
/// from global memory once.
void kn_gemm_shared(const KnCudaProduct *p);

// Exercise: register_tiles

/// Rung 4: likewise, but a tile is 64 by 64. Each thread keeps the sums of a *patch* of 4 by 4, and
/// uses every value that it reads from shared memory four times.
void kn_gemm_registers(const KnCudaProduct *p);

// Exercise: pipelined

/// Rung 5: a tile is 128 by 128, and a thread has several of rung 4's patches. There are two
/// buffers in shared memory, of at most 16 terms each. Between two barriers, one is read and the
/// other filled.
///
/// A block loads float4 from a and b at least where its tile is whole, k is a multiple of 16, and
/// both are float32 with aligned rows or aligned columns (kn_rows_aligned).
void kn_gemm_pipelined(const KnCudaProduct *p);

KN_C_END
