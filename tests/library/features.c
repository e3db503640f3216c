// A user's program, for tests/cli/install_test.sh: the parts of the library that reach outside it.
// It is also C++.
#include <kindling.h>
#include <stdio.h>

static KnTensor *square_plus(KnTensors inputs, void *context) {
    (void)context;
    return kn_add_scalar(kn_mul(inputs.at[0], inputs.at[0]), 1);
}

int main(void) {
    KnTensor *x = kn_full(KN_SHAPE(4), -3, KN_FLOAT32, KN_CPU);
    KnTensors inputs = {1, &x};
    KnTensor *y = kn_call(kn_compile(square_plus, NULL), inputs);
    printf("compiled: %g, builds: %d\n", kn_item(kn_select(y, 0, 3)), (int)kn_jit_builds());
    printf("version %s\n", KN_VERSION);
    kn_log(x); // a NaN, for KN_NAN=1 to find
    return 0;
}
