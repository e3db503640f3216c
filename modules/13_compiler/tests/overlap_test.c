// Row loops whose threads, or whose calls, overlap. Left to itself a race seldom shows, so these
// tests step in at each op_mul_scalar of the generated code, and decide what happens next.
#include <stdatomic.h>
#include <time.h>

#include "schedules.h"
#include "threads.h"

typedef void Watcher(void);

static void generate_watched(KnString *code, const KnIr *ir) {
    kn_append(code, "static void (*test_watcher)(void);\n"
                    "void test_watch(void (*watcher)(void)) { test_watcher = watcher; }\n"
                    "static float test_mul_scalar(float x, float scalar) {\n"
                    "    if (test_watcher) test_watcher();\n"
                    "    return op_mul_scalar(x, scalar);\n"
                    "}\n"
                    "#define op_mul_scalar test_mul_scalar\n");
    kn_generate_rows(code, ir);
    const char *const allocators[] = {"malloc(", "calloc(", "realloc(", "aligned_alloc(",
                                      "posix_memalign("};
    hint("rows-on-the-heap");
    for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++)
        expect(!strstr(code->text, allocators[i]), "the generated C calls %s)", allocators[i]);
    hint(NULL);
}

static void *build_watched(const Program *p) {
    kn_fuse_rows(p->ir);
    return build_code(p->ir, generate_watched);
}

static void watch(void *library, Watcher *watcher) {
    ((void (*)(Watcher *))kn_jit_function(library, "test_watch"))(watcher);
}

static struct {
    KnLoop *loop;
    int steps;
} intruder;

// Half way through the second row of four, runs the whole loop on other tensors.
static void intrude(void) {
    enum { VALUES = 5, ELEMENTS = 12 };
    if (++intruder.steps != 6)
        return;
    void *data[VALUES];
    for (int v = 0; v < VALUES; v++)
        data[v] = kn_data(writable(filled(KN_SHAPE(ELEMENTS), KN_FLOAT32, 100)));
    intruder.loop(data);
}

EXAMPLE(generate_rows, "two calls of one loop may overlap") {
    use_scratch_cache();
    Program *p = new_program();
    int doubled = map(p, KN_MUL_SCALAR, input(p, shown("input 0", counting(KN_SHAPE(3, 4)))), 2);
    kn_ir_output(p->ir, zip(p, KN_SUB, doubled, by_row(p, KN_SUM, doubled)));
    kn_ir_output(p->ir, by_column(p, doubled));
    void *library = build_watched(p);
    expect_library(p, library, kn_ir_starts_row_loop);
    given("it is called again, and before that call ends, another runs on an input of 100s");
    intruder.loop = loop_at(library, doubled);
    watch(library, intrude);
    hint("static-arrays");
    expect_library(p, library, kn_ir_starts_row_loop);
}

enum { ROWS = 700, COLUMNS = 101, HEAD_START = 8 * COLUMNS, MOST_NAPS = 2000 };

static struct {
    int late_thread, naps;
    atomic_int steps; // that the other thread has taken
} race;

// The other thread may have no rows, or rightly be waiting for this one, so the naps are limited.
// Any delay is one that a busy machine could cause, and none can fail a right answer.
static void hold_back(void) {
    if (kn_thread_number() != race.late_thread)
        race.steps++;
    else
        for (; kn_team_size() > 1 && race.steps < HEAD_START && race.naps < MOST_NAPS; race.naps++)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static KnTensor *sums_with_late_thread(KnLoop *loop, KnTensor *x, int thread) {
    KnTensor *sums = writable(filled(KN_SHAPE(COLUMNS), KN_FLOAT32, 0));
    race.late_thread = thread;
    race.steps = race.naps = 0;
    loop((void *[]){kn_data(x), NULL, kn_data(sums)});
    return sums;
}

// Each column adds up to 0, so all that is left of its sum is the rounding, which shows the order.
static KnTensor *cancelling_rows(void) {
    KnTensor *x = kn_empty(KN_SHAPE(ROWS, COLUMNS), KN_FLOAT32, KN_CPU);
    float *at = kn_data(x);
    for (int i = 0, half = ROWS * COLUMNS / 2; i < half; i++) {
        int exponent = draw_int(0, 60);
        at[i] = (float)ldexp(draw_real(-1, 1), exponent);
        at[half + i] = -at[i];
    }
    return x;
}

EXAMPLE(generate_rows, "a column sum has the same bits whichever thread is ahead") {
    given("the input is 700 rows of 101, large and small, and there are two threads");
    allow_seconds(3);
    kn_jit_configure((KnJitOptions){.folder = scratch_path("cache")});
    kn_set_num_threads(2);
    Program *p = new_program();
    KnTensor *x = cancelling_rows();
    int copy = map(p, KN_MUL_SCALAR, input(p, x), 1);
    kn_ir_output(p->ir, by_column(p, copy));
    void *library = build_watched(p);
    watch(library, hold_back);
    KnTensor *first = sums_with_late_thread(loop_at(library, copy), x, 0);
    KnTensor *second = sums_with_late_thread(loop_at(library, copy), x, 1);
    hint("totals-shared");
    for (int j = 0; j < COLUMNS; j++)
        expect(get(first, j) == get(second, j),
               "column %d adds up to %.9g if thread 0 starts late, and to %.9g if thread 1 does", j,
               get(first, j), get(second, j));
}

EXAMPLE(generate_rows, "many rows, shared between threads, are each counted once") {
    given("the input is 700 rows of 101, in which row i holds i, and the flags are the usual ones");
    allow_seconds(3);
    kn_jit_configure((KnJitOptions){.folder = scratch_path("cache")});
    Program *p = new_program();
    int x = input(p, kn_raw_expand(counting(KN_SHAPE(700, 1)), KN_SHAPE(700, 101)));
    kn_ir_output(p->ir, by_row(p, KN_SUM, x));
    kn_ir_output(p->ir, by_column(p, x));
    expect_library(p, build_watched(p), kn_ir_starts_row_loop);
}
