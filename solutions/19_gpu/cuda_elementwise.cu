#include "cuda_elementwise.h"

// Where one item lies in each operand.
typedef struct {
    char *at[KN_WALK_OPERANDS];
} Item;

// What is left of i after the inner dimensions is the first index. So contiguous operands, which
// merge into one dimension, cost no division.
static __device__ __forceinline__ Item item_at(const KnWalk *walk, int64_t i) {
    int64_t offsets[KN_WALK_OPERANDS] = {0};
#pragma unroll 1
    for (int d = walk->shape.ndim - 1; d > 0; d--) {
        int64_t outer = i / walk->shape.size[d], index = i - outer * walk->shape.size[d];
        for (int k = 0; k < KN_WALK_OPERANDS; k++)
            offsets[k] += index * walk->steps[k][d];
        i = outer;
    }
    Item item;
    for (int k = 0; k < KN_WALK_OPERANDS; k++)
        item.at[k] = k < walk->count ? walk->data[k] + offsets[k] + i * walk->steps[k][0] : NULL;
    return item;
}

// The last one or two may be NULL.
static KnWalk walk_over(const KnTensor *first, const KnTensor *second, const KnTensor *third) {
    KnOperands operands = {third ? 3 : second ? 2 : 1, {first, second, third}};
    return kn_walk(operands);
}

static __device__ __forceinline__ void move_bytes(char *to, const char *from, int bytes) {
    switch (bytes) {
    case 1: *to = *from; break;
    case 2: *(uint16_t *)to = *(const uint16_t *)from; break;
    case 4: *(uint32_t *)to = *(const uint32_t *)from; break;
    case 8: *(uint64_t *)to = *(const uint64_t *)from; break;
    default: *(uint4 *)to = *(const uint4 *)from;
    }
}

static __global__ void copy_kernel(KnWalk walk, int bytes) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        move_bytes(item.at[0], item.at[1], bytes);
    }
}

// Widens the walk if it can, and returns the bytes in an item.
static int widest_item(KnWalk *walk) {
    int bytes = (int)kn_dtype_size(walk->dtype[0]);
    return kn_widen(walk, 16 / bytes) ? 16 : bytes;
}

void kn_copy_cuda(KnTensor *out, const KnTensor *source) {
    KnWalk walk = walk_over(out, source, NULL);
    int bytes = widest_item(&walk);
    KN_LAUNCH(copy_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, bytes);
}

// Those from ZIP on have two inputs.
typedef enum { CAST, MAP, ACTIVATION, ZIP, ACTIVATION_GRAD, BCE } Family;

typedef struct {
    Family family;
    int op; // a KnMapOp, KnZipOp or KnActivation
    float scalar;
    bool bf16; // every operand is
} Formula;

// As in module 02, each choice has its own loop, so that it is made once for all the lanes.
#define FOR_LANES KN_UNROLLED for (int k = 0; k < lanes; k++)

static __device__ __forceinline__ void map_lanes(KnMapOp op, float *x, float scalar, int lanes) {
    switch (op) {
    case KN_EXP: FOR_LANES x[k] = expf(x[k]); break;
    case KN_LOG: FOR_LANES x[k] = logf(x[k]); break;
    case KN_SQRT: FOR_LANES x[k] = sqrtf(x[k]); break;
    case KN_POW: FOR_LANES x[k] = scalar == 2 ? x[k] * x[k] : powf(x[k], scalar); break;
    case KN_ADD_SCALAR: FOR_LANES x[k] += scalar; break;
    case KN_MUL_SCALAR: FOR_LANES x[k] *= scalar; break;
    }
}

static __device__ __forceinline__ void zip_lanes(KnZipOp op, float *a, const float *b, int lanes) {
    switch (op) {
    case KN_ADD: FOR_LANES a[k] += b[k]; break;
    case KN_SUB: FOR_LANES a[k] -= b[k]; break;
    case KN_MUL: FOR_LANES a[k] *= b[k]; break;
    case KN_DIV: FOR_LANES a[k] /= b[k]; break;
    case KN_MAXIMUM: FOR_LANES a[k] = isnan(a[k]) || a[k] > b[k] ? a[k] : b[k]; break;
    }
}

// Leaves the results in `a`. `lanes` is a constant, 1 or 8, so that the arrays stay in registers.
static __device__ __forceinline__ void evaluate(Formula f, float *a, const float *b, int lanes) {
    KnActivation activation = (KnActivation)f.op;
    switch (f.family) {
    case CAST: break;
    case MAP: map_lanes((KnMapOp)f.op, a, f.scalar, lanes); break;
    case ZIP: zip_lanes((KnZipOp)f.op, a, b, lanes); break;
    case ACTIVATION: FOR_LANES a[k] = kn_activation_formula(activation, a[k], f.bf16); break;
    case ACTIVATION_GRAD:
        FOR_LANES a[k] = kn_activation_grad_formula(activation, a[k], b[k], f.bf16);
        break;
    case BCE: FOR_LANES a[k] = (fmaxf(a[k], 0) - a[k] * b[k]) + log1pf(expf(-fabsf(a[k]))); break;
    }
}

static __device__ __forceinline__ KnFloats operand(const KnWalk *walk, Item item, int k) {
    KnFloats floats = {item.at[k], walk->dtype[k] == KN_BFLOAT16};
    return floats;
}

// An item is eight elements.
static __device__ __forceinline__ void apply_wide(const KnWalk *walk, Formula f) {
    KN_FOR_GRID(i, walk->items) {
        Item item = item_at(walk, i);
        KnFloats at[] = {operand(walk, item, 0), operand(walk, item, 1), operand(walk, item, 2)};
        if (f.bf16)
            at[0].bf16 = at[1].bf16 = at[2].bf16 = true; // they were, but now the compiler knows
        KnEight a = kn_get8(at[1], 0), b = f.family >= ZIP ? kn_get8(at[2], 0) : a;
        evaluate(f, a.at, b.at, 8);
        kn_put8(at[0], 0, a);
    }
}

static __global__ void narrow_kernel(KnWalk walk, Formula f) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        float a = kn_get(operand(&walk, item, 1), 0);
        float b = f.family >= ZIP ? kn_get(operand(&walk, item, 2), 0) : 0;
        evaluate(f, &a, &b, 1);
        kn_put(operand(&walk, item, 0), 0, a);
    }
}

static __global__ void wide_kernel(KnWalk walk, Formula f) {
    apply_wide(&walk, f);
}

// The formulas that a training step spends its time in. With constants in place of the choices,
// the compiler leaves a few instructions for each element.
static __global__ void common_kernel(KnWalk walk, Formula f) {
    const Formula cast = {CAST, 0, 0, false}, add = {ZIP, KN_ADD, 0, true};
    const Formula gelu = {ACTIVATION, KN_GELU_TANH, 0, true};
    const Formula gelu_grad = {ACTIVATION_GRAD, KN_GELU_TANH, 0, true};
    kn_take_turn();
    switch (f.family) {
    case CAST: apply_wide(&walk, cast); break;
    case ZIP: apply_wide(&walk, add); break;
    case ACTIVATION: apply_wide(&walk, gelu); break;
    default: apply_wide(&walk, gelu_grad);
    }
}

static bool is_common(Formula f) {
    if (f.family == ACTIVATION || f.family == ACTIVATION_GRAD)
        return f.bf16 && f.op == KN_GELU_TANH;
    return f.family == CAST || (f.bf16 && f.family == ZIP && f.op == KN_ADD);
}

static void launch_formula(Family family, int op, float scalar, KnWalk walk) {
    Formula f = {family, op, scalar, true};
    for (int k = 0; k < walk.count; k++)
        f.bf16 = f.bf16 && walk.dtype[k] == KN_BFLOAT16;
    if (!kn_widen(&walk, 8))
        KN_LAUNCH(narrow_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, f);
    else if (is_common(f))
        KN_LAUNCH_EARLY(common_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, 0, walk, f);
    else
        KN_LAUNCH(wide_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, f);
}

void kn_map_cuda(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    launch_formula(MAP, op, scalar, walk_over(out, x, NULL));
}

void kn_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    launch_formula(ZIP, op, 0, walk_over(out, a, b));
}

void kn_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x) {
    launch_formula(ACTIVATION, activation, 0, walk_over(out, x, NULL));
}

void kn_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                 const KnTensor *saved) {
    launch_formula(ACTIVATION_GRAD, activation, 0, walk_over(out, grad, saved));
}

void kn_bce_cuda(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    launch_formula(BCE, 0, 0, walk_over(out, logits, targets));
}

static bool is_floats(const KnTensor *t) {
    return t->dtype == KN_FLOAT32 || t->dtype == KN_BFLOAT16;
}

// With a single operand it is a fill.
static __global__ void cast_kernel(KnWalk walk, double value, KnFault *fault) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        double number = walk.count == 1 ? value : kn_get_number(item.at[1], walk.dtype[1]);
        kn_put_number(item.at[0], walk.dtype[0], number, fault);
    }
}

static KnWalk walk_over_numbers(const char *op, KnWalk walk) {
    for (int k = 0; k < walk.count; k++)
        kn_require(walk.dtype[k] != KN_FLOAT16 || walk.items == 0, op,
                   "cannot read or write float16 as a number");
    return walk;
}

void kn_cast_cuda(KnTensor *out, const KnTensor *x) {
    KnWalk walk = walk_over_numbers("cast", walk_over(out, x, NULL));
    if (is_floats(out) && is_floats(x))
        launch_formula(CAST, 0, 0, walk);
    else
        KN_LAUNCH(cast_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, 0.0, kn_cuda_fault());
}

static __global__ void zero_kernel(KnWalk walk, int bytes) {
    const uint4 zeros = {0, 0, 0, 0};
    KN_FOR_GRID(i, walk.items) move_bytes(item_at(&walk, i).at[0], (const char *)&zeros, bytes);
}

// Nearly every fill is with 0, which has the same bits in every dtype.
void kn_fill_cuda(KnTensor *out, double value) {
    KnWalk walk = walk_over(out, NULL, NULL);
    if (value == 0) {
        int bytes = widest_item(&walk);
        KN_LAUNCH(zero_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, bytes);
        return;
    }
    KnElement trial;
    if (!is_floats(out))
        kn_store(&trial, out->dtype, value); // it fails as the CPU's fill does
    KN_LAUNCH(cast_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, value, kn_cuda_fault());
}

static __global__ void compare_kernel(KnWalk walk, KnCompareOp op) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        double a = kn_get_number(item.at[1], walk.dtype[1]);
        double b = kn_get_number(item.at[2], walk.dtype[2]);
        *(bool *)item.at[0] = op == KN_EQ ? a == b : op == KN_LT ? a < b : a > b;
    }
}

void kn_compare_cuda(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    KnWalk walk = walk_over_numbers("compare", walk_over(out, a, b));
    KN_LAUNCH(compare_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, op);
}

static __global__ void where_kernel(KnWalk walk) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        KnFloats chosen = *item.at[1] ? operand(&walk, item, 2) : operand(&walk, item, 3);
        kn_put(operand(&walk, item, 0), 0, kn_get(chosen, 0));
    }
}

void kn_where_cuda(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    KnOperands operands = {4, {out, condition, a, b}};
    KnWalk walk = kn_walk(operands);
    KN_LAUNCH(where_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk);
}

// The dimension that the indices pick from. `step` and `bytes`, an element's size, are in bytes.
typedef struct {
    int64_t size, step;
    int bytes;
} Choices;

// Operand 0 is the index, 1 is the start of the line that it picks from, and 2 is its element of
// the other tensor. Many threads may pick one place, so a scatter has to add atomically.
static __global__ void pick_kernel(KnWalk walk, Choices choices, bool scatter, KnFault *fault) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        int64_t index = *(const int64_t *)item.at[0];
        if (index < 0 || index >= choices.size)
            kn_report_index(fault, scatter ? "scatter_add" : "gather", index, choices.size);
        else if (scatter)
            atomicAdd((float *)(item.at[1] + index * choices.step),
                      kn_get(operand(&walk, item, 2), 0));
        else
            move_bytes(item.at[2], item.at[1] + index * choices.step, choices.bytes);
    }
}

static void pick(const KnTensor *index, const KnTensor *lines, int dim, const KnTensor *other,
                 bool scatter) {
    int bytes = (int)kn_dtype_size(lines->dtype);
    Choices choices = {lines->shape.size[dim], lines->strides[dim] * bytes, bytes};
    KnTensor starts = *lines; // a view on the stack: only its layout is read
    starts.shape = index->shape;
    starts.strides[dim] = 0;
    KnWalk walk = walk_over(index, &starts, other);
    KN_LAUNCH(pick_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, choices, scatter,
              kn_cuda_fault());
}

void kn_gather_cuda(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index) {
    pick(index, x, dim, out, false);
}

void kn_scatter_add_cuda(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source) {
    pick(index, out, dim, source, true);
}

// The walk covers the first half of each row, and a thread finds the partners `half` further on.
static __global__ void rotary_kernel(KnWalk walk, int64_t half, float sign) {
    KN_FOR_GRID(i, walk.items) {
        Item item = item_at(&walk, i);
        KnFloats x = operand(&walk, item, 1), waves = operand(&walk, item, 2);
        float a = kn_get(x, 0), b = kn_get(x, half);
        float sine = sign * kn_get(waves, 0), cosine = kn_get(waves, half);
        kn_put(operand(&walk, item, 0), 0, a * cosine - b * sine);
        kn_put(operand(&walk, item, 0), half, a * sine + b * cosine);
    }
}

void kn_rotary_cuda(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse) {
    int last = x->shape.ndim - 1;
    int64_t half = x->shape.size[last] / 2;
    KnTensor halves[] = {*out, *x, *waves};
    for (int k = 0; k < 3; k++)
        halves[k].shape.size[last] = half;
    KnWalk walk = walk_over(&halves[0], &halves[1], &halves[2]);
    KN_LAUNCH(rotary_kernel, kn_grid_for(walk.items), KN_FLAT_BLOCK, walk, half,
              inverse ? -1.0F : 1.0F);
}
