#include "cuda_tokens.h"

// A table of `rows` by `width`, and the `tokens` ids that pick from it.
typedef struct {
    const int64_t *ids;
    int64_t tokens, rows, width;
} Lookup;

static Lookup lookup_of(const KnTensor *ids, const KnTensor *table) {
    Lookup lookup = {(const int64_t *)kn_data(ids), kn_numel(ids->shape), table->shape.size[0],
                     table->shape.size[1]};
    return lookup;
}

// A warp takes a token, so that its lanes touch neighbouring addresses.
static __global__ void embedding_kernel(KnFloats out, KnFloats table, Lookup l, bool wide,
                                        KnFault *fault) {
    KN_FOR_GRID(i, l.tokens * KN_WARP) {
        int64_t token = i / KN_WARP, id = l.ids[token];
        if (id < 0 || id >= l.rows) {
            kn_report_index(fault, "embedding", id, l.rows);
            continue;
        }
        for (int64_t j = i % KN_WARP * 8; j < l.width; j += (int64_t)KN_WARP * 8) {
            KnEight values = kn_get_piece(table, kn_piece(id * l.width + j, l.width - j, wide), 0);
            kn_put_piece(out, kn_piece(token * l.width + j, l.width - j, wide), values);
        }
    }
}

void kn_embedding_cuda(KnTensor *out, const KnTensor *ids, const KnTensor *weight) {
    Lookup l = lookup_of(ids, weight);
    KnOperands both = {2, {out, weight}};
    KN_LAUNCH(embedding_kernel, kn_grid_for(l.tokens * KN_WARP), KN_FLAT_BLOCK, kn_floats(out),
              kn_floats(weight), l, kn_can_go_wide(l.width, both), kn_cuda_fault());
}

// A warp's atomics are quickest on neighbouring floats, so here a lane's eight columns lie a warp
// apart. It loads them all first, and so waits for memory once.
static __global__ void embedding_backward_kernel(float *table, KnFloats grad, Lookup l) {
    KN_FOR_GRID(i, l.tokens * KN_WARP) {
        int64_t token = i / KN_WARP, id = l.ids[token];
        bool valid = id >= 0 && id < l.rows;
        for (int64_t first = i % KN_WARP; first < l.width; first += (int64_t)KN_WARP * 8) {
            KnEight values;
            for (int64_t k = 0, j = first; k < 8; k++, j += KN_WARP)
                values.at[k] = kn_get(grad, token * l.width + (j < l.width ? j : first));
            for (int64_t k = 0, j = first; k < 8; k++, j += KN_WARP)
                if (valid && j < l.width)
                    atomicAdd(&table[id * l.width + j], values.at[k]);
        }
    }
}

enum { SMALL_TABLE = 128, TEAMS = 16 };

// Atomics on one address take turns, and in a table of characters the space gets every sixth. So a
// block first adds up its tokens in shared memory, for a warp's width of columns.
static __global__ void small_table_kernel(float *table, KnFloats grad, Lookup l) {
    __shared__ float sums[SMALL_TABLE][KN_WARP];
    int64_t column = (int64_t)blockIdx.x * KN_WARP + threadIdx.x;
    int64_t first = (int64_t)blockIdx.y * TEAMS + threadIdx.y, teams = (int64_t)gridDim.y * TEAMS;
    for (int64_t row = threadIdx.y; row < l.rows; row += TEAMS)
        sums[row][threadIdx.x] = 0;
    __syncthreads();
    for (; column < l.width && first < l.tokens; first += 4 * teams) {
        int64_t ids[4];
        float values[4];
        for (int k = 0; k < 4; k++) {
            int64_t token = first + k * teams < l.tokens ? first + k * teams : first;
            ids[k] = l.ids[token];
            values[k] = kn_get(grad, token * l.width + column);
        }
        for (int k = 0; k < 4; k++)
            if (first + k * teams < l.tokens && ids[k] >= 0 && ids[k] < l.rows)
                atomicAdd(&sums[ids[k]][threadIdx.x], values[k]);
    }
    __syncthreads();
    for (int64_t row = threadIdx.y; column < l.width && row < l.rows; row += TEAMS)
        atomicAdd(&table[row * l.width + column], sums[row][threadIdx.x]);
}

void kn_embedding_backward_cuda(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad) {
    Lookup l = lookup_of(ids, grad_weight);
    float *table = (float *)kn_data(grad_weight);
    // Each block ends with an atomic for every row, so it should have many more tokens than that.
    int64_t shares = l.rows * l.width == 0 ? 0 : kn_between(0, l.tokens / (8 * l.rows), 64);
    if (l.rows <= SMALL_TABLE && shares >= 2)
        KN_LAUNCH(small_table_kernel, kn_dim3(kn_parts(l.width, KN_WARP), shares, 1),
                  kn_dim3(KN_WARP, TEAMS, 1), table, kn_floats(grad), l);
    else
        KN_LAUNCH(embedding_backward_kernel, kn_grid_for(l.tokens * KN_WARP), KN_FLAT_BLOCK, table,
                  kn_floats(grad), l);
}

// Doubles are slow on most GPUs, but a float angle would be wrong, and there are few of these.
static __global__ void sinusoids_kernel(KnFloats out, const int64_t *positions, int64_t rows,
                                        int64_t half, double theta) {
    KN_FOR_GRID(i, rows * half) {
        int64_t row = i / half, j = i % half;
        double angle = (double)positions[row] * pow(theta, -(double)j / (double)half);
        kn_put(out, 2 * row * half + j, (float)sin(angle));
        kn_put(out, 2 * row * half + half + j, (float)cos(angle));
    }
}

void kn_sinusoids_cuda(KnTensor *out, const KnTensor *positions, double theta) {
    int64_t rows = kn_numel(positions->shape), half = out->shape.size[out->shape.ndim - 1] / 2;
    KN_LAUNCH(sinusoids_kernel, kn_grid_for(rows * half), KN_FLAT_BLOCK, kn_floats(out),
              (const int64_t *)kn_data(positions), rows, half, theta);
}
