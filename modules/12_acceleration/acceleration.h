/// Module 12: the same results, sooner. The chapter is book/12_acceleration.md.
///
/// No op changes here. Each kn_fast_NAME_cpu is the *fast twin* of an earlier kn_NAME_cpu, and
/// takes its place in the kernel table. A twin keeps the whole contract of the plain kernel, and:
///   - The same arguments and the same number of threads give the same bits.
///   - It asks kn_threads_for, with its own estimate of the work: too little for threads if it
///     reads a few dozen elements, and enough if it reads 100,000. Given threads, it shares its
///     work among them with kn_my_share.
///   - Whatever it allocates is gone when it returns, so its tensors need a scope of its own.
///   - It is not called from inside a parallel block.
///
/// A kn_faster_NAME_cpu is a *faster twin*, from a stretch exercise. It keeps the same rules, and
/// may hand any case that its comment does not name to an earlier kernel. `make bench` uses one as
/// soon as it is written. Until then the earlier kernel keeps its place.
///
/// No grade depends on time. `make milestone NAME=speedrun` shows what you gained.
#pragma once

#include "parallel.h"

#include "ladder.h"

#include "gemm.h"

#include "vector_math.h"

#include "slices.h"

#include "rows.h"

#include "images.h"

#include "channels.h"

#include "elements.h"

#include "strips.h"

#include "direct.h"

#include "bf16.h"
