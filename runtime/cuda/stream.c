// The part of the CUDA runtime that is the same on a GPU and on the emulator.
#include "backend.h"
#include "touches.h"

static void (*deferred)(void);
static const uint64_t *random_shift;
static KnCudaStalls stalls;
static int64_t era;

void kn_cuda_flush(void) {
    while (deferred) {
        void (*flush)(void) = deferred;
        deferred = NULL;
        KnApart apart = kn_cuda_apart_open();
        flush();
        kn_cuda_apart_close(apart);
    }
}

void kn_cuda_check_launch(const char *kernel) {
    stalls.launches++;
    kn_backend_check_launch(kernel);
}

void kn_cuda_defer(void (*flush)(void)) {
    if (deferred != flush)
        kn_cuda_flush();
    deferred = flush;
}

KnCudaRandom kn_cuda_random(KnRandom random) {
    return (KnCudaRandom){random, random_shift};
}

void kn_cuda_set_random_shift(const uint64_t *shift) {
    random_shift = shift;
}

KnCudaStalls kn_cuda_stalls(void) {
    return stalls;
}

int64_t kn_cuda_era(void) {
    return era;
}

void kn_cuda_new_era(void) {
    era++;
}

static void require_no_capture(void) {
    kn_require(!kn_cuda_is_capturing(), "capture",
               "the host waits for the device, as kn_item and a copy to the CPU do; read results "
               "after the replay");
}

void kn_cuda_synchronize(void) {
    require_no_capture();
    kn_cuda_flush();
    kn_backend_wait();
    stalls.waits++;
    KnFault fault = *kn_cuda_fault();
    *kn_cuda_fault() = (KnFault){0};
    kn_require(!fault.misfit, "store", "%g does not fit in %s", fault.value,
               kn_dtype_name(fault.dtype));
    kn_require(!fault.raised, fault.op, "index %lld is out of range for size %lld",
               (long long)fault.index, (long long)fault.size);
}

void kn_cuda_copy(void *to, KnDevice to_device, const void *from, KnDevice from_device,
                  size_t bytes) {
    kn_cuda_flush();
    if (to_device != KN_CUDA)
        require_no_capture();
    KnApart apart = kn_cuda_apart_open();
    kn_cuda_touch_bytes(from, from_device == KN_CUDA ? bytes : 0, false);
    kn_cuda_touch_bytes(to, bytes, true);
    kn_backend_copy(to, to_device == KN_CUDA, from, from_device == KN_CUDA, bytes);
    kn_cuda_apart_close(apart);
    stalls.uploads += from_device != KN_CUDA;
    if (to_device != KN_CUDA)
        kn_cuda_synchronize();
}

void kn_cuda_out_of_memory(size_t wanted, size_t in_tensors, size_t total) {
    const double mb = 1 << 20;
    kn_fail("cuda", "out of memory: asked for %.1f MB, with %.1f MB in use here, of %.0f MB on %s",
            (double)wanted / mb, (double)in_tensors / mb, (double)total / mb, kn_cuda_name());
}
