/// Which memory the next piece of work on the stream reads and writes. With that known, a graph can
/// run side by side the kernels that have nothing to do with each other.
///
/// All the kernels behind one call of a launcher count as touching all its tensors, and whatever
/// they allocate. Only work that reaches other memory, or that is launched later, has to say so:
///
///     KnApart apart = kn_cuda_apart_open();   // this is not part of the launch that is under way
///     kn_cuda_touch(x, false);
///     kn_cuda_touch(out, true);
///     KN_LAUNCH(...);
///     kn_cuda_apart_close(apart);
///
/// A function that was given to kn_cuda_defer is called apart already. Without a scheduler, none of
/// this does anything.
#pragma once

#include "launch.h"

typedef struct {
    const char *start; ///< on the device
    size_t bytes;
    bool written;
} KnTouch;

/// With a count of 0, the work may touch anything.
typedef struct {
    int count;
    const KnTouch *at;
} KnTouches;

/// Adds the whole storage of `t`, which may be NULL.
void kn_cuda_touch(const KnTensor *t, bool written);

void kn_cuda_touch_bytes(const void *start, size_t bytes, bool written);

typedef struct {
    int first;
} KnApart;

/// What is touched between these two stands alone, and is then forgotten.
KnApart kn_cuda_apart_open(void);
void kn_cuda_apart_close(KnApart apart);

/// Gives the stream for a piece of work. `touches` lasts only as long as the call.
typedef struct CUstream_st *KnScheduler(void *context, KnTouches touches);

/// Until it is set to NULL again, each call of kn_cuda_stream asks `scheduler`.
///
/// Meanwhile a launch fails if it writes a parameter, as an optimizer's step does. A parameter is a
/// leaf that requires a gradient. A view of one counts once any launch has had the leaf itself.
void kn_cuda_set_scheduler(KnScheduler *scheduler, void *context);

/// Whether there is a scheduler.
bool kn_cuda_is_capturing(void);

/// For kn_cuda_stream: the scheduler's answer, or NULL if there is none.
struct CUstream_st *kn_cuda_scheduled_stream(void);
