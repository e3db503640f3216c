// Line plots and bars. Heat maps and images have a file each.
#include "plot.h"

#include <math.h>

#include "gnuplot.h"
#include "terminal.h"
#include "text.h"

static int count_shown(const KnLinePlot *plot, int *left_out) {
    int shown = 0;
    double x, y;
    for (int s = 0; s < plot->n_series; s++)
        for (int i = 0; i < plot->series[s].count; i++)
            ++*(kn_series_point(plot, &plot->series[s], i, &x, &y) ? &shown : left_out);
    return shown;
}

static bool has_points(const KnLinePlot *plot) {
    for (int s = 0; s < plot->n_series; s++)
        if (plot->series[s].marks != KN_LINE || plot->series[s].labels)
            return true;
    return false;
}

// gnuplot marks only powers of ten, which are too few for an axis of a decade or two.
static void write_round_log_ticks(KnScript *script, char axis, double low) {
    int first = (int)floor(log10(low));
    fprintf(script->file, "set %ctics (", axis);
    for (int power = first; power < first + 3; power++)
        fprintf(script->file, "%s1e%d, 2e%d, 5e%d", power > first ? ", " : "", power, power, power);
    fputs(")\n", script->file);
}

// A shorter one may hold no round number. These are about evenly spaced, with as few digits as keep
// them apart.
static void write_narrow_log_ticks(KnScript *script, char axis, double low, double high) {
    int digits = 3 - (int)ceil(log10(fmin(high / low - 1, 2)));
    fprintf(script->file, "set %ctics (", axis);
    for (int i = 0; i < 5; i++)
        fprintf(script->file, "%s%.*e", i ? ", " : "", digits - 1,
                low * pow(high / low, (i + 0.5) / 5));
    fputs(")\n", script->file);
}

// gnuplot's own ranges fail on a single value and leave no room for labels, so they are set here.
static void write_axis(KnScript *script, char axis, double low, double high, bool logarithmic,
                       double margin) {
    if (low > high)
        low = high = 1;
    if (logarithmic) {
        double factor = high / low > 1.000001 ? fmin(pow(high / low, margin), 1e6) : 2;
        fprintf(script->file, "set logscale %c\n", axis);
        low /= factor;
        high *= factor;
        if (high / low < 10)
            write_narrow_log_ticks(script, axis, low, high);
        else if (high / low < 100)
            write_round_log_ticks(script, axis, low);
    } else {
        bool flat = high - low <= 1e-9 * fabs(high);
        double room = flat ? (high == 0 ? 1 : fabs(high) / 10) : margin * (high - low);
        low -= room;
        high += room;
    }
    fprintf(script->file, "set %crange [%.17e:%.17e]\n", axis, low, high);
}

static KnBox bounds(const KnLinePlot *plot) {
    KnBox box = {INFINITY, -INFINITY, INFINITY, -INFINITY};
    double x, y;
    for (int s = 0; s < plot->n_series; s++)
        for (int i = 0; i < plot->series[s].count; i++)
            if (kn_series_point(plot, &plot->series[s], i, &x, &y))
                box = (KnBox){fmin(box.left, x), fmax(box.right, x), fmin(box.bottom, y),
                              fmax(box.top, y)};
    return box;
}

static void write_lines(KnScript *script, const KnLinePlot *plot) {
    KnBox box = bounds(plot);
    bool roomy = has_points(plot);
    write_axis(script, 'x', box.left, box.right, plot->log_x, roomy ? 0.08 : 0);
    write_axis(script, 'y', box.bottom, box.top, plot->log_y, roomy ? 0.12 : 0.04);
    kn_script_series_data(script, plot);
    fputs("set format '%g'\nset key below Left reverse samplen 2 width 2 height 1\n", script->file);
    fputs("plot NaN notitle", script->file);
    kn_script_series_clauses(script, plot, false);
}

// The label of y goes above its axis, where it takes no width from the curves.
static void print_lines(const KnLinePlot *plot) {
    int width = (int)fmin(fmax(kn_terminal_width() - 1, 30), 110);
    KnScript *script = kn_script_for_terminal(width, 21);
    kn_script_axis_labels(script, plot->x_label, NULL);
    fputs("set tics scale 0\nset label at screen 0,1 offset 1,-1 ", script->file);
    kn_script_text(script, plot->y_label);
    fputs("\nset tmargin 2\n", script->file);
    write_lines(script, plot);
    kn_script_print(script);
}

bool kn_plot_lines(KnLinePlot plot) {
    int left_out = 0;
    kn_print_title(plot.title);
    if (count_shown(&plot, &left_out) > 0)
        print_lines(&plot);
    else
        puts("(no data)");
    if (left_out > 0)
        printf("Points left out as NaN or off the scale: %d\n", left_out);
    if (!plot.path)
        return false;
    KnScript *script = kn_script_for_file(plot.title, 900, 560);
    kn_script_axis_labels(script, plot.x_label, plot.y_label);
    fputs("set grid linetype 1 linecolor rgb '#e4e4e4'\n", script->file);
    write_lines(script, &plot);
    return kn_script_save(script, plot.path);
}

/// What the bars span, which includes zero.
typedef struct {
    double low, high;
} Span;

static double bar_length(const KnBarPlot *plot, int i) {
    return fabs(plot->values[i]) < 1e300 ? plot->values[i] : 0;
}

static Span span_of(const KnBarPlot *plot) {
    Span span = {0, 0};
    for (int i = 0; i < plot->count; i++)
        span = (Span){fmin(span.low, bar_length(plot, i)), fmax(span.high, bar_length(plot, i))};
    return span.low < span.high ? span : (Span){0, 1};
}

static KnText bar_value(const KnBarPlot *plot, int i) {
    char text[2 * KN_TEXT_SIZE];
    double value = plot->values[i];
    snprintf(text, sizeof text, fabs(value) >= 1e4 && fabs(value) < 1e10 ? "%.0f%s%s" : "%.4g%s%s",
             value, plot->unit ? " " : "", kn_text(plot->unit, 10).text);
    return kn_text(text, 24);
}

static void print_bar(double length, Span span, int width) {
    double scale = width / (span.high - span.low);
    int zero = (int)round(-span.low * scale);
    int end = (int)round((length - span.low) * scale);
    for (int column = 0; column < zero || column < end; column++)
        fputs(column >= zero || column >= end ? "█" : " ", stdout);
    if (end == zero && length != 0)
        fputs("▏", stdout);
}

static void print_bars(const KnBarPlot *plot) {
    int width = (int)fmin(kn_terminal_width() - 1, 100);
    int label_width = kn_widest(plot->labels, plot->count, width / 3);
    int value_width = 0;
    for (int i = 0; i < plot->count; i++)
        value_width = (int)fmax(value_width, bar_value(plot, i).columns);
    Span span = span_of(plot);
    for (int i = 0; i < plot->count; i++) {
        kn_print_padded(plot->labels ? plot->labels[i] : NULL, label_width);
        printf("  %s", kn_style(KN_CYAN));
        print_bar(bar_length(plot, i), span, (int)fmax(width - label_width - value_width - 4, 1));
        printf("%s %s\n", kn_style(KN_PLAIN), bar_value(plot, i).text);
    }
}

static bool save_bars(const KnBarPlot *plot) {
    KnScript *script = kn_script_for_file(plot->title, 900, 130 + 28 * plot->count);
    Span span = span_of(plot);
    fprintf(script->file, "set xrange [%.17e:%.17e]\nset yrange [%d-0.4:-0.6]\nset format y ''\n",
            span.low, span.high + 0.2 * (span.high - span.low), plot->count);
    if (plot->labels && plot->count > 0)
        kn_script_ticks(script, (KnTicks){'y', plot->labels, plot->count, .step = 1, .every = 1});
    kn_script_axis_labels(script, plot->unit, NULL);
    for (int i = 0; i < plot->count; i++) {
        double length = bar_length(plot, i);
        fprintf(script->file,
                "set object rectangle from 0,%d-0.35 to %.17e,%d+0.35 "
                "fillcolor rgb '#0072b2' fillstyle solid noborder\n",
                i, length, i);
        kn_script_label(script, bar_value(plot, i).text, fmax(length, 0), i, "offset 0.7,0");
    }
    fputs("set format x '%g'\nplot NaN notitle", script->file);
    return kn_script_save(script, plot->path);
}

bool kn_plot_bars(KnBarPlot plot) {
    int count = plot.count;
    plot.count = count < KN_MAX_BARS ? count : KN_MAX_BARS;
    kn_print_title(plot.title);
    if (count == 0)
        puts("(no data)");
    print_bars(&plot);
    kn_print_omitted(count - plot.count, "not drawn");
    return plot.path && save_bars(&plot);
}
