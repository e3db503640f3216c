/// How .cu files are built: with nvcc where there is a GPU to run them, and otherwise as C for the
/// emulator. DEVICE=cuda or DEVICE=emulator settles it.
#pragma once

#include "cache.h"
#include "course.h"

typedef struct {
    bool emulated;
    int capability;      ///< of the GPU, times ten; 0 on the emulator, or if there is none
    int target;          ///< the capability that nvcc compiles for
    const char *folder;  ///< of CUDA's libraries
    const char *version; ///< stands for nvcc's
    const char *tool;    ///< compute-sanitizer's tool for the tests to run under, or NULL
} Cuda;

const Cuda *cuda_emulator(void);

/// Whether DEVICE= asks for a program that could run on the CPU to use module 19 instead.
bool wants_cuda(void);

/// What this machine and the options choose.
const Cuda *chosen_cuda(void);

/// "the emulator", or "a GPU of compute capability 9.0".
const char *cuda_name(const Cuda *cuda);

/// Whether an exercise has the hardware that it needs. `cuda` may be NULL.
bool can_run(const Cuda *cuda, const Exercise *exercise);

/// Whether all of a file's exercises need a GPU. Its inline PTX would mean nothing to the emulator.
bool is_for_gpu_only(const Module *module, const char *source);

/// "a GPU of compute capability 8.0 or later".
const char *hardware_for(const Exercise *exercise);

/// The runtime's files, for one or the other.
Strings cuda_runtime_files(const Cuda *cuda);

/// Changes a unit that is set up for C, if it is a .cu file or part of the runtime for CUDA.
void adapt_unit(const Cuda *cuda, Unit *unit);

Strings cuda_libraries(const Cuda *cuda);

/// A KN_EMULATED_KERNEL line (runtime/cuda/emulator/emulator.h) for each kernel that preprocessed
/// code defines.
const char *kernel_starters(const char *code);
