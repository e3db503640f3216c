#include "wgmma_gemm.h"

KN_HOST_DEVICE int kn_box_offset(int row, int byte) {
    return row * KN_BOX_ROW + (byte ^ (row & 7) << 4);
}

KN_HOST_DEVICE uint64_t kn_wgmma_descriptor(uint32_t address, int quarter, bool across) {
    uint32_t start = address / 16 + quarter * (across ? KN_BOX_ROW : 2);
    return (start | KN_BOX / 16 << 16) | (uint64_t)(8 * KN_BOX_ROW / 16) << 32 | (uint64_t)1 << 62;
}

// Unsigned, since a GPU divides those faster.
KN_HOST_DEVICE KnUnit kn_unit_number(KnUnits units, int number) {
    unsigned tiles = units.down * units.across, slice = number / tiles, tile = number % tiles;
    unsigned top = tile / (KN_PATCH * units.across) * KN_PATCH, within = tile - top * units.across;
    unsigned height = units.down - top < KN_PATCH ? units.down - top : (unsigned)KN_PATCH;
    int first = (int)slice * units.depth, left = units.steps - first;
    KnUnit unit = {(int)(top + within % height), (int)(within / height), (int)slice, first,
                   left < units.depth ? left : units.depth};
    return unit;
}

#ifdef __CUDACC__

#include "wgmma_block.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// `count` rows of a, or columns of b, from `first` on.
KN_INLINE void load_boxes(uint32_t to, const CUtensorMap *map, bool across, uint32_t barrier,
                          int first, int count, int term) {
#pragma unroll
    for (int i = 0; i < count; i += KN_BAND)
        kn_tma_load(to + i * KN_BOX_ROW, map, barrier, across ? first + i : term,
                    across ? term : first + i, 0);
}

KN_INLINE KnRingPlace load_unit(KnTiling s, const KnWgmmaJob *job, KnUnit unit, KnRingPlace place) {
    int rows = kn_tile_rows(s);
#pragma unroll 1
    for (int step = 0; step < unit.steps; step++, place = kn_next_place(s, place)) {
        uint32_t a = kn_stage(s, place.stage), b = a + rows * KN_BOX_ROW;
        uint32_t barrier = kn_full_barrier(s, place.stage);
        int term = (unit.first_step + step) * KN_STEP;
        kn_barrier_wait(kn_empty_barrier(s, place.stage), place.parity);
        kn_barrier_expect(barrier, kn_stage_bytes(s));
        load_boxes(a, &job->a, job->a_across, barrier, unit.row * rows, rows, term);
        load_boxes(b, &job->b, job->b_across, barrier, unit.column * s.columns, s.columns, term);
    }
    return place;
}

// One thread keeps the ring full, from each unit straight on into the next. In the first lap, a
// parity of 1 finds every stage empty.
KN_INLINE void produce(KnTiling s, const KnWgmmaJob *job, KnUnit first) {
    KnRingPlace place = load_unit(s, job, first, (KnRingPlace){0, 1});
    for (int number = blockIdx.x + gridDim.x; number < job->count; number += gridDim.x)
        place = load_unit(s, job, kn_unit_number(job->units, number), place);
}

// A warp that multiplies. In each of its group's bands it has 16 rows.
typedef struct {
    int warp, lane;
    int first_band; // of the tile
    KnUnit unit;
    int row, column;   // of its first element in c
    KnRingPlace place; // of the unit's first step
    bool has_heir;     // the other group waits for its turn
    int slot;          // the last one used
    unsigned parities; // a bit for each slot's barrier
    float sums[192], row_sums[8];
} Worker;

KN_INLINE void start_sums(KnTiling s, const KnWgmmaJob *job, Worker *w) {
#pragma unroll
    for (int i = 0; i < s.columns / 8; i++) {
        int column = w->column + 8 * i + w->lane % 4 * 2;
        float2 bias = {0, 0};
        if (job->bias && column < job->n)
            bias = *(const float2 *)(job->bias + column);
#pragma unroll
        for (int e = 0; e < 4 * s.bands; e++)
            w->sums[e / 4 * s.columns / 2 + 4 * i + e % 4] = e % 2 ? bias.y : bias.x;
    }
}

// Starts one step's products of the group's bands with n columns, as one batch.
KN_INLINE void start_step(KnTiling s, int n, float *sums, uint32_t a, uint32_t b, bool a_across,
                          bool b_across) {
    kn_wgmma_fence();
#pragma unroll
    for (int quarter = 0; quarter < 4; quarter++)
#pragma unroll
        for (int band = 0; band < s.bands; band++)
            kn_wgmma(n, sums + band * n / 2,
                     kn_wgmma_descriptor(a + band * KN_BOX, quarter, a_across),
                     kn_wgmma_descriptor(b, quarter, b_across), a_across, b_across);
    kn_wgmma_commit();
}

KN_INLINE void give_back(KnTiling s, const Worker *w, int stage) {
    if (w->lane == 0)
        kn_barrier_arrive(kn_empty_barrier(s, stage));
}

// Each step is started before the one ahead of it is waited for, so the tensor cores never idle.
// A row's sum is its product with a column of ones.
KN_INLINE void multiply(KnTiling s, const KnWgmmaJob *job, Worker *w, bool a_across, bool b_across,
                        bool sums_rows) {
    KnRingPlace place = w->place;
    int previous = 0, due = w->unit.column < job->sharers ? w->unit.column : -1;
    kn_wgmma_pin(w->sums, s.bands * s.columns / 2);
#pragma unroll 1
    for (int step = 0; step < w->unit.steps; step++, place = kn_next_place(s, place)) {
        uint32_t stage = kn_stage(s, place.stage);
        uint32_t a = stage + w->first_band * KN_BOX, b = stage + kn_tile_rows(s) * KN_BOX_ROW;
        kn_barrier_wait(kn_full_barrier(s, place.stage), place.parity);
        if (sums_rows && step == due) {
            start_step(s, 8, w->row_sums, a, kn_ones_address(s), a_across, false);
            due += job->sharers;
        }
        start_step(s, s.columns, w->sums, a, b, a_across, b_across);
        kn_wgmma_wait(1);
        if (step > 0)
            give_back(s, w, previous);
        previous = place.stage;
    }
    if (w->has_heir)
        kn_named_signal(2 - w->warp / 4, 2 * KN_GROUP);
    kn_wgmma_wait(0);
    give_back(s, w, previous);
    kn_wgmma_pin(w->sums, s.bands * s.columns / 2);
}

KN_INLINE void multiply_and_sum_rows(KnTiling s, const KnWgmmaJob *job, Worker *w) {
#pragma unroll
    for (int i = 0; i < 4 * s.bands; i++)
        w->row_sums[i] = 0;
    kn_wgmma_pin(w->row_sums, 4 * s.bands);
    multiply(s, job, w, true, true, true);
    kn_wgmma_pin(w->row_sums, 4 * s.bands);
    int64_t part = w->unit.slice * job->sharers + w->unit.column;
#pragma unroll
    for (int i = 0; i < 2 * s.bands; i++) {
        int row = w->row + i / 2 * KN_BAND + i % 2 * 8 + w->lane / 4;
        if (w->lane % 4 == 0 && row < job->m && w->unit.column < job->sharers)
            job->row_sums[part * job->m + row] = w->row_sums[2 * i];
    }
}

// The instruction takes its layouts as literals, so each has a loop of its own.
KN_INLINE void multiply_as_laid_out(KnTiling s, const KnWgmmaJob *job, Worker *w) {
    if (job->kind == KN_THEN_ROW_SUMS)
        multiply_and_sum_rows(s, job, w);
    else if (job->a_across && job->b_across)
        multiply(s, job, w, true, true, false);
    else if (job->a_across)
        multiply(s, job, w, true, false, false);
    else if (job->b_across)
        multiply(s, job, w, false, true, false);
    else
        multiply(s, job, w, false, false, false);
}

// A warp's results leave in pieces that fill a slot: `width` columns of one band. No warp waits for
// another, and the copy engine cuts off what is past the edges.
KN_INLINE KnSpot corner(KnTiling s, const Worker *w, int piece, int width) {
    int across = s.columns / width;
    return (KnSpot){w->row + piece / across * KN_BAND, w->column + piece % across * width};
}

KN_INLINE uint32_t free_slot(KnTiling s, Worker *w) {
    if (kn_elect())
        kn_tma_wait(s.slots - 1);
    __syncwarp();
    w->slot = (w->slot + 1) % s.slots;
    return kn_slot(s, w->warp, w->slot);
}

KN_INLINE void send(const CUtensorMap *map, uint32_t slot, KnSpot to, int slice, bool adds) {
    kn_async_fence();
    __syncwarp();
    if (kn_elect())
        adds ? kn_tma_add(map, slot, to.column, to.row, slice)
             : kn_tma_store(map, slot, to.column, to.row, slice);
}

KN_INLINE void write_floats(KnTiling s, const KnWgmmaJob *job, Worker *w) {
#pragma unroll
    for (int piece = 0; piece < s.bands * s.columns / 32; piece++) {
        uint32_t slot = free_slot(s, w);
        const float *sums = w->sums + 16 * piece;
#pragma unroll
        for (int i = 0; i < 8; i++)
            kn_store_floats(
                slot + kn_box_offset(w->lane / 4 + i % 2 * 8, i / 2 * 32 + w->lane % 4 * 8),
                sums[2 * i], sums[2 * i + 1]);
        send(&job->c, slot, corner(s, w, piece, 32), w->unit.slice, job->accumulate);
    }
}

KN_INLINE float finish(KnEpilogueKind kind, float sum, float other) {
    switch (kind) {
    case KN_THEN_GELU: return kn_activation_formula(KN_GELU_TANH, sum, true);
    case KN_THEN_GELU_GRAD: return kn_activation_grad_formula(KN_GELU_TANH, sum, other, true);
    case KN_THEN_ADD: return sum + other;
    default: return sum;
    }
}

// If the epilogue reads a second matrix, its piece is in the slot, and is replaced.
KN_INLINE void fill_slot(KnEpilogueKind kind, uint32_t slot, const float *sums, int lane) {
#pragma unroll
    for (int square = 0; square < 4; square++, sums += 8) {
        uint32_t row = slot + kn_box_offset(lane % 16, 32 * square + lane / 16 * 16),
                 pairs[4] = {0};
        if (kind >= KN_THEN_GELU_GRAD)
            kn_ldmatrix(pairs, row);
#pragma unroll
        for (int i = 0; i < 4; i++)
            pairs[i] = kn_pack_bf16(finish(kind, sums[2 * i], kn_low_bf16(pairs[i])),
                                    finish(kind, sums[2 * i + 1], kn_high_bf16(pairs[i])));
        kn_stmatrix(row, pairs);
    }
}

KN_INLINE void write_piece(KnTiling s, const CUtensorMap *map, Worker *w, int piece,
                           KnEpilogueKind kind) {
    uint32_t slot = free_slot(s, w);
    fill_slot(kind, slot, w->sums + 32 * piece, w->lane);
    send(map, slot, corner(s, w, piece, 64), 0, false);
}

KN_INLINE void write_bf16(KnTiling s, const KnWgmmaJob *job, Worker *w, bool with_gelu) {
#pragma unroll
    for (int piece = 0; piece < s.bands * s.columns / 64; piece++) {
        if (!with_gelu || job->keeps_c)
            write_piece(s, &job->c, w, piece, KN_NO_EPILOGUE);
        if (with_gelu)
            write_piece(s, &job->out, w, piece, KN_THEN_GELU);
    }
}

// Asks for pieces of the second matrix, as soon as all but `pending` stores have left their slots.
KN_INLINE void fetch(KnTiling s, const KnWgmmaJob *job, const Worker *w, int first, int count,
                     int pending) {
    int end = min(first + count, s.bands * s.columns / 64);
    if (first >= end || !kn_elect())
        return;
    kn_tma_wait(pending);
#pragma unroll
    for (int piece = first; piece < end; piece++) {
        KnSpot from = corner(s, w, piece, 64);
        uint32_t barrier = kn_slot_barrier(s, w->warp, piece % s.slots);
        kn_barrier_expect(barrier, KN_SLOT);
        kn_tma_load(kn_slot(s, w->warp, piece % s.slots), &job->other, barrier, from.column,
                    from.row, 0);
    }
}

// The first pieces were fetched before the multiplication began.
KN_INLINE void write_combined(KnTiling s, const KnWgmmaJob *job, Worker *w, KnEpilogueKind kind) {
#pragma unroll
    for (int piece = 0; piece < s.bands * s.columns / 64; piece++) {
        int number = piece % s.slots;
        uint32_t slot = kn_slot(s, w->warp, number);
        kn_barrier_wait(kn_slot_barrier(s, w->warp, number), w->parities >> number & 1);
        w->parities ^= 1 << number;
        fill_slot(kind, slot, w->sums + 32 * piece, w->lane);
        send(&job->out, slot, corner(s, w, piece, 64), 0, false);
        if (piece > 0)
            fetch(s, job, w, piece - 1 + s.slots, 1, 1);
    }
}

KN_INLINE void write_results(KnTiling s, const KnWgmmaJob *job, Worker *w) {
    if (!job->bf16)
        write_floats(s, job, w);
    else if (job->kind < KN_THEN_GELU)
        write_bf16(s, job, w, false);
    else if (job->kind == KN_THEN_GELU)
        write_bf16(s, job, w, true);
    else if (s.slots > 1 && job->kind == KN_THEN_ADD)
        write_combined(s, job, w, KN_THEN_ADD);
    else if (s.slots > 1)
        write_combined(s, job, w, KN_THEN_GELU_GRAD);
}

// Taking turns, a group writes its results while the other multiplies. It must wait for its turn
// before it looks at a stage, since a parity cannot tell one lap from the next but one.
KN_INLINE void do_unit(KnTiling s, const KnWgmmaJob *job, Worker *w, bool waits) {
    w->row = w->unit.row * kn_tile_rows(s) + w->first_band * KN_BAND + w->warp % 4 * KN_SLOT_ROWS;
    w->column = w->unit.column * s.columns;
    if (s.slots > 1 && job->kind >= KN_THEN_GELU_GRAD)
        fetch(s, job, w, 0, s.slots, 0);
    start_sums(s, job, w);
    if (waits)
        kn_named_wait(1 + w->warp / 4, 2 * KN_GROUP);
    multiply_as_laid_out(s, job, w);
    write_results(s, job, w);
}

KN_INLINE void consume(KnTiling s, const KnWgmmaJob *job, int warp, KnUnit first) {
    Worker w = {warp, (int)threadIdx.x % KN_WARP, s.turns ? 0 : warp / 4 * s.bands, first};
    unsigned steps = 0;
    for (int number = blockIdx.x, turn = 0; number < job->count; number += gridDim.x, turn++) {
        if (turn > 0)
            w.unit = kn_unit_number(job->units, number);
        w.place = (KnRingPlace){(int)(steps % s.stages), (int)(steps / s.stages % 2)};
        w.has_heir = s.turns && number + gridDim.x < job->count;
        steps += w.unit.steps;
        if (!s.turns || turn % 2 == warp / 4)
            do_unit(s, job, &w, s.turns && turn > 0);
    }
    if (kn_elect())
        kn_tma_wait(0);
}

// A warp starts its barriers one after another, even if its lanes ask at once.
KN_INLINE void start_barriers(uint32_t first, int count, int arrivals) {
#pragma unroll
    for (int i = 0; i < count; i++)
        kn_barrier_init(first + 8 * i, arrivals);
}

// All this is a good part of a small product's time, so the warps share it out.
KN_INLINE void set_up(KnTiling s, const KnWgmmaJob *job, int warp) {
    if (warp == 4 * s.groups && kn_elect()) {
        kn_tma_prefetch_map(&job->a);
        kn_tma_prefetch_map(&job->b);
        kn_tma_prefetch_map(job->kind < KN_THEN_GELU ? &job->c : &job->out);
    }
    if (warp == 0 && kn_elect())
        start_barriers(kn_full_barrier(s, 0), s.stages, 1);
    if (warp == 1 && kn_elect())
        start_barriers(kn_empty_barrier(s, 0), s.stages, s.turns ? 4 : 4 * s.groups);
    if (warp < 4 * s.groups && job->kind >= KN_THEN_GELU_GRAD && kn_elect())
        start_barriers(kn_slot_barrier(s, warp, 0), s.slots, 1);
    float two_ones = __uint_as_float(kn_pack_bf16(1, 1));
    if (threadIdx.x < KN_ONES / 8)
        kn_store_floats(kn_ones_address(s) + 8 * threadIdx.x, two_ones, two_ones);
    kn_async_fence();
}

// The shuffle tells the compiler that a warp's lanes agree, so they can share their addresses.
KN_INLINE void run_block(KnTiling s, const KnWgmmaJob *job) {
    int warp = __shfl_sync(KN_ALL_LANES, threadIdx.x / KN_WARP, 0);
    set_up(s, job, warp);
    KnUnit first = kn_unit_number(job->units, blockIdx.x);
    __syncthreads();
    kn_await_earlier_kernels();
    if (job->admits)
        kn_admit_next_kernel();
    if (warp >= 4 * s.groups) {
        if (kn_borrows_registers(s))
            KN_SHRINK_REGISTERS(40);
        if (warp == 4 * s.groups && kn_elect())
            produce(s, job, first);
    } else {
        if (kn_borrows_registers(s))
            KN_GROW_REGISTERS(232);
        consume(s, job, warp, first);
    }
}

#else
#define run_block(tiling, job) __trap()
#endif

// The bound must be a literal. It is kn_block_threads.
#define DEFINE_KERNEL(number, threads)                                                             \
    static __global__ void __launch_bounds__(threads, 1)                                           \
        wgmma_##number(const __grid_constant__ KnWgmmaJob job) {                                   \
        run_block(kn_tiling(number), &job);                                                        \
    }
DEFINE_KERNEL(0, 160)
DEFINE_KERNEL(1, 288)
DEFINE_KERNEL(2, 384)
DEFINE_KERNEL(3, 384)
DEFINE_KERNEL(4, 384)
DEFINE_KERNEL(5, 416)

static void (*const kernels[KN_TILINGS])(KnWgmmaJob) = {wgmma_0, wgmma_1, wgmma_2,
                                                        wgmma_3, wgmma_4, wgmma_5};

static CUtensorMap map_of(KnCudaMatrix m, int64_t rows, int64_t columns, int slices, int box_rows) {
    KnBoxes boxes = {m.floats.data, m.floats.bf16, columns,       rows,
                     slices,        m.down,        rows * m.down, box_rows};
    return kn_tensor_map(boxes);
}

// `m` is a, or b transposed.
static CUtensorMap operand_map(KnCudaMatrix m, int64_t rows, int64_t terms, bool across) {
    return across ? map_of(kn_flipped(m), terms, rows, 1, KN_STEP)
                  : map_of(m, rows, terms, 1, KN_BAND);
}

static void add_maps(KnWgmmaJob *job, const KnTile *t, KnEpilogue epilogue) {
    KnCudaMatrix out = {{epilogue.out, true}, t->n, 1},
                 other = {{(void *)epilogue.other, true}, t->n, 1};
    int slices = (int)kn_parts(job->units.steps, job->units.depth);
    job->a = operand_map(t->a, t->m, t->k, job->a_across);
    job->b = operand_map(kn_flipped(t->b), t->n, t->k, job->b_across);
    job->c = map_of(t->c, t->m, t->n, slices, KN_SLOT_ROWS);
    if (epilogue.kind >= KN_THEN_GELU)
        job->out = map_of(out, t->m, t->n, 1, KN_SLOT_ROWS);
    if (epilogue.kind >= KN_THEN_GELU_GRAD)
        job->other = map_of(other, t->m, t->n, 1, KN_SLOT_ROWS);
}

static KnWgmmaJob job_for(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    KnTiling s = kn_tiling(plan.tiling);
    KnUnits units = {(int)kn_parts(t->m, kn_tile_rows(s)), (int)kn_parts(t->n, s.columns),
                     (int)kn_parts(t->k, KN_STEP), plan.depth};
    int slices = (int)kn_parts(units.steps, units.depth);
    return (KnWgmmaJob){.units = units,
                        .count = units.down * units.across * slices,
                        .m = (int)t->m,
                        .n = (int)t->n,
                        .bias = (const float *)t->bias.floats.data,
                        .row_sums = (float *)epilogue.out,
                        .sharers = epilogue.shares_rows ? units.across : 1,
                        .kind = epilogue.kind,
                        .a_across = t->a.across != 1,
                        .b_across = t->b.down != 1,
                        .bf16 = t->c.floats.bf16,
                        .accumulate = t->accumulate,
                        .keeps_c = epilogue.keeps_c,
                        .admits = slices == 1 && !epilogue.shares_rows};
}

void kn_launch_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    KnTiling s = kn_tiling(plan.tiling);
    KnWgmmaJob job = job_for(t, epilogue, plan);
    add_maps(&job, t, epilogue);
    KN_LAUNCH_EARLY(kernels[plan.tiling],
                    kn_dim3(kn_at_most(job.count, kn_cuda_multiprocessors()), 1, 1),
                    kn_dim3(kn_block_threads(s), 1, 1), kn_block_bytes(s), job);
}

#else

void kn_launch_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    (void)t, (void)epilogue, (void)plan;
    kn_fail("launch_wgmma", "it needs a GPU of compute capability 9.0, and this is the emulator");
}

#endif
