/// SGD, Adam and PSGD on two problems, each with the best settings that one search finds.
#pragma once

/// Prints a table and draws a figure for each problem.
void race_optimizers(void);
