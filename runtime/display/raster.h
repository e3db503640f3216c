/// A matrix seen as shades, at any size. What heat maps and images share.
#pragma once

#include "gnuplot.h"

typedef struct {
    const float *values; ///< (rows, columns), both at least 1
    int rows, columns;
    double low, high; ///< the values of the faintest shade and the fullest
    bool largest;     ///< cells that share a spot show their largest value, not their mean
} KnRaster;

/// A raster whose shades run from the least finite value to the greatest.
KnRaster kn_raster(const float *values, int rows, int columns);

/// The value at one spot of the raster stretched to (rows, columns). NaN if no cell there is
/// finite.
double kn_raster_at(const KnRaster *raster, int row, int rows, int column, int columns);

/// One of " ░▒▓█" for a value, or "?" if it is not finite.
const char *kn_raster_shade(const KnRaster *raster, double value);

/// Where a value lies from `low` to `high`, as 0 to 1.
double kn_raster_level(const KnRaster *raster, double value);

/// Writes the raster's levels as data block number `id`. Call it before the plot command.
void kn_script_raster_data(KnScript *script, const KnRaster *raster, int id);

/// Continues a plot command with ", " and a clause that fills `box` with that block. The palette
/// is given values from `low` to `high`.
void kn_script_raster_clause(KnScript *script, const KnRaster *raster, int id, KnBox box);
