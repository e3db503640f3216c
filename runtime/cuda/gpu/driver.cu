// The calls into CUDA's runtime. Nothing starts until the device is first used.
#include "cuda/kernel.h"

KN_C_BEGIN
#include "cuda/backend.h"
#include "cuda/emulator/order.h"
#include "cuda/emulator/watch.h"
#include "cuda/gpu/driver.h"
KN_C_END

enum { MOST_CAPTURED_BYTES = 1 << 20, LEAST_CAPABILITY = 75 };

static struct {
    cudaStream_t stream;
    cudaDeviceProp properties;
    KnFault *fault; // in the host's memory, where kernels can write it too
} gpu;

void kn_cuda_check(cudaError_t error, const char *op) {
    kn_require(error == cudaSuccess, op, "%s", cudaGetErrorString(error));
}

// Why the device cannot be used, or NULL.
static const char *find_obstacle(void) {
    int version = 0, count = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0)
        return "no NVIDIA driver is installed; DEVICE=emulator runs without one";
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorInsufficientDriver)
        return "the NVIDIA driver is older than the CUDA Toolkit; update the driver";
    if (error == cudaErrorNoDevice || (error == cudaSuccess && count == 0))
        return "the driver finds no GPU; see nvidia-smi, and CUDA_VISIBLE_DEVICES if it is set";
    if (error == cudaSuccess)
        error = cudaGetDeviceProperties(&gpu.properties, 0);
    if (error != cudaSuccess)
        return cudaGetErrorString(error);
    if (gpu.properties.major * 10 + gpu.properties.minor < LEAST_CAPABILITY)
        return "this GPU is older than compute capability 7.5; DEVICE=emulator runs without it";
    return NULL;
}

static void start(void) {
    if (gpu.stream)
        return;
    const char *obstacle = find_obstacle();
    kn_require(!obstacle, "cuda", "%s", obstacle);
    kn_cuda_check(cudaHostAlloc(&gpu.fault, sizeof *gpu.fault, cudaHostAllocMapped), "cuda");
    memset(gpu.fault, 0, sizeof *gpu.fault);
    kn_cuda_check(cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking), "cuda");
}

bool kn_cuda_available(void) {
    return gpu.stream || !find_obstacle();
}

bool kn_cuda_is_emulated(void) {
    return false;
}

void kn_emulator_set_order(KnThreadOrder chosen) {
    (void)chosen;
}

void kn_emulator_watch(KnWatcher *watcher) {
    (void)watcher;
}

const char *kn_cuda_name(void) {
    start();
    return gpu.properties.name;
}

int kn_cuda_capability(void) {
    start();
    return gpu.properties.major * 10 + gpu.properties.minor;
}

int kn_cuda_multiprocessors(void) {
    start();
    return gpu.properties.multiProcessorCount;
}

cudaStream_t kn_cuda_stream(void) {
    start();
    cudaStream_t scheduled = kn_cuda_scheduled_stream();
    return scheduled ? scheduled : gpu.stream;
}

KnFault *kn_cuda_fault(void) {
    start();
    return gpu.fault;
}

void kn_backend_check_launch(const char *kernel) {
    cudaError_t error = cudaGetLastError();
    kn_require(error == cudaSuccess, kernel, "the launch was refused: %s",
               cudaGetErrorString(error));
}

typedef struct {
    char at[4000];
} Parcel;

static __global__ void unpack(char *to, Parcel parcel, int count) {
    int i = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < count)
        to[i] = parcel.at[i];
}

// A graph would keep the host's address, and read it at each replay when it has long been freed.
// It keeps a kernel's arguments by value, so the bytes travel as those.
static void upload_in_graph(char *to, const char *from, size_t bytes) {
    kn_require(bytes <= MOST_CAPTURED_BYTES, "capture",
               "%zu bytes are copied from the CPU, and a graph holds %d; copy them beforehand",
               bytes, (int)MOST_CAPTURED_BYTES);
    Parcel parcel;
    for (size_t done = 0; done < bytes; done += sizeof parcel) {
        size_t count = bytes - done < sizeof parcel ? bytes - done : sizeof parcel;
        memcpy(parcel.at, from + done, count);
        KN_LAUNCH(unpack, kn_dim3((count + 127) / 128, 1, 1), kn_dim3(128, 1, 1), to + done, parcel,
                  (int)count);
    }
}

// From pageable memory, CUDA takes a copy of the bytes before it returns.
void kn_backend_copy(void *to, bool to_gpu, const void *from, bool from_gpu, size_t bytes) {
    if (!from_gpu && kn_cuda_is_capturing())
        return upload_in_graph((char *)to, (const char *)from, bytes);
    cudaMemcpyKind kind = !to_gpu    ? cudaMemcpyDeviceToHost
                          : from_gpu ? cudaMemcpyDeviceToDevice
                                     : cudaMemcpyHostToDevice;
    kn_cuda_check(cudaMemcpyAsync(to, from, bytes, kind, kn_cuda_stream()),
                  "cuda: a copy, or a kernel before it");
}

void kn_backend_wait(void) {
    kn_cuda_check(cudaStreamSynchronize(kn_cuda_stream()),
                  "cuda: while waiting for the kernels so far");
}

// A capture forbids cudaMalloc unless the thread says that it knows what it is doing.
void *kn_driver_alloc(size_t bytes) {
    start();
    void *address = NULL;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaError_t error = cudaMalloc(&address, bytes);
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (error != cudaErrorMemoryAllocation)
        kn_cuda_check(error, "cuda");
    (void)cudaGetLastError(); // or the next launch would be blamed
    return error == cudaSuccess ? address : NULL;
}

void kn_driver_free(void *address) {
    kn_cuda_check(cudaFree(address), "cuda");
}

size_t kn_driver_total_bytes(void) {
    start();
    return gpu.properties.totalGlobalMem;
}
