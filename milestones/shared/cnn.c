#include "cnn.h"

KnModule *cnn_new(void) {
    KnConvOptions same_size = {.padding = {1, 1}};
    KnModule *first = kn_conv2d_new(1, 16, KN_SQUARE(3), same_size, true);
    KnModule *second = kn_conv2d_new(16, 32, KN_SQUARE(3), same_size, true);
    KnModule *head = kn_linear_new((int64_t)32 * 7 * 7, 10, true);
    KnModule *relu = kn_activation_new(kn_relu);
    KnModule *pool = kn_max_pool2d_new(KN_SQUARE(2), (KnPoolOptions){0});
    return kn_sequential_new(
        KN_MODULES(first, relu, pool, second, relu, pool, kn_flatten_new(), head));
}
