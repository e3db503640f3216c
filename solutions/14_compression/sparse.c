#include "sparse.h"

// A KnCsr's elements, on plain pointers.
typedef struct {
    float *values;
    int32_t *columns, *starts;
} Entries;

static void list_entries(Entries to, const float *matrix, int64_t rows, int64_t columns) {
    int32_t count = to.starts[0] = 0;
    for (int64_t j = 0; j < rows; j++) {
        for (int32_t k = 0; k < columns; k++) {
            if (matrix[j * columns + k] == 0)
                continue;
            to.values[count] = matrix[j * columns + k];
            to.columns[count++] = k;
        }
        to.starts[j + 1] = count;
    }
}

KnCsr kn_to_csr(const KnTensor *matrix) {
    int64_t n = kn_numel(matrix->shape), count = 0;
    kn_require_dtype("to_csr", "the matrix", matrix->dtype, KN_FLOAT32);
    kn_require(matrix->shape.ndim == 2 && n <= INT32_MAX, "to_csr",
               "got %s, expected a matrix of under 2^31 elements",
               kn_shape_text(matrix->shape).text);
    KnScope scope = kn_scope_open();
    const float *dense = kn_cpu_elements(matrix);
    for (int64_t i = 0; i < n; i++)
        count += dense[i] != 0;
    KnTensor *parts[] = {kn_empty(KN_SHAPE(count), KN_FLOAT32, KN_CPU),
                         kn_empty(KN_SHAPE(count), KN_INT32, KN_CPU),
                         kn_empty(KN_SHAPE(matrix->shape.size[0] + 1), KN_INT32, KN_CPU)};
    list_entries((Entries){kn_data(parts[0]), kn_data(parts[1]), kn_data(parts[2])}, dense,
                 matrix->shape.size[0], matrix->shape.size[1]);
    for (int i = 0; i < 3; i++) // a scope can return only one of them
        parts[i] = kn_retain(kn_raw_to(parts[i], matrix->device));
    kn_scope_close(scope);
    for (int i = 0; i < 3; i++)
        kn_release(kn_scope_keep(parts[i]));
    return (KnCsr){parts[0], parts[1], parts[2]};
}

static bool is_vector(const KnTensor *t, KnDType dtype, int64_t length) {
    return t && t->dtype == dtype && kn_shape_equal(t->shape, KN_SHAPE(length));
}

static bool in_order(const int32_t *starts, const int32_t *columns, int64_t count, KnShape shape) {
    for (int64_t j = 0; j < shape.size[0]; j++) {
        if (starts[j + 1] < starts[j] || starts[j + 1] > count)
            return false;
        for (int32_t e = starts[j], before = -1; e < starts[j + 1]; before = columns[e++])
            if (columns[e] <= before || columns[e] >= shape.size[1])
                return false;
    }
    return starts[shape.size[0]] == count;
}

bool kn_csr_is_valid(KnCsr csr, KnShape shape) {
    int64_t count = csr.values ? kn_numel(csr.values->shape) : 0;
    if (shape.ndim != 2 || !is_vector(csr.values, KN_FLOAT32, count) ||
        !is_vector(csr.columns, KN_INT32, count) ||
        !is_vector(csr.row_starts, KN_INT32, shape.size[0] + 1))
        return false;
    KnScope scope = kn_scope_open();
    const int32_t *starts = kn_cpu_elements(csr.row_starts);
    bool valid = starts[0] == 0 && in_order(starts, kn_cpu_elements(csr.columns), count, shape);
    kn_scope_close(scope);
    return valid;
}

// A strip is the rows of x that are multiplied together, one in each lane.
enum { VECTORS = 4, STRIP = VECTORS * KN_LANES, FEWEST_IN_A_STRIP = 6 };
enum { LINE = 16 }; // the floats in a cache line

typedef struct {
    float *out;
    const float *x, *bias;
    int64_t outputs, inputs;
    Entries w;
} Product;

typedef float Four __attribute__((vector_size(16)));

// Loads are what this loop waits for, so each fetches two columns. Both kinds of processor keep the
// first of them in the low half.
KN_INLINE Four gather(const float *x, const int32_t *columns) {
    uint64_t a, b;
    memcpy(&a, columns, sizeof a);
    memcpy(&b, columns + 2, sizeof b);
    return (Four){x[(uint32_t)a], x[a >> 32], x[(uint32_t)b], x[b >> 32]};
}

// Output j for one row of x: four entries at a time, and then the three or fewer that are left.
KN_INLINE float sparse_dot(Entries w, int64_t j, const float *x) {
    Four sum = {0}, values;
    int64_t e = w.starts[j], end = w.starts[j + 1];
    for (; e + 4 <= end; e += 4) {
        memcpy(&values, w.values + e, sizeof values);
        sum += values * gather(x, w.columns + e);
    }
    float rest = 0;
    for (int i = 0; i < 3 && e < end; i++, e++)
        rest += w.values[e] * x[w.columns[e]];
    return sum[0] + sum[1] + sum[2] + sum[3] + rest;
}

// Kept out of its caller, where this loop would run short of registers.
__attribute__((noinline)) static void multiply_row(const Product *p, int64_t r) {
    KnRange mine = kn_my_share(p->outputs, LINE);
    for (int64_t j = mine.begin; j < mine.end; j++)
        p->out[r * p->outputs + j] =
            sparse_dot(p->w, j, p->x + r * p->inputs) + (p->bias ? p->bias[j] : 0);
}

// `strip` is (inputs, STRIP), so what an entry multiplies lies side by side.
static void transpose_strip(float *strip, const Product *p, int64_t top, int64_t rows) {
    KnRange mine = kn_my_share(p->inputs, 1);
    for (int64_t k = mine.begin; k < mine.end; k++) {
        for (int64_t r = 0; r < rows; r++)
            strip[k * STRIP + r] = p->x[(top + r) * p->inputs + k];
        memset(strip + k * STRIP + rows, 0, (STRIP - rows) * sizeof *strip);
    }
}

// Output j for every row of the strip. Each entry is read once and used STRIP times.
static void multiply_column(float *column, const Product *p, const float *strip, int64_t j) {
    KnVec sums[VECTORS] = {0};
    for (int64_t e = p->w.starts[j]; e < p->w.starts[j + 1]; e++) {
        const float *inputs = strip + (int64_t)p->w.columns[e] * STRIP;
        KN_UNROLL
        for (int64_t v = 0; v < VECTORS; v++)
            sums[v] += p->w.values[e] * kn_vec_load(inputs + v * KN_LANES);
    }
    KN_UNROLL
    for (int64_t v = 0; v < VECTORS; v++)
        kn_vec_store(column + v * KN_LANES, sums[v] + (p->bias ? p->bias[j] : 0));
}

// Outputs are stored a cache line at a time, since the rows of `out` lie far apart.
static void multiply_strip(const Product *p, const float *strip, int64_t top, int64_t rows) {
    KnRange mine = kn_my_share(p->outputs, LINE);
    for (int64_t j = mine.begin; j < mine.end; j += LINE) {
        float columns[LINE][STRIP];
        int64_t count = kn_min(LINE, mine.end - j);
        for (int64_t i = 0; i < count; i++)
            multiply_column(columns[i], p, strip, j + i);
        for (int64_t r = 0; r < rows; r++)
            for (int64_t i = 0; i < count; i++)
                p->out[(top + r) * p->outputs + j + i] = columns[i][r];
    }
}

// Every thread of the team runs this, and all of them use the one strip.
static void multiply(const Product *p, int64_t rows, float *strip) {
    int64_t top = 0;
    for (; rows - top >= FEWEST_IN_A_STRIP; top += STRIP) {
        transpose_strip(strip, p, top, kn_min(STRIP, rows - top));
#pragma omp barrier
        multiply_strip(p, strip, top, kn_min(STRIP, rows - top));
#pragma omp barrier
    }
    for (; top < rows; top++)
        multiply_row(p, top);
}

void kn_sparse_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *values,
                          const KnTensor *columns, const KnTensor *row_starts,
                          const KnTensor *bias) {
    Product p = {.out = kn_data(out),
                 .x = kn_data(x),
                 .bias = kn_data_or_null(bias),
                 .outputs = row_starts->shape.size[0] - 1,
                 .inputs = x->shape.size[1],
                 .w = {kn_data(values), kn_data(columns), kn_data(row_starts)}};
    int64_t rows = x->shape.size[0];
    float *strip = kn_alloc(rows < FEWEST_IN_A_STRIP ? 0 : p.inputs * STRIP * sizeof *strip);
#pragma omp parallel num_threads(kn_threads_for(values->shape.size[0] * (4 + rows)))
    multiply(&p, rows, strip);
    kn_free(strip);
}

static KnTensor *sparse_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    const KnFrozenLinear *layer = (KnFrozenLinear *)self;
    KnTensor *rows = kn_frozen_input(layer, x), *out = kn_frozen_output(layer, x);
    kn_launch_sparse_matmul(out, rows, kn_get_buffer(self, "values"),
                            kn_get_buffer(self, "columns"), kn_get_buffer(self, "row_starts"),
                            kn_dict_get(self->buffers, "bias"));
    return out;
}

KnModule *kn_sparse_linear_new(KnCsr csr, KnShape shape, const KnTensor *bias) {
    KnScope scope = kn_scope_open();
    KnModule *layer =
        kn_frozen_linear_new(sizeof(KnFrozenLinear), "SparseLinear", sparse_forward, shape, bias);
    kn_require(kn_csr_is_valid(csr, shape), "sparse_linear_new",
               "the three tensors do not describe a matrix of %s", kn_shape_text(shape).text);
    kn_register_buffer(layer, "values", kn_raw_clone(csr.values));
    kn_register_buffer(layer, "columns", kn_raw_clone(csr.columns));
    kn_register_buffer(layer, "row_starts", kn_raw_clone(csr.row_starts));
    return kn_scope_return(scope, layer);
}

static KnModule *pruned(KnModule *layer, const char *path, void *amount) {
    (void)path;
    if (!kn_is_linear(layer))
        return NULL;
    const KnTensor *weight = kn_get_parameter(layer, "weight");
    // Multiplying by the mask would not do, since 0 × infinity is NaN.
    KnTensor *stays = kn_cast(kn_magnitude_mask(weight, *(double *)amount), KN_BOOL);
    KnTensor *kept = kn_raw_where(stays, weight, kn_full(KN_SCALAR, 0, KN_FLOAT32, weight->device));
    return kn_sparse_linear_new(kn_to_csr(kept), weight->shape,
                                kn_dict_get(layer->parameters, "bias"));
}

int kn_prune_model(KnModule *model, double amount) {
    return kn_replace_layers(model, pruned, &amount);
}
