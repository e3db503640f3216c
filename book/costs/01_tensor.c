#include "costs.h"
#include "tensor.h"

int main(void) {
    KnTensor *t = kn_rand(KN_SHAPE(2000, 2000));
    MEASURE("transpose", kn_raw_transpose(t, 0, 1));
    MEASURE("every other row", kn_raw_slice(t, 0, 0, KN_END, 2));
    MEASURE("flatten", kn_raw_reshape(t, KN_SHAPE(-1)));
    MEASURE("clone", kn_raw_clone(t));
    MEASURE("flatten the transpose", kn_raw_reshape(kn_raw_transpose(t, 0, 1), KN_SHAPE(-1)));
}
