#!/bin/sh
# The CUDA runtime's errors and its deferred work: on a GPU if there is one, else on the emulator.
# shellcheck source=tests/cli/harness.sh
. tests/cli/harness.sh
# shellcheck source=tests/cli/student.sh
. tests/cli/student.sh
# shellcheck source=tests/cli/kernel.sh
. tests/cli/kernel.sh
device=''

needs_gpu() { [ "$(scripts/probe-cuda | sed -n 1p | tr -d 0)" ] || skip 'no GPU'; }

test_out_of_memory_gives_the_sizes() {
    with_kernel '' 'kn_device_alloc(KN_CUDA, (size_t)1 << 42);'
    expect_output 'cuda: out of memory: asked for 4194304.0 MB, with 0.0 MB in use here, of '
}

test_mixed_devices_are_named() {
    with_kernel '' 'kn_launch_copy(kn_empty(KN_SHAPE(2), KN_FLOAT32, KN_CUDA), kn_ones(KN_SHAPE(2)));'
    expect_output 'copy: out is on device cuda but source is on cpu'
}

test_a_bad_index_fails_at_the_next_wait() {
    with_kernel 'kn_report_index((KnFault *)out, "lookup", 7, count);' \
        "out = (float *)kn_cuda_fault(); $(one_block 64)"
    expect_output 'lookup: index 7 is out of range for size 4'
}

test_deferred_work_comes_before_a_launch_and_before_a_copy() {
    with_kernel 'for (int64_t i = t; i < count; i += 32) out[i] = a[i] + b[i]; }
        static struct { float *out; const float *a, *b; int64_t count; } job;
        static int flushes;
        static void later(void) { flushes++; KN_LAUNCH(k, 1, 32, job.out, job.a, job.b, job.count);' \
        'flushes = 0; job.count = 0; kn_cuda_defer(later); KN_LAUNCH(k, 1, 32, out, a, b, 0);
        kn_require(flushes == 1, "test", "%d flushes", flushes);
        job.out = out; job.a = a; job.b = b; job.count = count; kn_cuda_defer(later);
        kn_require(flushes == 1, "test", "it was not put off");'
    expect_success
}

# while_capturing CODE: runs CODE with a scheduler set, as kn_capture does.
while_capturing() {
    with_kernel '} static struct CUstream_st *none(void *context, KnTouches touches) { return NULL;' \
        "KnTensor *x = kn_empty(KN_SHAPE(1), KN_FLOAT32, KN_CUDA); kn_cuda_set_scheduler(none, NULL); $1"
}

test_a_capture_refuses_to_read_a_value() {
    while_capturing 'kn_item(x);'
    expect_output 'capture: the host waits for the device'
}

# launch_on KERNEL TENSOR WRITTEN: code that shows the runtime a launch, and runs no kernel.
launch_on() {
    echo "{ KnArgument w = {\"w\", $2, $3}; KnLaunch l = {\"$1\", &w, 1}; kn_launch_begin(&l); kn_launch_end(&l); }"
}

test_a_capture_refuses_any_kernel_that_writes_a_parameter() {
    while_capturing "x->requires_grad = true; $(launch_on lion x true)"
    expect_output 'capture: lion writes a parameter'
    expect_output 'call kn_step after the replay'
}

test_a_capture_refuses_a_write_through_a_view_of_a_parameter() {
    while_capturing "x->requires_grad = true; $(launch_on linear x false) $(launch_on zip 'kn_alias(x)' true)"
    expect_output 'capture: zip writes a parameter'
}

test_a_capture_lets_other_tensors_be_written_and_lets_a_dead_leaf_go() {
    while_capturing "KnScope scope = kn_scope_open(); KnTensor *leaf = kn_empty(KN_SHAPE(4096), KN_FLOAT32, KN_CUDA); \
        leaf->requires_grad = true; \
        $(launch_on linear leaf false) $(launch_on adam x true) \
        int64_t before = kn_memory_stats().live_bytes; kn_scope_close(scope); \
        $(launch_on zip x true) \
        kn_require(kn_memory_stats().live_bytes <= before - 4 * 4096, \"test\", \"the leaf was kept\"); \
        kn_cuda_set_scheduler(NULL, NULL); kn_fail(\"test\", \"all was let through\");"
    expect_output 'test: all was let through'
}

# in_module_01 CODE: runs CODE at the start of kn_raw_reshape, in a program without module 19.
in_module_01() {
    start_from solution 01_tensor
    edit 01_tensor/views.c "s|^KnTensor \\*kn_raw_reshape(.*{|& $1|"
    grade MODULE=01 ONLY=reshape
}

test_a_program_without_the_module_has_no_such_device() {
    in_module_01 'kn_device_alloc(KN_CUDA, 4);'
    expect_output 'cuda: this program was built without module 19'
}

test_an_entry_without_a_cuda_kernel_is_named() {
    in_module_01 'kn_launch_fill((KnTensor[]){{.device = KN_CUDA}}, 0);'
    expect_output 'fill: there is no kernel for the cuda device'
}

test_nvcc_builds_it_and_a_missing_gpu_is_one_line() {
    command -v nvcc >/dev/null || skip 'no nvcc'
    export CUDA_VISIBLE_DEVICES=''
    with_kernel '' "$(one_block 4)" DEVICE=cuda
    expect_failure
    grep -Eq 'cuda: (no NVIDIA driver is installed|the driver finds no GPU)' "$output" ||
        fail 'it does not say what is missing'
}

test_a_gpu_refuses_a_bad_launch_by_name() {
    needs_gpu
    with_kernel '' "$(one_block 1025)"
    expect_output 'k: the launch was refused'
}

test_a_crash_on_a_gpu_keeps_the_title_of_its_test() {
    needs_gpu
    with_kernel '' 'out[0] = 1;'
    expect_verdict vector_add crashed
    expect_output 'one block of four threads adds four elements'
}

test_compute_sanitizer_fails_a_kernel_with_the_right_result() {
    needs_gpu
    with_kernel '__shared__ float s[32]; s[t % 32] = 1;
        for (int64_t i = t; i < count; i += 64) out[i] = a[i] + b[i] * (s[31 - t % 32] != 7.5F);' \
        "$(one_block 64)" CUDA_TOOL=racecheck
    expect_verdict vector_add crashed
    expect_output 'Race reported'
}

run_tests
