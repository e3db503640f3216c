#include "raster.h"

#include <math.h>
#include <stdint.h>

KnRaster kn_raster(const float *values, int rows, int columns) {
    KnRaster raster = {values, rows, columns, .low = INFINITY, .high = -INFINITY};
    for (int64_t i = 0; i < (int64_t)rows * columns; i++) {
        if (isfinite(values[i])) {
            raster.low = fmin(raster.low, values[i]);
            raster.high = fmax(raster.high, values[i]);
        }
    }
    // With one value there is no range, so the scale runs to it from zero.
    if (raster.low >= raster.high) {
        double only = isfinite(raster.high) ? raster.high : 0;
        raster.low = fmin(only, 0);
        raster.high = only == 0 ? 1 : fmax(only, 0);
    }
    return raster;
}

typedef struct {
    int64_t first, end;
} Cells;

/// The cells under spot `i` of `spots`: at least one.
static Cells cells_under(int64_t i, int spots, int cells) {
    int64_t first = i * cells / spots;
    int64_t end = (i + 1) * cells / spots;
    return (Cells){first, end > first ? end : first + 1};
}

double kn_raster_at(const KnRaster *raster, int row, int rows, int column, int columns) {
    Cells down = cells_under(row, rows, raster->rows);
    Cells across = cells_under(column, columns, raster->columns);
    double sum = 0, count = 0, largest = -INFINITY;
    for (int64_t r = down.first; r < down.end; r++) {
        for (int64_t c = across.first; c < across.end; c++) {
            double value = raster->values[r * raster->columns + c];
            if (isfinite(value)) {
                sum += value;
                count++;
                largest = fmax(largest, value);
            }
        }
    }
    if (count == 0)
        return NAN;
    return raster->largest ? largest : sum / count;
}

double kn_raster_level(const KnRaster *raster, double value) {
    return fmin(fmax((value - raster->low) / (raster->high - raster->low), 0), 1);
}

const char *kn_raster_shade(const KnRaster *raster, double value) {
    static const char *const shades[] = {" ", "░", "▒", "▓", "█"};
    return isfinite(value) ? shades[(int)round(4 * kn_raster_level(raster, value))] : "?";
}

// gnuplot draws no image thinner than two cells, and the file has no room for more than 512.
static int spots_in_file(int cells) {
    return (int)fmin(fmax(cells, 2), 512);
}

void kn_script_raster_data(KnScript *script, const KnRaster *raster, int id) {
    int rows = spots_in_file(raster->rows), columns = spots_in_file(raster->columns);
    fprintf(script->file, "$raster%d << END\n", id);
    for (int r = 0; r < rows; r++) {
        for (int c = 0; c < columns; c++) {
            double value = kn_raster_at(raster, r, rows, c, columns);
            fprintf(script->file, isnan(value) ? "NaN " : "%.4f ", kn_raster_level(raster, value));
        }
        fputc('\n', script->file);
    }
    fputs("END\n", script->file);
}

void kn_script_raster_clause(KnScript *script, const KnRaster *raster, int id, KnBox box) {
    fprintf(script->file,
            ", $raster%d matrix using (%.17e + ($1 + 0.5) * %.17e):(%.17e + ($2 + 0.5) * %.17e)"
            ":(%.17e + $3 * %.17e) with image notitle",
            id, box.left, (box.right - box.left) / spots_in_file(raster->columns), box.top,
            (box.bottom - box.top) / spots_in_file(raster->rows), raster->low,
            raster->high - raster->low);
}
