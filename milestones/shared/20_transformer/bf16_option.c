#include "bf16_option.h"

#include <stdio.h>

#include "milestone.h"

// The table may hold a plain kernel, which knows nothing of the setting. 256.5 rounds to 256.
static bool products_are_rounded(void) {
    KnScope scope = kn_scope_open();
    KnTensor *x = kn_full(KN_SHAPE(KN_BF16_LEAST, KN_BF16_LEAST), 256.5, KN_FLOAT32, KN_CPU);
    bool before = kn_allow_bf16(true);
    const float *product = kn_data(kn_raw_matmul(x, x));
    kn_allow_bf16(before);
    bool rounded = *product == 256 * 256 * KN_BF16_LEAST;
    kn_scope_close(scope);
    return rounded;
}

bool bf16_option(KnDevice device) {
    const char *name = kn_option("PRECISION", "float32");
    if (strcmp(name, "float32") == 0)
        return false;
    kn_require(strcmp(name, "bf16") == 0, "PRECISION", "got \"%s\", expected float32 or bf16",
               name);
    kn_require(device == KN_CPU, "PRECISION", "bf16 is for module 12's products, on the CPU");
    kn_require(kn_option_stretch(), "PRECISION",
               "bf16 is made of stretch exercises: add STRETCH=1 once you have written them");
    kn_require(products_are_rounded(), "PRECISION",
               "bf16 needs module 12's kernels in the table: yours, or all with SRC=solutions");
    printf("Products of %d or more each way have their factors rounded to bfloat16.%s\n",
           KN_BF16_LEAST,
           KN_NATIVE_PAIRS ? "" : " This build has no instruction for that, so it is slower.");
    return true;
}
