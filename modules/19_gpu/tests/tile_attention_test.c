#include "cuda_twins.h"
#include "flash_kernels.h"
#include "tile_attention.h"

// Hopper's copy engine takes the first two. With gaps, every card uses mma.sync. Tiles cannot take
// the last, whose rows are not on multiples of 16 bytes.
typedef enum { BY_TOKEN, BY_HEAD, WITH_GAPS, UNALIGNED } Storing;

typedef struct {
    int batch, heads, kv_heads, n_queries, n_keys, size;
    KnAttentionOptions options;
    Storing storing;
} Plan;

typedef struct {
    Plan plan;
    KnTensor *q, *k, *v, *mask, *out, *log_sums, *grad;
} Work;

static const KnRandom stream = {.seed = 11, .offset = 5000};

// A weight in bfloat16 is off by up to 2^-9 of itself, and a gradient adds up many such errors.
static const Tolerance FOR_RESULTS = {6e-3, 1e-3}, FOR_GRADIENTS = {3e-2, 2e-3};

// NaN, in the shape of q or, if `of_keys`, of k.
static KnTensor *room(Plan p, bool of_keys) {
    int64_t heads = of_keys ? p.kv_heads : p.heads, tokens = of_keys ? p.n_keys : p.n_queries;
    int64_t gap = p.storing == WITH_GAPS ? 8 * draw_int(1, 2) : 0, row = p.size + gap;
    int64_t strides[] = {heads * tokens * row + gap, p.storing == BY_HEAD ? tokens * row : row,
                         p.storing == BY_HEAD ? row : heads * row, 1};
    return writable(strided(KN_SHAPE(p.batch, heads, tokens, p.size), KN_FLOAT32, strides,
                            p.storing == UNALIGNED ? 4 : gap));
}

// Multiples of 1/64 from -1 to 1, which bfloat16 holds exactly.
static KnTensor *drawn(Plan p, bool of_keys) {
    KnTensor *t = room(p, of_keys);
    for (int64_t i = elements(t->shape) - 1; i >= 0; i--)
        set(t, i, draw_int(-64, 64) / 64.0);
    return t;
}

static Work prepare(Plan p) {
    static const char *const ways[] = {"token by token", "head by head", "with gaps",
                                       "8 bytes off a boundary"};
    use_device(KN_CPU);
    allow_seconds(40);
    forget_given();
    given("q is (%d, %d, %d, %d), and k and v are (%d, %d, %d, %d), stored %s", p.batch, p.heads,
          p.n_queries, p.size, p.batch, p.kv_heads, p.n_keys, p.size, ways[p.storing]);
    given("with causal = %d, window = %lld, scale = %g and dropout = %g", p.options.causal,
          (long long)p.options.window, p.options.scale, p.options.dropout);
    Work w = {p, .log_sums =
                     unwritten(KN_SHAPE(p.batch, p.heads, p.n_queries), KN_FLOAT32, ROW_MAJOR)};
    w.q = drawn(p, false);
    w.k = drawn(p, true);
    w.v = drawn(p, true);
    w.grad = drawn(p, false);
    w.out = room(p, false);
    return w;
}

static void set_row(KnTensor *t, int64_t row, double value) {
    for (int64_t i = 0; i < t->shape.size[3]; i++)
        set(t, row * t->shape.size[3] + i, value);
}

// One head of size 32, with a scale that makes a row of a and a row of b score a × b.
static Plan one_head(int n_queries, int n_keys, bool causal) {
    return (Plan){1, 1, 1, n_queries, n_keys, 32, {.causal = causal, .scale = 1 / 32.0F}, BY_TOKEN};
}

// Mostly within a tile. Now and then the queries or the keys fill two.
static Plan any_plan(void) {
    bool many_queries = case_number() % 5 == 3, many_keys = case_number() % 7 == 3;
    Plan p = {.batch = many_queries ? 1 : draw_int(1, 2), .kv_heads = 1};
    p.heads = draw_int(1, 3 - p.batch);
    p.kv_heads = draw_bool() ? 1 : p.heads;
    p.n_queries = many_queries ? draw_int(63, 75) : draw_int(1, 20);
    p.n_keys = many_keys ? draw_int(63, 75) : draw_int(1, 20);
    p.size = draw_bool() ? 32 : 64;
    p.options.causal = draw_int(0, 2) > 0;
    p.options.window = p.options.causal && draw_bool() ? draw_int(1, p.n_keys + 1) : 0;
    p.options.scale = (float)draw_real(0.05, 0.3);
    p.options.dropout = draw_bool() ? 0 : case_number() % 10 == 9 ? 1 : (float)draw_real(0.1, 0.4);
    p.storing = (Storing)draw_int(BY_TOKEN, WITH_GAPS);
    return p;
}

// The emulator takes the first few, and a GPU all.
static const Plan long_plans[] = {
    {1, 2, 1, 70, 135, 32, {.causal = true, .scale = 0.3F, .dropout = 0.2F}, BY_TOKEN},
    {1, 1, 1, 200, 131, 64, {.causal = true, .window = 50, .scale = 0.2F}, BY_HEAD},
    {2, 2, 2, 65, 3, 32, {.scale = 0.2F}, WITH_GAPS},
    {2, 4, 2, 201, 133, 64, {.scale = 0.2F, .dropout = 0.2F}, BY_TOKEN},
    {2, 2, 2, 256, 256, 64, {.causal = true, .scale = 0.2F}, BY_TOKEN},
    {2, 3, 1, 130, 333, 64, {.causal = true, .window = 140, .scale = 0.2F}, BY_HEAD},
    {2, 2, 1, 257, 191, 64, {.causal = true, .scale = 0.2F, .dropout = 0.2F}, WITH_GAPS},
    {1, 2, 2, 193, 321, 64, {.scale = 0.2F}, WITH_GAPS},
};

static int count_long_plans(void) {
    return kn_cuda_is_emulated() ? 3 : (int)(sizeof long_plans / sizeof *long_plans);
}

// Each is unsuited to tiles in one way.
enum { MASKED, ODD_SIZE, NEGATIVE_SCALE, NO_KEYS, OFF_BOUNDARY, IN_FLOAT32, UNSUITED_WAYS };

static Work unsuited(int way) {
    Plan p = one_head(3, way == NO_KEYS ? 0 : 4, true);
    p.size = way == ODD_SIZE ? 40 : 32;
    p.options.scale = way == NEGATIVE_SCALE ? -0.25F : 0.25F;
    p.storing = way == OFF_BOUNDARY ? UNALIGNED : BY_TOKEN;
    Work w = prepare(p);
    if (way == MASKED)
        w.mask = shown("mask", bools(KN_SHAPE(1, 1, 3, 4), 0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0, 0));
    return w;
}

// Both queries give key 0 a weight of about a half. The two differ by less than bfloat16 can show,
// but by enough to leave something of +1024 and -1024 in float32.
static Work nearly_equal_weights(void) {
    Work w = prepare(one_head(2, 2, false));
    for (int row = 0; row < 2; row++) {
        set_row(w.q, row, row ? 0 : 0x1p-10);
        set_row(w.k, row, row ? 0 : 1);
        set_row(w.v, row, row ? -1024 : 1024);
        set_row(w.grad, row, row ? -1024 : 1024);
    }
    given("the scores are 1/1024, 0, 0 and 0, and the rows of v and of grad are 1024 and -1024");
    hint("tiles-not-used");
    return w;
}

// Tiles are for sm_80 and the emulator. On an older card, the right answer is float32's.
static void expect_rounded_weights(const KnTensor *result, double in_float32) {
    bool rounded = fabs(get(widened(result), 0) - in_float32) > in_float32 / 2;
    expect_bool(rounded, kn_cuda_is_emulated() || kn_cuda_capability() >= 80);
}

static KnTensor *on_gpu(const KnTensor *t) {
    use_device(KN_CUDA);
    return writable(copy_of(t));
}

// tile_forward

// Unless `narrow`, the result is float32.
static void expect_result(Work w, bool narrow) {
    KnTensor *out = w.out, *log_sums = w.log_sums;
    Twins twins = {RESULTS(out, log_sums), INPUTS(w.q, w.k, w.v, w.mask),
                   BF16(w.q, w.k, w.v, narrow ? out : NULL), .tolerance = FOR_RESULTS};
    emit_tolerance((Tolerance){6e-3, 5e-3});
    while (next_cuda_twin(&twins, SITE("kn_tile_attention_cuda")))
        (twins.fast ? kn_tile_attention_cuda : kn_flash_attention_cpu)(
            out, log_sums, w.q, w.k, w.v, w.mask, w.plan.options, stream);
}

static KnTensor *forward_on_gpu(Work w) {
    KnTensor *out = bf16_on_gpu(w.out);
    kn_tile_attention_cuda(out, on_gpu(w.log_sums), bf16_on_gpu(w.q), bf16_on_gpu(w.k),
                           bf16_on_gpu(w.v), NULL, w.plan.options, stream);
    return out;
}

EXAMPLE(tile_forward, "eight equal scores give the mean of the values") {
    Work w = prepare(one_head(1, 8, false));
    set_row(w.q, 0, 0);
    for (int key = 0; key < 8; key++)
        set_row(w.v, key, key);
    given("the query is 0, and value j is j");
    KnTensor *out = widened(forward_on_gpu(w));
    suspect("lanes-not-joined", filled(out->shape, KN_FLOAT32, 14));
    expect_tensor(out, filled(out->shape, KN_FLOAT32, 3.5));
}

EXAMPLE(tile_forward, "one query and one key give the value, and the score as the log sum") {
    Work w = prepare(one_head(1, 1, false));
    set_row(w.q, 0, 2);
    set_row(w.k, 0, 3);
    given("the score is 6");
    expect_result(w, true);
}

EXAMPLE(tile_forward, "a query that sees no key gets zeros") {
    hint("empty-row-in-tile");
    expect_result(prepare(one_head(70, 2, true)), true);
}

EXAMPLE(tile_forward, "what early tiles gave shrinks when a later one has a far higher score") {
    Work w = prepare(one_head(2, 140, false));
    set_row(w.q, 0, 4);
    set_row(w.k, 70, 1);
    set_row(w.k, 139, 50);
    given("query 0 scores 4 with key 70 and 200 with key 139");
    hint("tile-sums-not-shrunk");
    expect_result(w, true);
}

// Queries 0 and 8 are the two rows of one lane, and no other row of its warp asks for a new
// maximum.
EXAMPLE(tile_forward, "one of a lane's two rows leaps, while the other is higher and stays") {
    for (int leaper = 0; leaper <= 8; leaper += 8) {
        Work w = prepare(one_head(9, 70, false));
        for (int row = 0; row < 9; row++)
            set_row(w.q, row, row == leaper ? 1 : row == 8 - leaper ? -1 : 0);
        set_row(w.k, 0, -200);
        set_row(w.k, 64, 100);
        given("query %d scores 200 with key 0, and query %d scores 100 with key 64", 8 - leaper,
              leaper);
        hint("tile-rows-share-a-max");
        expect_result(w, true);
    }
}

EXAMPLE(tile_forward, "dropout takes the CPU's draws, after the row's sum") {
    Plan p = {2, 2, 1, 10, 11, 32, {.scale = 0.25F, .dropout = 0.25F}, BY_TOKEN};
    hint("tile-draws");
    expect_result(prepare(p), true);
}

EXAMPLE(tile_forward, "the weights are rounded to bfloat16, as tensor cores need") {
    expect_rounded_weights(forward_on_gpu(nearly_equal_weights()), 0.5);
}

EXAMPLE(tile_forward, "a later token changes no bit of an earlier result") {
    Work w = prepare(one_head(80, 80, true));
    for (int row = 64; row < 80; row++) {
        set_row(w.q, row, 1);
        set_row(w.k, row, 1.5);
    }
    KnTensor *before = widened(forward_on_gpu(w));
    set_row(w.k, 79, 100);
    given("then the last key is replaced by 100s");
    hint("neighbours-move-max");
    KnTensor *earlier_results = widened(forward_on_gpu(w));
    set_row(writable(before), 79, 0);
    set_row(writable(earlier_results), 79, 0);
    expect_tensor_within(earlier_results, before, EXACT);
}

static Work nan_outside_the_window(void) {
    Plan p = one_head(2, 600, true);
    p.options.window = 3;
    Work w = prepare(p);
    set_row(w.k, 0, NAN);
    set_row(w.v, 0, NAN);
    given("the first key and value are NaN");
    hint("tile-far-keys");
    return w;
}

EXAMPLE(tile_forward, "keys far outside the window are never read") {
    expect_result(nan_outside_the_window(), true);
}

EXAMPLE(tile_forward, "many tiles, with groups, windows and dropout") {
    for (int i = 0; i < count_long_plans(); i++)
        expect_result(prepare(long_plans[i]), true);
}

EXAMPLE(tile_forward, "a call that does not suit tiles is still right") {
    for (int way = 0; way < UNSUITED_WAYS; way++)
        expect_result(unsuited(way), way != IN_FLOAT32);
}

SEEDED(tile_forward, "the result agrees with the CPU's") {
    expect_result(prepare(any_plan()), true);
}

// tile_grad_q

static Work after_forward(Work w) {
    kn_flash_attention_cpu(w.out, w.log_sums, w.q, w.k, w.v, w.mask, w.plan.options, stream);
    return w;
}

static void plain_notes(KnTensor *notes, Work w) {
    int64_t size = w.plan.size, queries = w.plan.n_queries, tiles = notes->shape.size[2];
    for (int64_t i = 0; i < elements(notes->shape); i++) {
        int64_t query = i / KN_TILE_NOTES % tiles * KN_TILE + i % KN_TILE;
        int64_t number = i / KN_TILE_NOTES / tiles * queries + query;
        double dot = 0;
        for (int64_t j = number * size;
             query < queries && i / KN_TILE % 2 && j < (number + 1) * size; j++)
            dot += get(w.grad, j) * get(w.out, j) * (1 - w.plan.options.dropout);
        set(notes, i,
            query < queries && i / KN_TILE % 2 == 0 ? get(w.log_sums, number) / log(2) : dot);
    }
}

static void launch_grad_q(KnTensor *notes, KnTensor *grad_q, Work w) {
    KnTileJob job = kn_tile_job(w.out, w.log_sums, w.q, w.k, w.v, w.plan.options, stream);
    job.band = kn_band(w.plan.n_queries, w.plan.n_keys, w.plan.options);
    job.stacks[KN_GRAD] = kn_stack(w.grad);
    job.stacks[KN_GRAD_Q] = kn_stack(grad_q);
    job.notes = kn_floats(notes).data;
    kn_tile_grad_q(&job);
}

static void expect_grad_q(Work prepared, bool wanted) {
    Work w = after_forward(prepared);
    Plan p = w.plan;
    KnShape shape = KN_SHAPE(p.batch, p.heads, kn_parts(p.n_queries, KN_TILE), 2, KN_TILE);
    KnTensor *notes = unwritten(shape, KN_FLOAT32, ROW_MAJOR),
             *grad_q = wanted ? room(p, false) : NULL;
    Twins twins = {RESULTS(notes, grad_q), INPUTS(w.q, w.k, w.v, w.grad, w.out, w.log_sums),
                   BF16(grad_q, w.q, w.k, w.v, w.grad, w.out),
                   .tolerance = wanted ? FOR_GRADIENTS : CLOSE};
    emit_tolerance((Tolerance){3e-2, 6e-3});
    while (next_cuda_twin(&twins, SITE("kn_tile_grad_q"))) {
        if (twins.fast) {
            launch_grad_q(notes, grad_q, w);
            continue;
        }
        plain_notes(notes, w);
        kn_flash_attention_backward_cpu(grad_q, NULL, NULL, w.grad, w.out, w.log_sums, w.q, w.k,
                                        w.v, NULL, p.options, stream);
    }
}

EXAMPLE(tile_grad_q, "the notes are written even if the gradient is not wanted") {
    hint("tile-notes");
    expect_grad_q(prepare(one_head(3, 2, false)), false);
}

EXAMPLE(tile_grad_q, "the gradient has the scale in it") {
    hint("tile-gradient-factor");
    expect_grad_q(prepare((Plan){1, 1, 1, 2, 3, 32, {.scale = 0.5F}, BY_TOKEN}), true);
}

EXAMPLE(tile_grad_q, "keys far outside the window are never read") {
    expect_grad_q(nan_outside_the_window(), true);
}

EXAMPLE(tile_grad_q, "many tiles, with groups, windows and dropout") {
    for (int i = 0; i < count_long_plans(); i++)
        expect_grad_q(prepare(long_plans[i]), true);
}

SEEDED(tile_grad_q, "the notes are as defined, and the gradient agrees with the CPU's") {
    expect_grad_q(prepare(any_plan()), case_number() % 4 != 2);
}

// tile_backward

enum { OF_Q = 1, OF_K = 2, OF_V = 4, OF_ALL = 7 };

// Unless `narrow`, the gradient of k is float32.
static void expect_gradients(Work prepared, int wanted, bool narrow) {
    Work w = after_forward(prepared);
    KnTensor *grad_q = wanted & OF_Q ? room(w.plan, false) : NULL;
    KnTensor *grad_k = wanted & OF_K ? room(w.plan, true) : NULL;
    KnTensor *grad_v = wanted & OF_V ? room(w.plan, true) : NULL;
    Twins twins = {RESULTS(grad_q, grad_v, grad_k),
                   INPUTS(w.out, w.log_sums, w.grad, w.q, w.k, w.v, w.mask),
                   BF16(w.out, w.grad, w.q, w.k, w.v, grad_q, grad_v, narrow ? grad_k : NULL),
                   .tolerance = FOR_GRADIENTS};
    emit_tolerance((Tolerance){3e-2, 6e-3});
    while (next_cuda_twin(&twins, SITE("kn_tile_attention_backward_cuda")))
        (twins.fast ? kn_tile_attention_backward_cuda : kn_flash_attention_backward_cpu)(
            grad_q, grad_k, grad_v, w.grad, w.out, w.log_sums, w.q, w.k, w.v, w.mask,
            w.plan.options, stream);
}

EXAMPLE(tile_backward, "two queries and three keys") {
    expect_gradients(prepare((Plan){1, 1, 1, 2, 3, 32, {.scale = 0.5F}, BY_TOKEN}), OF_ALL, true);
}

EXAMPLE(tile_backward, "with keys as rows, dropout still takes each weight's own draw") {
    hint("flipped-draws");
    expect_gradients(
        prepare((Plan){1, 1, 1, 10, 11, 32, {.scale = 0.25F, .dropout = 0.25F}, BY_TOKEN}), OF_ALL,
        true);
}

EXAMPLE(tile_backward, "a head of keys gets the sum over its group, and unseen keys get zeros") {
    Plan p = {1, 4, 2, 2, 70, 32, {.causal = true, .window = 4, .scale = 0.25F}, BY_TOKEN};
    hint("group-not-summed");
    expect_gradients(prepare(p), OF_ALL, true);
}

EXAMPLE(tile_backward, "the weights are rounded to bfloat16, as tensor cores need") {
    Work w = after_forward(nearly_equal_weights());
    KnTensor *grad_v = bf16_on_gpu(room(w.plan, true));
    kn_tile_attention_backward_cuda(NULL, NULL, grad_v, bf16_on_gpu(w.grad), bf16_on_gpu(w.out),
                                    on_gpu(w.log_sums), bf16_on_gpu(w.q), bf16_on_gpu(w.k),
                                    bf16_on_gpu(w.v), NULL, w.plan.options, stream);
    expect_rounded_weights(grad_v, 0.25);
}

EXAMPLE(tile_backward, "many tiles, with groups, windows and dropout") {
    for (int i = 0; i < count_long_plans(); i++)
        expect_gradients(prepare(long_plans[i]), i == 2 ? OF_K : OF_ALL, true);
}

EXAMPLE(tile_backward, "a call that does not suit tiles is still right") {
    for (int way = 0; way < UNSUITED_WAYS; way++)
        expect_gradients(unsuited(way), OF_ALL, way != IN_FLOAT32);
}

SEEDED(tile_backward, "any choice of the gradients agrees with the CPU's") {
    Work w = prepare(any_plan());
    expect_gradients(w, draw_bool() ? OF_ALL : draw_int(1, OF_ALL), true);
}
