/// Draws a chapter's figures from real runs. book/plots/NAME.c defines `draw`, and `make figures`
/// runs it on the reference framework:
///
///     kn_plot_lines((KnLinePlot){.title = "Slopes", .path = figure("04_slopes"), ...});
#pragma once

#include "costs.h"
#include "display/plot.h"

void draw(void);

/// Where the figure of this name is kept. It starts with its chapter's number.
const char *figure(const char *name);
