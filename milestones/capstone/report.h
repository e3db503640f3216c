/// The table of a student's entries: kept in a file, printed and plotted.
#pragma once

#include <jansson.h>
#include <stdint.h>

#define NAME "capstone"

typedef enum {
    LOSS,
    SPEED, ///< tokens a second: the median, and then the ends of its 95% interval
    SPEED_LOW,
    SPEED_HIGH,
    PARAMETERS,
    BYTES,
    TRAINING_PEAK,
    DECODING_PEAK,
    GFLOP,
    N_FIGURES
} Figure;

typedef struct {
    double of[N_FIGURES];
} Figures;

/// The earlier entries on this budget, as a JSON array that the caller owns. Exits if their file is
/// damaged, and leaves it as it is.
json_t *read_entries(int64_t gflop);

/// Adds an entry to the array and to its file, and keeps a copy of its source.
void record_entry(json_t *entries, int64_t gflop, Figures figures, const char *source);

/// Prints the baseline and the entries, writes the same table as report.md, and plots them.
void report_entries(const json_t *entries, Figures baseline);
