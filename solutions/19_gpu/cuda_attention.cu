#include "cuda_attention.h"

// A block of 16 by 16 threads works on squares of 64 by 64, and each thread on 4 by 4 of a square.
// It writes up to WIDE squares side by side. Where a head is wider still, blockIdx.y picks the
// columns, and each of those blocks makes the scores again.
enum { SIDE = 64, TEAM = 16, THREADS = TEAM * TEAM, WIDE = 2 };

// The padding puts one column of eight neighbouring rows in different banks.
typedef struct {
    float4 at[SIDE][SIDE / 4 + 1];
} Square;

// Element (i, j) is in row my_row(i). Of scores it is in column my_column(j), and of a result in
// column 4 threadIdx.x + j.
typedef struct {
    float at[4][4];
} Patch;

static __device__ __forceinline__ int my_row(int i) {
    return 4 * (int)threadIdx.y + i;
}

static __device__ __forceinline__ int my_column(int j) {
    return (int)threadIdx.x + TEAM * j;
}

// Up to SIDE rows of one unit.
typedef struct {
    int unit, first, count;
} Rows;

static __device__ __forceinline__ Rows rows_from(int unit, int first, int end) {
    Rows rows = {unit, first, (int)kn_at_most(end - first, SIDE)};
    return rows;
}

// The block's own, of `count` in each unit. Under a causal mask the last queries and the first keys
// have the most work, so those start first.
static __device__ __forceinline__ Rows my_rows(const KnHeads *job, int count, bool from_the_end) {
    unsigned units = (unsigned)job->units;
    int tile = (int)(blockIdx.x / units), last = (count - 1) / SIDE;
    return rows_from((int)(blockIdx.x % units), (from_the_end ? last - tile : tile) * SIDE, count);
}

// Eight elements of a row, with zeros past its end.
static __device__ __forceinline__ KnEight eight_of(KnUnitRows x, int64_t start, int column) {
    int64_t address = (int64_t)(uintptr_t)x.floats.data + start * (x.floats.bf16 ? 2 : 4);
    if (column + 8 <= x.columns && address % 16 == 0)
        return kn_get8(x.floats, start + column);
    KnEight eight;
    for (int e = 0; e < 8; e++)
        eight.at[e] = column + e < x.columns ? kn_get(x.floats, start + column + e) : 0;
    return eight;
}

// SIDE columns of these rows of x, from `left` on. The rest of the square is zeros.
static __device__ __forceinline__ void load_square(Square *square, KnUnitRows x, Rows rows,
                                                   int left) {
    int thread = (int)(threadIdx.y * TEAM + threadIdx.x), j = thread % 8;
    for (int i = thread / 8; i < SIDE; i += THREADS / 8) {
        KnEight e = {{0}};
        if (i < rows.count)
            e = eight_of(x, kn_row_start(x, rows.unit, rows.first + i), left + 8 * j);
        square->at[i][j + j] = make_float4(e.at[0], e.at[1], e.at[2], e.at[3]);
        square->at[i][j + j + 1] = make_float4(e.at[4], e.at[5], e.at[6], e.at[7]);
    }
}

static __device__ __forceinline__ void add_dots(Patch *sums, const Square shared[2], int fours) {
    for (int k = 0; k < fours; k++)
#pragma unroll
        for (int j = 0; j < 4; j++)
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float4 a = shared[0].at[my_row(i)][k], b = shared[1].at[my_column(j)][k];
                sums->at[i][j] = sums->at[i][j] + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
            }
}

// The dot product of each of the block's own rows of x with each of the other rows of y. Threads
// without a row only help to load, which is most of them in decoding.
static __device__ __forceinline__ Patch all_dots(Square shared[2], KnUnitRows x, Rows own,
                                                 KnUnitRows y, Rows others) {
    Patch sums = {{{0}}};
    for (int left = 0; left < x.columns; left += SIDE) {
        load_square(&shared[0], x, own, left);
        load_square(&shared[1], y, others, left);
        __syncthreads();
        if (my_row(0) < own.count)
            add_dots(&sums, shared, (int)kn_parts(kn_at_most(x.columns - left, SIDE), 4));
        __syncthreads();
    }
    return sums;
}

static __device__ __forceinline__ void add_row(float sums[4], float weight, float4 row) {
    sums[0] += weight * row.x;
    sums[1] += weight * row.y;
    sums[2] += weight * row.z;
    sums[3] += weight * row.w;
}

static __device__ __forceinline__ void add_rows(Patch *sums, const Square shared[2], int fours) {
    for (int k = 0; k < 4 * fours; k += 4)
#pragma unroll
        for (int i = 0; i < 4; i++) {
            float4 weights = shared[0].at[my_row(i)][k / 4];
            add_row(sums->at[i], weights.x, shared[1].at[k][threadIdx.x]);
            add_row(sums->at[i], weights.y, shared[1].at[k + 1][threadIdx.x]);
            add_row(sums->at[i], weights.z, shared[1].at[k + 2][threadIdx.x]);
            add_row(sums->at[i], weights.w, shared[1].at[k + 3][threadIdx.x]);
        }
}

static __device__ __forceinline__ int left_of_square(int number) {
    return ((int)blockIdx.y * WIDE + number) * SIDE;
}

// sums += weights × the other rows of y. A thread needs whole rows of weights and has made only a
// few of each, so they go through shared memory.
static __device__ __forceinline__ void add_weighted(Patch sums[WIDE], Square shared[2],
                                                    const Patch *weights, Rows own, KnUnitRows y,
                                                    Rows others) {
#pragma unroll
    for (int e = 0; e < 16; e++)
        ((float *)shared[0].at[my_row(e / 4)])[my_column(e % 4)] = weights->at[e / 4][e % 4];
#pragma unroll
    for (int s = 0; s < WIDE; s++) {
        if (s > 0 && left_of_square(s) >= y.columns)
            break;
        load_square(&shared[1], y, others, left_of_square(s));
        __syncthreads();
        if (my_row(0) < own.count)
            add_rows(&sums[s], shared, (others.count + 3) / 4);
        __syncthreads();
    }
}

static __device__ __forceinline__ void put_rows(KnUnitRows x, Rows own, const Patch sums[WIDE]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (!x.floats.data || my_row(i) >= own.count)
            return;
        int64_t start = kn_row_start(x, own.unit, own.first + my_row(i));
#pragma unroll
        for (int e = 0; e < 4 * WIDE; e++) {
            int column = left_of_square(e / 4) + 4 * (int)threadIdx.x + e % 4;
            if (column < x.columns)
                kn_put(x.floats, start + column, sums[e / 4].at[i][e % 4]);
        }
    }
}

static __device__ __forceinline__ float score_of(const KnHeads *job, KnQuery query, int key,
                                                 float dot) {
    return kn_sees(job, query, key) ? job->scale * dot : -INFINITY;
}

// What dropout multiplies this weight by.
static __device__ __forceinline__ float kept(const KnHeads *job, KnRandom random, KnQuery query,
                                             int key) {
    if (job->dropout == 0)
        return 1;
    bool dropped = kn_random_uniform(random, query.number * job->k.rows + key) < job->dropout;
    return dropped ? 0 : 1 / (1 - job->dropout);
}

// The threads of a row are half a warp, and each of them gets the result.
static __device__ __forceinline__ float across_row(float x, bool largest) {
    for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        float other = __shfl_xor_sync(KN_ALL_LANES, x, distance);
        x = largest ? fmaxf(x, other) : x + other;
    }
    return x;
}

// A row's threads agree on the max. Each keeps the sum of its own columns until the end.
typedef struct {
    float max, sum;
} Running;

// As kn_online_softmax, on this thread's four scores of a row.
static __device__ __forceinline__ float online_softmax(Running *running, float scores[4]) {
    float mine = fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3]));
    float max = fmaxf(running->max, across_row(mine, true));
    float shift = max == -INFINITY ? 0 : max; // -inf less -inf is NaN
    float shrink = __expf(running->max - shift);
    running->max = max;
    running->sum *= shrink;
    for (int j = 0; j < 4; j++) {
        scores[j] = __expf(scores[j] - shift);
        running->sum += scores[j];
    }
    return shrink;
}

static __device__ __forceinline__ void scale_row(Patch sums[WIDE], int i, float factor) {
#pragma unroll
    for (int e = 0; e < 4 * WIDE; e++)
        sums[e / 4].at[i][e % 4] *= factor;
}

// Turns row i of the patch from dot products into weights, and returns what the earlier weights
// must shrink by.
static __device__ __forceinline__ float weigh(const KnHeads *job, KnQuery query, Rows keys,
                                              Running *running, float row[4]) {
    for (int j = 0; j < 4; j++)
        row[j] = score_of(job, query, keys.first + my_column(j), row[j]);
    float shrink = online_softmax(running, row);
    for (int j = 0; j < 4; j++)
        row[j] *= kept(job, kn_random_here(job->random), query, keys.first + my_column(j));
    return shrink;
}

// Writes the query's log sum, and returns what normalises its weights.
static __device__ __forceinline__ float finish(const KnHeads *job, KnQuery query, bool exists,
                                               Running running) {
    float sum = across_row(running.sum, false);
    if (exists && threadIdx.x == 0 && blockIdx.y == 0)
        kn_put(job->log_sums.floats, query.number, sum == 0 ? 0 : running.max + logf(sum));
    return sum == 0 ? 0 : 1 / sum;
}

static __global__ void __launch_bounds__(THREADS, 2) forward(KnHeads job) {
    __shared__ Square shared[2];
    Rows own = my_rows(&job, job.q.rows, true);
    KnRowRange seen = kn_keys_seen(&job, own.first, own.first + own.count - 1);
    Patch sums[WIDE] = {{{{0}}}};
    Running running[4] = {{-INFINITY, 0}, {-INFINITY, 0}, {-INFINITY, 0}, {-INFINITY, 0}};
    KnQuery queries[4];
    for (int i = 0; i < 4; i++)
        queries[i] = kn_query(&job, own.unit, own.first + my_row(i));
    for (int first = seen.begin; first < seen.end; first += SIDE) {
        Rows keys = rows_from(own.unit, first, seen.end);
        Patch weights = all_dots(shared, job.q, own, job.k, keys);
#pragma unroll
        for (int i = 0; i < 4; i++)
            scale_row(sums, i, weigh(&job, queries[i], keys, &running[i], weights.at[i]));
        add_weighted(sums, shared, &weights, own, job.v, keys);
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        scale_row(sums, i, finish(&job, queries[i], my_row(i) < own.count, running[i]));
    put_rows(job.out, own, sums);
}

static dim3 grid_for(const KnHeads *job, int rows, int columns) {
    return kn_dim3(job->units * kn_parts(rows, SIDE), kn_parts(columns, (int64_t)WIDE * SIDE), 1);
}

void kn_flash_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q,
                             const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                             KnAttentionOptions options, KnRandom random) {
    KnHeads job = kn_heads(out, log_sums, q, k, v, mask, options, random);
    if (job.units * job.q.rows > 0)
        KN_LAUNCH(forward, grid_for(&job, job.q.rows, job.v.columns), kn_dim3(TEAM, TEAM, 1), job);
}

// What the backward kernels need beside KnHeads. `dots` has out · grad for each query.
typedef struct {
    KnUnitRows of_q, of_k, of_v, of_out;
    float *dots;
} Grads;

static __global__ void row_dots(KnHeads job, Grads grads) {
    Rows own = my_rows(&job, job.q.rows, false);
    for (int i = 0; i < 4; i++) {
        int row = own.first + my_row(i), columns = row < job.q.rows ? job.out.columns : 0;
        int64_t out = kn_row_start(job.out, own.unit, row);
        int64_t grad = kn_row_start(grads.of_out, own.unit, row);
        float dot = 0;
        for (int j = (int)threadIdx.x; j < columns; j += TEAM)
            dot += kn_get(job.out.floats, out + j) * kn_get(grads.of_out.floats, grad + j);
        dot = across_row(dot, false);
        if (row < job.q.rows && threadIdx.x == 0)
            grads.dots[kn_query_number(&job, own.unit, row)] = dot;
    }
}

// In place, for one query and key: `weight` goes from q · k to the weight after dropout, and `grad`
// from that weight's gradient to the gradient of q · k.
static __device__ __forceinline__ void differentiate(const KnHeads *job, const Grads *grads,
                                                     KnQuery query, int key, float *weight,
                                                     float *grad) {
    float score = score_of(job, query, key, *weight);
    float softmax = __expf(score - kn_get(job->log_sums.floats, query.number));
    float factor = kept(job, kn_random_here(job->random), query, key);
    float excess = *grad * factor - grads->dots[query.number];
    *weight = score == -INFINITY ? 0 : softmax * factor;
    *grad = score == -INFINITY ? 0 : softmax * excess * job->scale;
}

// No two blocks may add to one row. So the scores are made twice: here by a block that owns some
// queries, and below, transposed, by one that owns some keys.
static __global__ void __launch_bounds__(THREADS, 2) backward_queries(KnHeads job, Grads grads) {
    __shared__ Square shared[2];
    Rows own = my_rows(&job, job.q.rows, true);
    KnRowRange seen = kn_keys_seen(&job, own.first, own.first + own.count - 1);
    Patch sums[WIDE] = {{{{0}}}};
    for (int first = seen.begin; first < seen.end; first += SIDE) {
        Rows keys = rows_from(own.unit, first, seen.end);
        Patch weights = all_dots(shared, job.q, own, job.k, keys);
        Patch slopes = all_dots(shared, grads.of_out, own, job.v, keys);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            KnQuery query = kn_query(&job, own.unit, own.first + my_row(i));
            for (int j = 0; j < 4; j++)
                differentiate(&job, &grads, query, first + my_column(j), &weights.at[i][j],
                              &slopes.at[i][j]);
        }
        add_weighted(sums, shared, &slopes, own, job.k, keys);
    }
    put_rows(grads.of_q, own, sums);
}

static __global__ void __launch_bounds__(THREADS) backward_keys(KnHeads job, Grads grads) {
    __shared__ Square shared[2];
    Rows own = my_rows(&job, job.k.rows, false);
    KnRowRange seeing = kn_queries_seeing(&job, own.first, own.first + own.count - 1);
    Patch for_k[WIDE] = {{{{0}}}}, for_v[WIDE] = {{{{0}}}};
    for (int first = seeing.begin; first < seeing.end; first += SIDE) {
        Rows queries = rows_from(own.unit, first, seeing.end);
        Patch weights = all_dots(shared, job.k, own, job.q, queries);
        Patch slopes = all_dots(shared, job.v, own, grads.of_out, queries);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            KnQuery query = kn_query(&job, own.unit, first + my_column(j));
            for (int i = 0; i < 4; i++)
                differentiate(&job, &grads, query, own.first + my_row(i), &weights.at[i][j],
                              &slopes.at[i][j]);
        }
        add_weighted(for_k, shared, &slopes, own, job.q, queries);
        add_weighted(for_v, shared, &weights, own, grads.of_out, queries);
    }
    put_rows(grads.of_k, own, for_k);
    put_rows(grads.of_v, own, for_v);
}

static void launch_backward(const KnHeads *job, Grads grads) {
    dim3 block = kn_dim3(TEAM, TEAM, 1);
    int widest = job->k.columns > job->v.columns ? job->k.columns : job->v.columns;
    if (job->q.rows > 0)
        KN_LAUNCH(row_dots, grid_for(job, job->q.rows, 1), block, *job, grads);
    if (job->q.rows > 0 && grads.of_q.floats.data)
        KN_LAUNCH(backward_queries, grid_for(job, job->q.rows, job->q.columns), block, *job, grads);
    if (job->k.rows > 0 && (grads.of_k.floats.data || grads.of_v.floats.data))
        KN_LAUNCH(backward_keys, grid_for(job, job->k.rows, widest), block, *job, grads);
}

void kn_flash_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                      const KnTensor *grad, const KnTensor *out,
                                      const KnTensor *log_sums, const KnTensor *q,
                                      const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options, KnRandom random) {
    KnScope scope = kn_scope_open();
    KnHeads job = kn_heads(out, log_sums, q, k, v, mask, options, random);
    Grads grads = {kn_unit_rows(grad_q, k), kn_unit_rows(grad_k, k), kn_unit_rows(grad_v, k),
                   kn_unit_rows(grad, k), (float *)kn_data(kn_empty_like(log_sums))};
    if (job.units > 0)
        launch_backward(&job, grads);
    kn_scope_close(scope);
}
