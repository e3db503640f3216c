/// SGD, Adam and PSGD on two problems, each with the best settings that one search finds.
#pragma once

/// Prints a table and a plot for each problem, and saves the plots under out/costs/.
void race_optimizers(void);
