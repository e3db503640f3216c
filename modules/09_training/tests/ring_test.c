#include "job.h"

// A matrix with a row for each rank. The ranks work on copies of exactly the row's size, so that a
// step past the end is seen.
typedef void Collective(const KnWorld *world, float *values, int64_t count);

typedef struct {
    Collective *collective;
    float *rows[MOST_RANKS];
    int64_t count;
} Rows;

typedef struct {
    KnTensor *values;
    Traffic most_sent;
    int64_t peak_bytes; // of all the ranks together
} Outcome;

static void run_on_row(const KnWorld *world, void *context) {
    Rows *rows = context;
    rows->collective(world, rows->rows[world->rank], rows->count);
}

static Outcome on_each_row(Collective *collective, KnTensor *values) {
    int size = (int)shown("values, a row for each rank", values)->shape.size[0];
    Rows rows = {.collective = collective, .count = values->shape.size[1]};
    Outcome outcome = {.values = copy_of(values)};
    for (int r = 0; r < size; r++) {
        rows.rows[r] = kn_alloc(rows.count * sizeof(float));
        for (int64_t i = 0; i < rows.count; i++)
            rows.rows[r][i] = (float)get(values, r * rows.count + i);
    }
    kn_reset_peak_memory();
    outcome.most_sent = run_ranks(size, run_on_row, &rows);
    outcome.peak_bytes = kn_memory_stats().peak_bytes - live_bytes();
    for (int r = 0; r < size; r++) {
        for (int64_t i = 0; i < rows.count; i++)
            set(outcome.values, r * rows.count + i, rows.rows[r][i]);
        kn_free(rows.rows[r]);
    }
    return outcome;
}

static KnTensor *draw_rows(void) {
    int size = ranks_for_case();
    return draw_tensor(.shape = KN_SHAPE(size, draw_int(0, 2 * size + 1)));
}

static KnTensor *column_sums(const KnTensor *values) {
    int64_t count = values->shape.size[1];
    KnTensor *sums = filled(KN_SHAPE(count), KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(values->shape); i++)
        set(sums, i % count, get(sums, i % count) + get(values, i));
    return sums;
}

// Part 0 of row 0, then part 1 of row 1, and so on.
static KnTensor *own_parts(const KnTensor *values) {
    int size = (int)values->shape.size[0];
    int64_t count = values->shape.size[1];
    KnTensor *parts = filled(KN_SHAPE(count), KN_FLOAT32, NAN);
    for (int r = 0; r < size; r++) {
        KnPart part = kn_part(count, r, size);
        for (int64_t i = part.start; i < part.start + part.count; i++)
            set(parts, i, get(values, r * count + i));
    }
    return parts;
}

// `row`, once for each of `size` ranks.
static KnTensor *on_every_rank(const KnTensor *row, int64_t size) {
    return kn_raw_expand(row, KN_SHAPE(size, row->shape.size[0]));
}

static void expect_laps(Outcome outcome, int laps) {
    int64_t size = outcome.values->shape.size[0], count = outcome.values->shape.size[1];
    int64_t messages = laps * (size - 1), longest_part = 4 * ((count + size - 1) / size);
    hint("sends-too-much");
    expect(outcome.most_sent.messages <= messages, "a rank sent %d messages, expected %d at most",
           outcome.most_sent.messages, (int)messages);
    expect(outcome.most_sent.bytes <= messages * longest_part,
           "a rank sent %d bytes, expected %d at most", (int)outcome.most_sent.bytes,
           (int)(messages * longest_part));
    hint(NULL);
}

// reduce_scatter

EXAMPLE(reduce_scatter, "7 items in 3 parts are 3, 2 and 2") {
    hint("remainder-lost");
    expect_int(kn_part(7, 0, 3).count, 3);
    expect_int(kn_part(7, 1, 3).count, 2);
    expect_int(kn_part(7, 0, 3).start, 0);
    expect_int(kn_part(7, 1, 3).start, 3);
    expect_int(kn_part(7, 2, 3).start, 5);
    expect_int(kn_part(2, 2, 3).count, 0);
    expect_int(kn_part(INT64_MAX, 6, 7).start, INT64_MAX / 7 * 6);
}

EXAMPLE(reduce_scatter, "each of 3 ranks ends with the sum of its own part") {
    KnTensor *values = floats(KN_SHAPE(3, 3), 1, 2, 3, 10, 20, 30, 100, 200, 300);
    KnTensor *part_r_of_rank_r = own_parts(on_each_row(kn_reduce_scatter, values).values);
    suspect("sum-ends-elsewhere", floats(KN_SHAPE(3), 1, 20, 300));
    expect_tensor(part_r_of_rank_r, floats(KN_SHAPE(3), 111, 222, 333));
}

EXAMPLE(reduce_scatter, "a rank needs room for one more part, and no more") {
    Outcome outcome = on_each_row(kn_reduce_scatter, filled(KN_SHAPE(3, 900), KN_FLOAT32, 1));
    expect(outcome.peak_bytes <= 5400, "3 ranks with parts of 1200 bytes took %d",
           (int)outcome.peak_bytes);
}

TORCH(reduce_scatter, "parts", "the parts are torch.tensor_split's") {
    int count = torch_int("count"), parts = torch_int("parts");
    KnTensor *start_and_count = filled(KN_SHAPE(parts, 2), KN_INT64, 0);
    for (int64_t p = 0; p < parts; p++) {
        set(start_and_count, 2 * p, (double)kn_part(count, (int)p, parts).start);
        set(start_and_count, 2 * p + 1, (double)kn_part(count, (int)p, parts).count);
    }
    expect_torch(start_and_count, "out");
}

SEEDED(reduce_scatter, "it works for 1 to 5 ranks, and for lengths that do not divide") {
    KnTensor *values = draw_rows();
    Outcome outcome = on_each_row(kn_reduce_scatter, values);
    KnTensor *part_r_of_rank_r = emit("sums", own_parts(outcome.values));
    expect_tensor(part_r_of_rank_r, column_sums(values));
    expect_laps(outcome, 1);
}

// all_reduce

EXAMPLE(all_reduce, "gathering hands each rank's own part to all the others") {
    KnTensor *values = floats(KN_SHAPE(3, 3), 1, 0, 0, 0, 2, 0, 0, 0, 3);
    hint("wrong-part-passed-on");
    Outcome gathered = on_each_row(kn_all_gather, values);
    expect_tensor(gathered.values, on_every_rank(floats(KN_SHAPE(3), 1, 2, 3), 3));
    hint(NULL);
    expect(gathered.peak_bytes == 0, "it allocated %d bytes", (int)gathered.peak_bytes);
    expect_laps(gathered, 1);
}

EXAMPLE(all_reduce, "every rank ends with all the sums") {
    Outcome reduced = on_each_row(kn_all_reduce, floats(KN_SHAPE(2, 3), 1, 2, 3, 10, 20, 30));
    expect_tensor(reduced.values, on_every_rank(floats(KN_SHAPE(3), 11, 22, 33), 2));
}

SEEDED(all_reduce, "1 to 5 ranks get the same bits, for lengths that do not divide") {
    KnTensor *values = draw_rows();
    int64_t size = values->shape.size[0];
    Outcome reduced = on_each_row(kn_all_reduce, values);
    expect_tensor(emit("sums", reduced.values), on_every_rank(column_sums(values), size));
    expect_laps(reduced, 2);
    KnTensor *rank_0_values = kn_raw_select(reduced.values, 0, 0);
    expect_tensor_within(reduced.values, on_every_rank(rank_0_values, size), EXACT);
}

// broadcast

static void broadcast_word(const KnWorld *world, void *context) {
    char(*words)[4] = context;
    kn_broadcast(world, words[world->rank], 2);
}

EXAMPLE(broadcast, "rank 0's bytes reach every rank") {
    char words[][4] = {"ant", "bee", "cow"};
    given("3 ranks hold \"ant\", \"bee\" and \"cow\", and broadcast 2 bytes");
    Traffic most_sent = run_ranks(3, broadcast_word, words);
    expect_text(words[0], "ant");
    hint("passed-on-too-early");
    expect_text(words[1], "ane");
    expect_text(words[2], "anw");
    hint(NULL);
    expect_int(most_sent.messages, 1);
}

static void broadcast_own_tensor(const KnWorld *world, void *context) {
    KnTensor **tensors = context;
    kn_broadcast_tensor(world, tensors[world->rank]);
}

SEEDED(broadcast, "a tensor may have any dtype, and its own strides and device on each rank") {
    int size = ranks_for_case();
    Draw like = {.shape = draw_shape_or_empty(0, 3), .high = 100, .layout = NO_REPEATS};
    like.dtype = (KnDType[]){KN_FLOAT32, KN_INT64, KN_UINT8}[draw_int(0, 2)];
    KnTensor *tensors[MOST_RANKS] = {0};
    for (int r = 0; r < size; r++) {
        use_device(r > 0 && draw_bool() ? KN_GUARDED : test_device());
        tensors[r] = shown(kn_scope_format("rank %d", r), writable(draw_tensor_as(like)));
    }
    KnTensor *original = copy_of(tensors[0]);
    run_ranks(size, broadcast_own_tensor, tensors);
    for (int r = 0; r < size; r++)
        check_tensor(SITE(kn_scope_format("rank %d's tensor", r)), emit("t", tensors[r]),
                     kn_raw_to(original, tensors[r]->device), EXACT);
}
