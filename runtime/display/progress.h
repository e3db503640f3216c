/// A progress bar on stdout, cheap enough to update at every step.
///
///     KnProgress progress = kn_progress_start("training", steps);
///     for (int64_t step = 1; step <= steps; step++)
///         kn_progress_update(&progress, step, "loss %.3f", train_one_step());
///     kn_progress_finish(&progress);
///
/// On a terminal one line is redrawn, at most ten times a second, and is cut to the width.
/// Anywhere else a plain line is printed at each quarter of the way.
#pragma once

#include <stdint.h>

#include "error.h"

typedef struct {
    const char *label;
    int64_t total;
    int64_t done;
    int64_t first;    ///< `done` at the first update, from which the speed is measured; -1 before
    double started;   ///< times are seconds on the monotonic clock
    double first_at;  ///< the time of the first update
    double drawn_at;  ///< the time of the last redraw
    int quarters;     ///< plain lines that are due so far
    bool in_place;    ///< stdout is a terminal
    char status[128]; ///< the latest status text
} KnProgress;

/// Borrows `label` until kn_progress_finish. Prints nothing yet.
KnProgress kn_progress_start(const char *label, int64_t total);

/// Records that `done` of the total are done; a resumed run may start from any number. The status
/// text is formatted as by printf.
KN_PRINTF(3) void kn_progress_update(KnProgress *progress, int64_t done, const char *format, ...);

/// Erases the bar, so that the caller can print a line. The next update draws it again.
void kn_progress_clear(KnProgress *progress);

/// Leaves one last line, with the latest status and the time taken.
void kn_progress_finish(KnProgress *progress);
