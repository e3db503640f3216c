// Launches, and the emulator's answers to what stream.h asks about the device. A kernel has
// finished by the time that its launch returns.
#include "internal.h"

enum { MOST_BLOCK_Z = 64, MOST_GRID_YZ = 65535, MOST_NESTED = 16 };

typedef struct {
    const KnEmulatedKernel *kernel;
    dim3 grid, block;
} Launch;

static KnEmulatedKernel *kernels;

// A stack, since working out a launch's arguments may launch other kernels.
static Launch prepared[MOST_NESTED];
static int n_prepared;

void kn_emulator_register(KnEmulatedKernel *kernel) {
    kernel->next = kernels;
    kernels = kernel;
}

// The rule that a launch breaks, or NULL.
static const char *broken_rule(Launch launch) {
    dim3 grid = launch.grid, block = launch.block;
    double threads = (double)block.x * block.y * block.z;
    if (threads == 0 || !grid.x || !grid.y || !grid.z)
        return "no size may be 0";
    if (threads > MOST_THREADS || block.z > MOST_BLOCK_Z)
        return "a block has at most 1024 threads, and its z is at most 64";
    if (threads > launch.kernel->most_threads)
        return "that is more threads than its __launch_bounds__ allow";
    if (grid.x > INT32_MAX || grid.y > MOST_GRID_YZ || grid.z > MOST_GRID_YZ)
        return "a grid's x is below 2^31, and its y and z are at most 65535";
    return NULL;
}

KnAnyFunction *kn_emulator_prepare(KnAnyFunction *function, const char *text, dim3 grid,
                                   dim3 block) {
    const KnEmulatedKernel *kernel = kernels;
    while (kernel && kernel->function != function)
        kernel = kernel->next;
    if (!kernel)
        kn_emulator_stop("bad-launch", "%s is launched, but is not a __global__ function", text);
    if (kn_running_kernel)
        kn_emulator_stop("bad-launch", "only the host may launch %s", text);
    Launch launch = {kernel, grid, block};
    if (broken_rule(launch))
        kn_emulator_stop(
            "bad-launch", "%s has a grid of (%u, %u, %u) and blocks of (%u, %u, %u): %s",
            kernel->name, grid.x, grid.y, grid.z, block.x, block.y, block.z, broken_rule(launch));
    // It wraps, because an argument that fails leaves its launch here for good.
    prepared[n_prepared++ % MOST_NESTED] = launch;
    return kernel->starter;
}

void kn_emulator_run(const void *arguments) {
    Launch launch = prepared[--n_prepared % MOST_NESTED];
    kn_cuda_flush();
    kn_emulated.grid_size = launch.grid;
    kn_emulated.block_size = launch.block;
    kn_run_grid(launch.kernel, arguments);
    kn_cuda_check_launch(launch.kernel->name);
}

void kn_backend_check_launch(const char *kernel) {
    (void)kernel;
}

void kn_backend_wait(void) {
}

bool kn_cuda_available(void) {
    return true;
}

bool kn_cuda_is_emulated(void) {
    return true;
}

const char *kn_cuda_name(void) {
    return "the emulator";
}

int kn_cuda_capability(void) {
    return 75;
}

// Few, so that a grid which is sized to fill the device is quick, and its threads must loop.
int kn_cuda_multiprocessors(void) {
    return 2;
}

struct CUstream_st *kn_cuda_stream(void) {
    return NULL;
}

KnFault *kn_cuda_fault(void) {
    static KnFault fault;
    return &fault;
}
