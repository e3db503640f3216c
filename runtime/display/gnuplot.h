/// Writes a gnuplot script and runs it. For the files of this folder; programs use plot.h.
///
///     KnScript *script = kn_script_for_file(title, 900, 560);
///     fputs("plot sin(x) title ", script->file);
///     kn_script_text(script, name);
///     return kn_script_save(script, path);
///
/// A user's text enters a script only through kn_script_text, kn_script_label and kn_script_ticks,
/// and a user's path never does.
#pragma once

#include <stdio.h>

#include "plot.h"

typedef struct {
    FILE *file; ///< the commands so far
    char *commands;
    size_t size;
    bool for_terminal;
} KnScript;

/// Starts a PNG picture of so many pixels. kn_script_save ends it.
KnScript *kn_script_for_file(const char *title, int width, int height);

/// Runs and frees the script, and returns whether its picture is now at `path`.
bool kn_script_save(KnScript *script, const char *path);

/// Starts a picture of so many characters. kn_script_print runs it, prints it and frees it.
KnScript *kn_script_for_terminal(int columns, int rows);
void kn_script_print(KnScript *script);

/// Writes a string constant.
void kn_script_text(KnScript *script, const char *text);

/// Writes `text` on the picture at (x, y), with more of `set label`'s options.
void kn_script_label(KnScript *script, const char *text, double x, double y, const char *options);

void kn_script_axis_labels(KnScript *script, const char *x_label, const char *y_label);

typedef struct {
    char axis;                 ///< 'x' or 'y'
    const char *const *labels; ///< (count)
    int count;
    double first, step; ///< label i stands at first + i * step
    int every;          ///< only one label in so many is written
} KnTicks;

void kn_script_ticks(KnScript *script, KnTicks ticks);

/// Point `i` of a series. Returns whether the plot's axes can show it.
bool kn_series_point(const KnLinePlot *plot, const KnSeries *series, int i, double *x, double *y);

/// Writes the points and labels of the plot's series. Call it before the plot command.
void kn_script_series_data(KnScript *script, const KnLinePlot *plot);

/// Continues a plot command with ", " and a clause for each of those series.
void kn_script_series_clauses(KnScript *script, const KnLinePlot *plot, bool only_points);

/// The character that marks the points of series number `index` in a terminal.
char kn_series_mark(int index);

/// Prints a blank line and the title, as every picture in the terminal starts.
void kn_print_title(const char *title);

/// Prints "and 3 more", if `count` is positive.
void kn_print_omitted(int count, const char *where);
