/// A profiler times every launch on one thread. It keeps a table, with a row for each kernel, and
/// a timeline of the first launches. Like torch.profiler.profile.
///
///     KnError error;
///     if (!kn_export_chrome_trace(profiler, "trace.json", &error))
///         fprintf(stderr, "%s\n", error.message);
#pragma once

#include <jansson.h>

#include "clock.h"
#include "counts.h"
#include "formats/file.h"

/// One launch.
typedef struct {
    const char *kernel; ///< a string literal
    double start;       ///< in seconds since the profiler's `origin`
    double seconds;
    KnCost cost;
    KnShape shape; ///< of the first argument that is a tensor and not NULL; there always is one
} KnProfileEvent;

/// The sum of some launches.
typedef struct {
    const char *kernel;
    int64_t calls;
    double seconds;
    KnCost cost;
} KnProfileRow;

/// A counted object (runtime/object.h). Read its fields freely.
typedef struct {
    KnObject object;
    double origin;      ///< kn_now() when it was made
    KnProfileRow total; ///< of every launch; its `kernel` is NULL
    KnProfileRow *rows; ///< (n_rows), in the order in which the kernels first came
    int n_rows;
    KnProfileEvent *events; ///< (n_events): the first launches, in order
    int n_events, max_events;

    // For your own use.
    KnObserver observer;
    double launched_at;
} KnProfiler;

// Exercise: table

/// A profiler that has recorded nothing and is not yet watching. Fails if max_events < 0.
///
/// Its destructor frees its arrays, and removes its observer if that is still watching.
KnProfiler *kn_profiler_new(int max_events);

/// Adds an event to `total`, to its kernel's row, and to the timeline if that has fewer than
/// max_events. Two names with the same text are the same kernel.
///
/// Once the timeline is full, only a kernel not seen before takes more memory: the totals of a run
/// of any length are exact.
void kn_profiler_record(KnProfiler *profiler, KnProfileEvent event);

// Exercise: profiler

/// From now on, records each launch that an observer on this thread sees, at the cost that
/// kn_cost_of gives it. Its `seconds` leave out the time between launches, and the time taken to
/// work out its cost. Several profilers may watch at once.
///
/// It keeps what was recorded before, and `origin`. Starting twice is the same as starting once.
void kn_profiler_start(KnProfiler *profiler);

/// Stops watching, if it was.
void kn_profiler_stop(KnProfiler *profiler);

// Exercise: trace

/// The timeline in Chrome's trace-event format, which Perfetto opens. The caller owns it, and lets
/// it go with json_decref.
///
///     {"traceEvents": [{"name": "matmul", "ph": "X", "pid": 1, "tid": 1, "ts": 12.5, "dur": 3.25,
///                       "args": {"shape": "(2, 4)", "flops": 48, "bytes": 104}}, ...],
///      "otherData": {"launches": 30000, "dropped": 20000}}
///
/// There is one entry for each event, in order. "ts" and "dur" are its start and length in
/// microseconds, not rounded; the other numbers are integers. "shape" is kn_shape_text's.
/// "launches" counts all that were recorded, and "dropped" those that are not in the timeline.
json_t *kn_chrome_trace(const KnProfiler *profiler);

/// Writes that to a file, through kn_write_file, and returns what that does.
bool kn_export_chrome_trace(const KnProfiler *profiler, const char *path, KnError *error);
