# shellcheck shell=sh disable=SC2154 # harness.sh sets $scratch
# For tests that stand their own CUDA in for the exercise vector_add, whose first example has 4
# elements. It runs on the emulator or, with $device empty, on a GPU if there is one.

device=emulator

# with_kernel BODY LAUNCH [OPTION...]: BODY stands on line 3 of the file, and LAUNCH on line 6.
with_kernel() {
    work="$scratch/Ann's work"
    mkdir -p "$work/19_gpu"
    cat >"$work/19_gpu/first_kernels.cu" <<END
#include "first_kernels.h"
static __global__ void k(float *out, const float *a, const float *b, int64_t count) {
    int t = (int)threadIdx.x; $(echo "$1" | tr '\n' ' ')
}
void kn_vector_add_on(float *out, const float *a, const float *b, int64_t count, int blocks, int threads) {
    $2
}
END
    shift 2
    grade MODULE=19 ONLY=vector_add DEVICE="$device" "$@"
}

launch() { echo "KN_LAUNCH(k, kn_dim3($1), kn_dim3($2), out, a, b, count);"; }
one_block() { launch '1, 1, 1' "$1, 1, 1"; }
