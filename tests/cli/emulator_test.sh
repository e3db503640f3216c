#!/bin/sh
# The CUDA emulator runs what a GPU would, and reports each mistake with its place and its hint.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh
# shellcheck source=tests/cli/kernel.sh
. tests/cli/kernel.sh

needs_sanitizers() { has_sanitizers || skip 'no sanitizers'; }

# expect_report LINE HINT TEXT...
expect_report() {
    expect_verdict vector_add crashed
    ! has_sanitizers || expect_output "19_gpu/first_kernels.cu:$1, in "
    expect_output "$(sed -n "/^## any-$2\$/{n;p;}" grader/hints.md | cut -c 1-40)"
    shift 2
    for text; do expect_output "$text"; done
}

test_barriers_shuffles_votes_and_atomics_work() {
    with_kernel '__shared__ int total, turned[96]; __shared__ float4 quad;
        int n = t + 48 * (int)threadIdx.y, lane = n % 32, bad = 0;
        if (n == 0) { total = 0; quad = make_float4(1, 2, 3, 4); }
        turned[95 - n] = n; __syncthreads();
        bad |= turned[n] != 95 - n || quad.w != 4;
        atomicAdd(&total, n); __syncthreads();
        bad |= total != 95 * 48 || __syncthreads_count(n < 7) != 7;
        bad |= __shfl_xor_sync(~0U, n, 5) != (n ^ 5) || __shfl_sync(~0U, n, 3, 8) != n / 8 * 8 + 3;
        bad |= __shfl_down_sync(~0U, 0.5 * n, 4) != 0.5 * (lane < 28 ? n + 4 : n);
        bad |= __shfl_up_sync(~0U, (int64_t)n << 40, 1, 16) >> 40 != (n % 16 ? n - 1 : n);
        bad |= __ballot_sync(~0U, lane % 2) != 0xaaaaaaaa || __all_sync(~0U, lane);
        if (lane < 16) bad |= __shfl_xor_sync(0xffff, lane, 1) != (lane ^ 1);
        turned[n] = lane; __syncwarp(); bad |= turned[n ^ 1] != (lane ^ 1);
        bad = __syncthreads_or(bad);
        for (int64_t i = n + 96 * blockIdx.z; i < count; i += 192) out[i] = bad ? -1 : a[i] + b[i];' \
        "$(launch '1, 1, 2' '48, 2, 1')"
    expect_success
    expect_output 'The kernels ran on the emulator.'
    grep -q 'the kernels ran on the emulator' "$results" || fail 'the JSON does not say where'
}

test_reading_past_a_block() {
    needs_sanitizers
    with_kernel 'out[t % 4] = a[t];' "$(one_block 8)"
    expect_report 3 out-of-bounds 'in the kernel k, block (0, 0, 0), thread (4, 0, 0)' \
        'read 4 bytes at byte 16 of a device block, which has 16'
}

test_writing_before_a_block() {
    needs_sanitizers
    with_kernel 'out[t - 100 * (int)blockIdx.y] = 0;' "$(launch '1, 2, 1' '1, 1, 1')"
    expect_report 3 out-of-bounds 'block (0, 1, 0)' 'wrote 4 bytes at byte -400'
}

test_indexing_past_shared_memory() {
    needs_sanitizers
    with_kernel '__shared__ float tile[4]; tile[t] = 0;' "$(one_block 5)"
    expect_report 3 array-out-of-bounds 'thread (4, 0, 0)'
}

test_a_pointer_past_shared_memory() {
    needs_sanitizers
    with_kernel '__shared__ float tile[4]; float *p = tile; p[t] = 0;' "$(one_block 5)"
    expect_report 3 array-out-of-bounds 'thread (4, 0, 0)' 'at byte 16 of tile'
}

test_a_misaligned_vector() {
    needs_sanitizers
    with_kernel 'float2 v = *(const float2 *)(a + t); out[t] = v.x;' "$(one_block 2)"
    expect_report 3 misaligned 'thread (1, 0, 0)'
}

test_returning_before_a_barrier() {
    with_kernel 'if (t >= count) return; __syncthreads();' "$(one_block 8)"
    expect_report 3 divergent-barrier 'on line 3, but thread (4, 0, 0) has returned'
}

test_a_shuffle_that_some_lanes_skip() {
    with_kernel 'if (t < 4) out[t] = __shfl_xor_sync(~0U, 1.0F, 1); __syncthreads();' "$(one_block 32)"
    expect_report 3 divergent-shuffle 'lane 4 waits at a __syncthreads'
}

test_a_shuffle_from_a_lane_that_has_returned() {
    with_kernel 'if (t >= 4) return; out[t] = __shfl_down_sync(~0U, 1.0F, 1);' "$(one_block 32)"
    expect_report 3 divergent-shuffle 'thread (3, 0, 0)' 'reads lane 4, which has returned'
}

# Here the threads take turns, so the sum would come out right.
test_an_addition_that_should_be_atomic() {
    needs_sanitizers
    with_kernel 'if (t == 0) out[0] = 0; __syncthreads(); out[0] += b[t];' "$(one_block 4)"
    expect_report 3 lost-update 'thread (1, 0, 0)'
}

# Run forwards, this gives the right sum.
test_a_missing_barrier_after_a_write() {
    needs_sanitizers
    with_kernel '__shared__ float s[4]; s[t] = a[t]; out[t] = a[t] + b[t] + 0 * s[t / 2];' "$(one_block 4)"
    expect_report 3 race 'thread (1, 0, 0)' 'the shared s, which thread (0, 0, 0) wrote'
}

test_a_missing_barrier_in_a_reduction() {
    needs_sanitizers
    with_kernel '__shared__ float s[4]; s[t] = a[t]; __syncthreads();
        for (int half = 2; half > 0; half /= 2) if (t < half) s[t] += s[t + half];' "$(one_block 4)"
    expect_report 3 race 'of the shared s' 'with no barrier in between'
}

test_shared_memory_that_this_block_has_not_written() {
    needs_sanitizers
    with_kernel '__shared__ float s[4]; if (blockIdx.x == 0) s[t] = 0; __syncthreads(); out[t] = s[t];' \
        "$(launch '2, 1, 1' '4, 1, 1')"
    expect_report 3 unwritten-shared 'block (1, 0, 0)'
}

test_a_result_that_depends_on_the_order_of_blocks() {
    with_kernel 'if (blockIdx.x == 0) for (int64_t i = 0; i < count && out != a && out != b; i++) out[i] = 0;
        else for (int64_t i = 0; i < count; i++) out[i] = a[i] + b[i];' "$(launch '2, 1, 1' '1, 1, 1')"
    expect_verdict vector_add wrong
    expect_output 'The result changed when the threads ran in another order'
}

test_launches_that_a_gpu_refuses() {
    with_kernel '' "$(launch '1, 1, 1' '33, 32, 1')"
    expect_report 6 bad-launch 'blocks of (33, 32, 1)' 'at most 1024 threads'
    with_kernel '' "$(launch '1, 65536, 1' '1, 1, 1')"
    expect_report 6 bad-launch 'at most 65535'
    with_kernel '' "$(launch 'count / 256, 1, 1' '256, 1, 1')"
    expect_report 6 bad-launch 'no size may be 0'
}

test_too_much_shared_memory() {
    needs_sanitizers
    with_kernel '__shared__ float s[12289]; s[t] = 0;' "$(one_block 1)"
    expect_report 3 bad-launch '49156 bytes of shared memory'
}

test_the_host_touching_device_memory() {
    needs_sanitizers
    with_kernel '' 'out[0] = 1;'
    expect_report 6 device-memory-on-host 'host code wrote device memory'
}

test_a_kernel_given_host_memory() {
    needs_sanitizers
    with_kernel 'out[t] = a[t];' "float local[4] = {0}; a = local; $(one_block 4)"
    expect_report 3 host-memory-in-kernel "read the host's memory"
}

test_an_exercise_without_its_gpu_is_not_run() {
    work=solutions
    grade MODULE=19 ONLY=mma_gemm DEVICE=emulator
    expect_failure
    expect_output 'not run: it needs a GPU of compute capability 8.0 or later'
    expect_output '0 of  0 exercises'
    grep -q '"tests": \[\]' "$results" || fail 'the JSON has it among its tests'
    grep -q 'mma_gemm: not run' "$results" || fail 'the JSON does not say that it was not run'
}

run_tests
