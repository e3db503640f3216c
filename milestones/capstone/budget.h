/// Charges each launch's FLOPs to a budget, with a progress bar.
#pragma once

#include <stdint.h>

/// From now on, a launch that would take the total past `flops` ends the run, with its gate missed.
void open_budget(const char *label, int64_t flops);

/// Stops counting, and returns what was spent.
int64_t close_budget(void);
