/// Pictures. Each is printed on stdout and, given a `path`, saved there as a PNG file.
///
///     KnSeries curves[] = {{.name = "training", .y = train_loss, .count = epochs},
///                          {.name = "test", .y = test_loss, .count = epochs}};
///     kn_plot_lines((KnLinePlot){.title = "Loss", .x_label = "epoch", .series = curves,
///                                .n_series = 2, .path = "out/digits/loss.png"});
///
/// Any text may be NULL, and may hold anything: it is shown as it is, cut if too long. Values that
/// are NaN or infinite are left out. The file's folder is made, and a line says where it went.
///
/// A picture never stops a program. Each function returns whether it saved a file, and says on
/// stderr why not. Without gnuplot it says so once, and all but line plots are still printed.
#pragma once

#include <stdbool.h>

/// Makes the lettering of the files that are saved from now on so many times its usual size.
void kn_plot_enlarge_text(double factor);

typedef enum { KN_LINE, KN_POINTS, KN_LINE_AND_POINTS } KnMarks;

typedef struct {
    const char *name;          ///< for the legend
    const double *x;           ///< (count); left out, 1, 2, 3...
    const double *y;           ///< (count)
    const char *const *labels; ///< (count), written beside the points; optional
    int count;
    KnMarks marks;
} KnSeries;

typedef struct {
    const char *title, *path;
    const char *x_label, *y_label;
    const KnSeries *series;
    int n_series;
    bool log_x, log_y; ///< a logarithmic axis leaves out the values that are not positive
} KnLinePlot;

/// Curves and scattered points on common axes.
bool kn_plot_lines(KnLinePlot plot);

typedef struct {
    const char *title, *path;
    const char *unit;          ///< follows each number: "ms"
    const char *const *labels; ///< (count)
    const double *values;      ///< (count), of either sign
    int count;
} KnBarPlot;

enum { KN_MAX_BARS = 500 };

/// Horizontal bars from zero, the first on top. Past KN_MAX_BARS, a line counts the rest.
bool kn_plot_bars(KnBarPlot plot);

typedef struct {
    double left, right, bottom, top;
} KnBox;

typedef struct {
    const char *title, *path;
    const char *x_label, *y_label;
    const float *values; ///< (rows, columns), with row 0 on top
    int rows, columns;
    const char *const *row_labels;    ///< (rows); optional
    const char *const *column_labels; ///< (columns); optional
    bool numbers;                     ///< write each value in its cell, where there is room
    double low, high;                 ///< the ends of the colour scale; left out, the values' own
    KnBox box; ///< the map's outer edges in x and y; left out, x is the column and y the row
    const KnSeries *series; ///< drawn over the map as points; their labels show only in the file
    int n_series;
} KnHeatMap;

/// A matrix as shades. Where cells must share a spot, it shows the largest of them.
bool kn_plot_heat_map(KnHeatMap map);

typedef struct {
    const char *title, *path;
    const float *pixels; ///< (count, height, width)
    int count, height, width;
    const char *const *captions;    ///< (count), a line under each image; optional
    const char *const *subcaptions; ///< (count), a second line; optional
} KnImageGrid;

enum { KN_MAX_IMAGES = 256 };

/// Small greyscale images, each scaled from its own least value to its greatest. The terminal gets
/// the first few rows of them, the file the first KN_MAX_IMAGES, and a line counts the rest.
bool kn_plot_images(KnImageGrid grid);
