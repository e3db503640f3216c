#include "pooling_nd.h"

#include <limits.h>

typedef KnTensor *Pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options);

static void check_pool(const char *op, KnShape x, KnShape kernel, KnPoolNdOptions options) {
    kn_require(kernel.ndim >= 1 && kernel.ndim <= KN_MAX_AXES && x.ndim == 2 + kernel.ndim, op,
               "x is %s and the kernel is %s, expected (N, C, ...) and a size for each of its 1 to "
               "%d axes",
               kn_shape_text(x).text, kn_shape_text(kernel).text, KN_MAX_AXES);
    for (int a = 0; a < kernel.ndim; a++)
        kn_require(kernel.size[a] >= 1 && kernel.size[a] <= INT_MAX, op,
                   "the kernel is %s, expected sizes from 1 to %d", kn_shape_text(kernel).text,
                   INT_MAX);
    for (int a = kernel.ndim; a < KN_MAX_AXES; a++)
        kn_require(!options.stride[a] && !options.padding[a], op,
                   "an option has %d entries, but x is %s", a + 1, kn_shape_text(x).text);
}

// The product of the sizes from dimension `first` up to `end`.
static int64_t product(KnShape shape, int first, int end) {
    int64_t count = 1;
    for (int d = first; d < end; d++)
        count *= shape.size[d];
    return count;
}

// Pools axes a and a + 1, which must be the last two, with all before them as channels.
static KnTensor *pool_planes(Pool2d *pool, KnTensor *x, int a, KnShape kernel,
                             KnPoolNdOptions options) {
    KnShape shape = x->shape;
    int64_t *size = shape.size + 2 + a;
    x = kn_reshape(x, KN_SHAPE(shape.size[0], product(shape, 1, 2 + a), size[0], size[1]));
    x = pool(x, (KnPair){(int)kernel.size[a], (int)kernel.size[a + 1]},
             (KnPoolOptions){.stride = {options.stride[a], options.stride[a + 1]},
                             .padding = {options.padding[a], options.padding[a + 1]}});
    size[0] = x->shape.size[2];
    size[1] = x->shape.size[3];
    return kn_reshape(x, shape);
}

// Pools axis a alone, as the height of planes whose width is all that comes after it.
static KnTensor *pool_axis(Pool2d *pool, KnTensor *x, int a, KnShape kernel,
                           KnPoolNdOptions options) {
    KnShape shape = x->shape;
    x = kn_reshape(x, KN_SHAPE(shape.size[0], product(shape, 1, 2 + a), shape.size[2 + a],
                               product(shape, 3 + a, shape.ndim)));
    x = pool(
        x, (KnPair){(int)kernel.size[a], 1},
        (KnPoolOptions){.stride.height = options.stride[a], .padding.height = options.padding[a]});
    shape.size[2 + a] = x->shape.size[2];
    return kn_reshape(x, shape);
}

// A sequence is a plane of one row: the kernels are quicker along a row than down a column.
static KnTensor *pool_rows(Pool2d *pool, KnTensor *x, KnShape kernel, KnPoolNdOptions options) {
    KnPoolOptions row = {.stride.width = options.stride[0], .padding.width = options.padding[0]};
    x = pool(kn_unsqueeze(x, 2), (KnPair){1, (int)kernel.size[0]}, row);
    return kn_reshape(x, KN_SHAPE(x->shape.size[0], x->shape.size[1], x->shape.size[3]));
}

// The first axis goes last, so that it has the last word on a tie, as it has in a tap's number.
static KnTensor *pool_all(const char *op, Pool2d *pool, KnTensor *x, KnShape kernel,
                          KnPoolNdOptions options) {
    check_pool(op, x->shape, kernel, options);
    KnScope scope = kn_scope_open();
    x = kernel.ndim == 1 ? pool_rows(pool, x, kernel, options)
                         : pool_planes(pool, x, kernel.ndim - 2, kernel, options);
    for (int a = kernel.ndim - 3; a >= 0; a--)
        if (kernel.size[a] != 1 || options.stride[a] != 0 || options.padding[a] != 0)
            x = pool_axis(pool, x, a, kernel, options);
    return kn_scope_return(scope, x);
}

KnTensor *kn_max_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options) {
    return pool_all("max_poolnd", kn_max_pool2d, x, kernel, options);
}

KnTensor *kn_avg_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options) {
    return pool_all("avg_poolnd", kn_avg_pool2d, x, kernel, options);
}

typedef KnTensor *PoolNd(KnTensor *x, KnShape kernel, KnPoolNdOptions options);

typedef struct {
    KnPoolNdLayer base;
    PoolNd *op;
} Layer;

static KnTensor *pool_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    const Layer *layer = (const Layer *)self;
    return layer->op(x, layer->base.kernel, layer->base.options);
}

static KnModule *pool_new(const char *type, PoolNd *op, KnShape kernel, KnPoolNdOptions options) {
    Layer *layer = kn_module_new(sizeof *layer, type, pool_forward, NULL);
    layer->op = op;
    layer->base.kernel = kernel;
    layer->base.options = options;
    layer->base.module.picks_largest = op == kn_max_poolnd;
    return &layer->base.module;
}

KnModule *kn_max_poolnd_new(KnShape kernel, KnPoolNdOptions options) {
    return pool_new("MaxPoolNd", kn_max_poolnd, kernel, options);
}

KnModule *kn_avg_poolnd_new(KnShape kernel, KnPoolNdOptions options) {
    return pool_new("AvgPoolNd", kn_avg_poolnd, kernel, options);
}
