#include "products.h"

static int64_t span_of(KnMatrix m) {
    return m.rows * m.columns == 0 ? 0 : (m.rows - 1) * m.down + (m.columns - 1) * m.across + 1;
}

static float *nan_block(int64_t count) {
    return memset(kn_scope_alloc(count * sizeof(float)), 0xff, count * sizeof(float));
}

KnMatrix listed_matrix(int64_t rows, int64_t columns, const float *values) {
    float *data = memcpy(nan_block(rows * columns), values, rows * columns * sizeof(float));
    return kn_matrix(data, rows, columns, columns, 1);
}

KnMatrix draw_matrix(int64_t rows, int64_t columns, Order order) {
    if (order == ANY_ORDER)
        order = (Order)(draw_int(0, 4) / 2);
    if (order == BY_COLUMNS)
        return kn_transposed(draw_matrix(columns, rows, BY_ROWS));
    KnMatrix m = {.rows = rows, .columns = columns, .across = order == SCATTERED ? 2 : 1};
    m.down = columns * m.across + 3L * draw_bool();
    m.data = nan_block(span_of(m));
    uint32_t state = (uint32_t)draw_int(0, 1 << 30);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            state = state * 1664525 + 1013904223;
            m.data[i * m.down + j * m.across] = (float)(state >> 29) - 3;
        }
    return m;
}

KnMatrix padded(KnMatrix m) {
    int64_t down = kn_round_up(m.columns, KN_LANES) + (int64_t)KN_LANES * draw_bool();
    KnMatrix copy = kn_matrix(nan_block(m.rows * down), m.rows, m.columns, down, 1);
    for (int64_t i = 0; i < m.rows; i++)
        memcpy(copy.data + i * down, m.data + i * m.down, m.columns * sizeof(float));
    return copy;
}

KnTensor *values_of(KnMatrix m) {
    double *values = kn_scope_alloc(m.rows * m.columns * sizeof *values);
    for (int64_t i = 0; i < m.rows * m.columns; i++)
        values[i] = m.data[i / m.columns * m.down + i % m.columns * m.across];
    return listed(KN_FLOAT32, KN_SHAPE(m.rows, m.columns), values, m.rows * m.columns);
}

int64_t draw_around(int64_t unit) {
    if (case_number() < 4 || draw_bool())
        return draw_size();
    int64_t size = unit * draw_int(1, 2);
    size += draw_int(-1, 2);
    return size > 0 ? size : 1;
}

KnProduct draw_product(Plan plan) {
    KnProduct p = {.c = draw_matrix(plan.m, plan.n, plan.c)};
    p.a = draw_matrix(plan.m, plan.k, plan.a);
    p.b = draw_matrix(plan.k, plan.n, plan.b);
    p.alpha = draw_bool() ? 1 : -0.5F;
    p.accumulate = draw_bool();
    if (draw_int(0, 2) == 0)
        p.bias = draw_matrix(1, plan.n, BY_ROWS).data;
    if (!p.accumulate)
        memset(p.c.data, 0xff, span_of(p.c) * sizeof(float));
    return p;
}

void show_matrix(const char *name, KnMatrix m) {
    given("%s is %lld by %lld, with down = %lld and across = %lld", name, (long long)m.rows,
          (long long)m.columns, (long long)m.down, (long long)m.across);
    if (m.rows * m.columns <= 9)
        shown("its values", values_of(m));
}

// The sanitizers would take most of the tests' time here.
__attribute__((no_sanitize("address", "undefined"))) void by_definition(const KnProduct *p) {
    KnMatrix c = p->c, a = p->a, b = p->b;
    for (int64_t n = 0; n < c.rows * c.columns; n++) {
        int64_t i = n / c.columns, j = n % c.columns;
        float sum = p->bias ? p->bias[j] : 0, *element = c.data + i * c.down + j * c.across;
        for (int64_t k = 0; k < a.columns; k++)
            sum += a.data[i * a.down + k * a.across] * b.data[k * b.down + j * b.across];
        *element = p->alpha * sum + (p->accumulate ? *element : 0);
    }
}

Answer answer_to(const KnProduct *p) {
    show_matrix("a", p->a);
    show_matrix("b", p->b);
    show_matrix("c", p->c);
    given("alpha = %g, accumulate = %s", p->alpha, p->accumulate ? "true" : "false");
    if (p->bias)
        show_matrix("the bias", kn_matrix(p->bias, 1, p->c.columns, p->c.columns, 1));
    KnProduct copy = *p;
    copy.c.data = memcpy(nan_block(span_of(p->c)), p->c.data, span_of(p->c) * sizeof(float));
    by_definition(&copy);
    return (Answer){p->c, copy.c.data};
}

void check_answer(Site site, Answer answer) {
    KnMatrix c = answer.c;
    double weighted = 0;
    for (int64_t n = 0; n < c.rows * c.columns; n++) {
        long long i = n / c.columns, j = n % c.columns, at = i * c.down + j * c.across;
        if (c.data[at] != answer.wanted[at]) {
            site.what = kn_scope_format("c at row %lld, column %lld", i, j);
            check_number(site, c.data[at], answer.wanted[at], EXACT);
        }
        weighted += (double)(n % 7 + 1) * c.data[at];
    }
    for (int64_t at = 0, span = span_of(c); at < span; at++)
        if (isnan(answer.wanted[at]) && !isnan(c.data[at]))
            fail_at(site, "it wrote to c.data[%lld], which lies between c's elements",
                    (long long)at);
    emit_number("a weighted sum of c", weighted);
}

bool same_view(KnMatrix a, KnMatrix b) {
    return a.data == b.data && a.rows == b.rows && a.columns == b.columns &&
           (a.down == b.down || a.rows == 1) && (a.across == b.across || a.columns == 1);
}
