/// PROFILE=1 for every milestone, and the roofline plot. docs/profiling.md describes the output.
///
/// A milestone needs no call to be profiled: profile.c starts before main and reports after it.
/// To draw kernels of your own under the roof:
///
///     KnSeries rungs = {"GEMM", intensities, gflops, labels, .count = 5, .marks = KN_POINTS};
///     plot_roofline("Five rungs", output_path("speedrun", "rungs.png"), machine_roofline(),
///                   &rungs, 1);
#pragma once

#include "display/plot.h"
#include "profiling.h"

/// This machine's peaks. The first call measures them, which takes about half a second.
KnRoofline machine_roofline(void);

/// Draws the roof, and under it series whose x is in FLOPs a byte and whose y is in GFLOP/s. Every
/// series must have its x. Returns what kn_plot_lines does.
bool plot_roofline(const char *title, const char *path, KnRoofline roof, const KnSeries *series,
                   int n_series);

/// Drops the report, so that the last thing on the screen is the error that ends the program.
void cancel_profile(void);
