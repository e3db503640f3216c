#include "low_rank.h"

#define DEPENDENT 1e-5F  // of its length is left of a row that the earlier ones account for
#define ORTHOGONAL 2e-6  // a cosine that rounding alone could give
#define NEGLIGIBLE 5e-7F // of ‖a‖: a row this short is only rounding errors

// Jacobi takes about ten sweeps. The limit only bounds the time if rounding keeps a pair turning.
enum { MOST_SWEEPS = 60 };

// A layer's subspace has this many vectors and a quarter more than its rank, for this many rounds.
enum { SPARE_VECTORS = 12, ROUNDS = 4 };

// Four sums, so that no addition waits for the one before.
static float dot(const float *x, const float *y, int64_t n) {
    enum { SUMS = 4, CHUNK = SUMS * KN_LANES };
    KnVec sums[SUMS] = {0};
    int64_t i = 0;
    for (; i + CHUNK <= n; i += CHUNK)
        for (int64_t s = 0; s < SUMS; s++)
            sums[s] += kn_vec_load(x + i + s * KN_LANES) * kn_vec_load(y + i + s * KN_LANES);
    for (; i < n; i += KN_LANES)
        sums[0] += kn_vec_load_part(x + i, n - i) * kn_vec_load_part(y + i, n - i);
    return kn_vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Takes from `row` its parts along the orthonormal rows from `earlier` up to it. Returns the length
// of what is left.
static float project_out(float *row, const float *earlier, int64_t n) {
    for (; earlier < row; earlier += n) {
        float along = dot(row, earlier, n);
        for (int64_t k = 0; k < n; k++)
            row[k] -= along * earlier[k];
    }
    return sqrtf(dot(row, row, n));
}

void kn_orthonormalize_cpu(KnTensor *rows) {
    int64_t n = rows->shape.size[1];
    float *first = kn_data(rows);
    for (int64_t i = 0; i < rows->shape.size[0]; i++) {
        float *row = first + i * n;
        float length = sqrtf(dot(row, row, n)), left = project_out(row, first, n);
        if (left < length / 2) // the rounding errors of what went are large beside what stays
            left = project_out(row, first, n);
        float scale = left > DEPENDENT * length ? 1 / left : 0;
        for (int64_t k = 0; k < n; k++)
            row[k] *= scale;
    }
}

typedef struct {
    float *data;
    int64_t m, n, width;
    float *squares; // (m): each row's squared length, in its first n columns
    float floor;    // the squares below this are negligible
} Rows;

static void rotate(float *restrict x, float *restrict y, int64_t count, float c, float s) {
    for (int64_t k = 0; k < count; k++) {
        float old = x[k];
        x[k] = c * old - s * y[k];
        y[k] = s * old + c * y[k];
    }
}

// Makes rows i and j orthogonal by the smaller of the angles that do. False if they were already.
static bool turn_pair(const Rows *a, int64_t i, int64_t j) {
    float *x = a->data + i * a->width, *y = a->data + j * a->width;
    double xx = a->squares[i], yy = a->squares[j], xy = dot(x, y, a->n);
    if (xx <= a->floor || yy <= a->floor || xy * xy <= ORTHOGONAL * ORTHOGONAL * xx * yy)
        return false;
    double z = (yy - xx) / (2 * xy), t = copysign(1, z) / (fabs(z) + sqrt(1 + z * z));
    double c = 1 / sqrt(1 + t * t);
    rotate(x, y, a->width, (float)c, (float)(c * t));
    a->squares[i] = (float)(xx - t * xy);
    a->squares[j] = (float)(yy + t * xy);
    return true;
}

// Every pair once. The squares are measured afresh first, since updating them loses digits.
static bool sweep(Rows *a) {
    for (int64_t i = 0; i < a->m; i++)
        a->squares[i] = dot(a->data + i * a->width, a->data + i * a->width, a->n);
    a->floor = NEGLIGIBLE * NEGLIGIBLE * kn_sum_floats(a->squares, a->m);
    bool turned = false;
    for (int64_t i = 0; i < a->m; i++)
        for (int64_t j = i + 1; j < a->m; j++)
            turned |= turn_pair(a, i, j);
    return turned;
}

void kn_jacobi_cpu(KnTensor *rows, int64_t n) {
    Rows a = {
        .data = kn_data(rows), .m = rows->shape.size[0], .n = n, .width = rows->shape.size[1]};
    a.squares = kn_alloc(a.m * sizeof *a.squares);
    for (int sweeps = 0; sweeps < MOST_SWEEPS && sweep(&a); sweeps++)
        continue;
    kn_free(a.squares);
}

// A NaN or an infinity anywhere shows in the sum. Returns the lesser of a's two sizes.
static int64_t check_matrix(const char *op, const KnTensor *a) {
    kn_require_dtype(op, "the matrix", a->dtype, KN_FLOAT32);
    kn_require(a->shape.ndim == 2 && kn_numel(a->shape) > 0, op,
               "got %s, expected a matrix with elements", kn_shape_text(a->shape).text);
    KnScope scope = kn_scope_open();
    double sum = kn_item(kn_raw_reduce(KN_SUM, a, KN_ALL_DIMS, false));
    kn_scope_close(scope);
    kn_require(isfinite(sum), op, "the matrix holds a NaN or an infinity");
    return kn_min(a->shape.size[0], a->shape.size[1]);
}

static KnSvd empty_svd(const KnTensor *a, int64_t k) {
    return (KnSvd){kn_empty(KN_SHAPE(a->shape.size[0], k), KN_FLOAT32, a->device),
                   kn_empty(KN_SHAPE(k), KN_FLOAT32, a->device),
                   kn_empty(KN_SHAPE(k, a->shape.size[1]), KN_FLOAT32, a->device)};
}

static KnTensor *flipped(const KnTensor *matrix) {
    return kn_raw_transpose(matrix, 0, 1);
}

static KnTensor *identity(int64_t m, KnDevice device) {
    KnTensor *eye = kn_full(KN_SHAPE(m, m), 0, KN_FLOAT32, device);
    kn_launch_fill(kn_raw_slice(kn_raw_reshape(eye, KN_SHAPE(m * m)), 0, 0, m * m, m + 1), 1);
    return eye;
}

// The positions of a vector's elements, the largest first. An insertion sort is nothing beside a
// sweep, which also meets every pair.
static KnTensor *descending(const KnTensor *vector) {
    const float *values = kn_cpu_elements(vector);
    KnTensor *order = kn_empty(vector->shape, KN_INT64, KN_CPU);
    int64_t *at = kn_data(order);
    for (int64_t i = 0; i < vector->shape.size[0]; i++) {
        int64_t place = i;
        for (; place > 0 && values[at[place - 1]] < values[i]; place--)
            at[place] = at[place - 1];
        at[place] = i;
    }
    return kn_raw_to(order, vector->device);
}

// For m <= n. Jacobi turns [a | I] into [diag(s) vh | uᵀ], with the rows in some order.
static void decompose_wide(KnSvd out, const KnTensor *a) {
    int64_t m = a->shape.size[0], n = a->shape.size[1];
    KnTensor *both = kn_raw_cat(KN_TENSORS((KnTensor *)a, identity(m, a->device)), 1);
    kn_launch_jacobi(both, n);
    KnTensor *rows = kn_raw_slice(both, 1, 0, n, 1);
    KnTensor *squares = kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, rows, rows), KN_DIMS(1), false);
    KnTensor *order = descending(squares), *sorted = kn_raw_index_select(both, 0, order);
    kn_launch_map(KN_SQRT, out.s, kn_raw_index_select(squares, 0, order), 0);
    KnTensor *never_zero = kn_raw_map(KN_ADD_SCALAR, kn_raw_unsqueeze(out.s, 1), 1e-30F);
    kn_launch_zip(KN_DIV, out.vh, kn_raw_slice(sorted, 1, 0, n, 1), never_zero);
    kn_copy(flipped(out.u), kn_raw_slice(sorted, 1, n, n + m, 1));
}

KnSvd kn_svd(const KnTensor *a) {
    KnSvd out = empty_svd(a, check_matrix("svd", a));
    KnScope scope = kn_scope_open();
    if (a->shape.size[0] <= a->shape.size[1])
        decompose_wide(out, a);
    else
        decompose_wide((KnSvd){flipped(out.vh), out.s, flipped(out.u)}, flipped(a));
    kn_scope_close(scope);
    return out;
}

// to = from × matrix, with its rows made orthonormal.
static void advance(KnTensor *to, const KnTensor *from, const KnTensor *matrix) {
    kn_launch_matmul(to, from, matrix, false);
    kn_launch_orthonormalize(to);
}

// The vectors are kept as rows: `left` is Qᵀ, and `right` is its partner on a's other side.
KnSvd kn_svd_lowrank(const KnTensor *a, int64_t q, int niter) {
    int64_t most = check_matrix("svd_lowrank", a);
    kn_require(q >= 1 && q <= most && niter >= 0, "svd_lowrank",
               "q is %lld and niter %d, expected 1 to %lld and 0 or more", (long long)q, niter,
               (long long)most);
    KnSvd out = empty_svd(a, q);
    KnScope scope = kn_scope_open();
    KnTensor *right = kn_raw_to(kn_randn(out.vh->shape), a->device);
    KnTensor *left = kn_empty(KN_SHAPE(q, a->shape.size[0]), KN_FLOAT32, a->device);
    advance(left, right, flipped(a));
    for (int round = 0; round < niter; round++) {
        advance(right, left, a);
        advance(left, right, flipped(a));
    }
    KnSvd small = {kn_empty(KN_SHAPE(q, q), KN_FLOAT32, a->device), out.s, out.vh};
    decompose_wide(small, kn_raw_matmul(left, a));
    kn_launch_matmul(out.u, flipped(left), small.u, false);
    kn_scope_close(scope);
    return out;
}

// A Linear whose weight is factor × roots. It starts as the smallest there is, to save the draws.
static KnModule *thin_layer(const KnTensor *factor, const KnTensor *roots) {
    KnModule *layer = kn_linear_new(1, 1, false);
    kn_register_parameter(layer, "weight", kn_raw_zip(KN_MUL, factor, roots));
    return layer;
}

KnModule *kn_low_rank_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t rank) {
    const char *op = "low_rank_linear_new";
    int64_t most = check_matrix(op, weight);
    kn_require(rank >= 1 && rank <= most, op, "the rank is %lld, expected 1 to %lld",
               (long long)rank, (long long)most);
    KnScope scope = kn_scope_open();
    KnSvd svd = kn_svd_lowrank(weight, kn_min(most, rank + rank / 4 + SPARE_VECTORS), ROUNDS);
    KnTensor *roots = kn_raw_map(KN_SQRT, kn_raw_slice(svd.s, 0, 0, rank, 1), 0);
    KnModule *first = thin_layer(kn_raw_slice(svd.vh, 0, 0, rank, 1), kn_raw_unsqueeze(roots, 1));
    KnModule *second = thin_layer(kn_raw_slice(svd.u, 1, 0, rank, 1), roots);
    if (bias) {
        kn_require_shape(op, "the bias", bias->shape, KN_SHAPE(weight->shape.size[0]));
        kn_register_parameter(second, "bias", kn_raw_clone(bias));
    }
    return kn_scope_return(scope, kn_sequential_new(KN_MODULES(first, second)));
}

static KnModule *factored(KnModule *layer, const char *path, void *context) {
    (void)path;
    if (!kn_is_linear(layer))
        return NULL;
    const KnTensor *weight = kn_get_parameter(layer, "weight");
    int64_t rank = *(int64_t *)context, out = weight->shape.size[0], in = weight->shape.size[1];
    if (rank >= in || rank * (out + in) >= out * in) // the first test keeps the product in range
        return NULL;
    return kn_low_rank_linear_new(weight, kn_dict_get(layer->parameters, "bias"), rank);
}

int kn_factor_model(KnModule *model, int64_t rank) {
    kn_require(rank >= 1, "factor_model", "the rank is %lld, expected 1 or more", (long long)rank);
    return kn_replace_layers(model, factored, &rank);
}
