/// Module 11: profiling. What a model costs, where its time goes, and how fast it could be.
///
///     KnProfiler *profiler = kn_profiler_new(10000);
///     kn_profiler_start(profiler);
///     kn_backward(kn_cross_entropy(kn_forward(model, x), y));
///     kn_profiler_stop(profiler);   // profiler->rows is now a table, with a row for each kernel
///
/// Write the files in the order counts, profiler, benchmark, roofline. The chapter is
/// book/11_profiling.md. Read the time only through kn_now (runtime/clock.h).
#pragma once

#include "benchmark.h"
#include "counts.h"
#include "profiler.h"
#include "roofline.h"
