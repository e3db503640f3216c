#include "gnuplot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/file.h"
#include "memory.h"
#include "object.h"
#include "process.h"
#include "terminal.h"
#include "text.h"

enum { TEXT_COLUMNS = 90, NAME_COLUMNS = 28, MAX_OUTPUT_BYTES = 1 << 26, MAX_SECONDS = 60 };

// Okabe and Ito's colours, which colour-blind readers can tell apart.
static const char *const COLOURS[] = {"0072b2", "d55e00", "009e73", "cc79a7",
                                      "e69f00", "56b4e9", "000000"};
enum { N_COLOURS = sizeof COLOURS / sizeof *COLOURS };

// Every byte is an octal escape. gnuplot expands backquotes and @macros before it reads escapes,
// so nothing in the text can end the string, run a command or name a macro.
static void write_string(FILE *file, const char *text, bool is_format) {
    fputc('"', file);
    for (const char *c = text; *c; c++)
        fprintf(file, is_format && *c == '%' ? "%%%%" : "\\%03o", (unsigned char)*c);
    fputc('"', file);
}

void kn_script_text(KnScript *script, const char *text) {
    write_string(script->file, kn_text(text, TEXT_COLUMNS).text, false);
}

static void set_text(KnScript *script, const char *setting, const char *text) {
    fprintf(script->file, "set %s ", setting);
    kn_script_text(script, text);
    fputc('\n', script->file);
}

static KnScript *open_script(bool for_terminal) {
    KnScript *script = kn_alloc_zeroed(sizeof *script);
    script->for_terminal = for_terminal;
    script->file = open_memstream(&script->commands, &script->size);
    kn_require(script->file, "plot", "out of memory");
    fputs("set encoding utf8\nset border 3\nset tics nomirror out scale 0.5\n", script->file);
    return script;
}

static double text_scale = 1;

void kn_plot_enlarge_text(double factor) {
    text_scale = factor;
}

// The picture grows taller with its text, or the labels would crowd out the plot.
KnScript *kn_script_for_file(const char *title, int width, int height) {
    KnScript *script = open_script(false);
    fprintf(script->file,
            "set terminal pngcairo noenhanced font 'sans,11' size %d,%.0f fontscale %g "
            "linewidth %g pointscale %g\n",
            width, height + 150 * (text_scale - 1), text_scale, text_scale, text_scale);
    fputs("set output picture\n", script->file);
    set_text(script, "title font 'sans Bold,13'", title);
    return script;
}

KnScript *kn_script_for_terminal(int columns, int rows) {
    KnScript *script = open_script(true);
    fprintf(script->file, "set terminal dumb nofeed noenhanced size %d,%d\n", columns, rows);
    fputs("set output picture\n", script->file);
    return script;
}

void kn_script_label(KnScript *script, const char *text, double x, double y, const char *options) {
    fputs("set label ", script->file);
    kn_script_text(script, text);
    fprintf(script->file, " at %.17e,%.17e front %s\n", x, y, options);
}

void kn_script_axis_labels(KnScript *script, const char *x_label, const char *y_label) {
    set_text(script, "xlabel", x_label);
    set_text(script, "ylabel", y_label);
}

// gnuplot takes a tick's label for a printf format.
void kn_script_ticks(KnScript *script, KnTicks ticks) {
    fprintf(script->file, "set %ctics (", ticks.axis);
    for (int i = 0; i < ticks.count; i += ticks.every) {
        fputs(i ? ", " : "", script->file);
        write_string(script->file, kn_text(ticks.labels[i], NAME_COLUMNS).text, true);
        fprintf(script->file, " %.17e", ticks.first + i * ticks.step);
    }
    fputs(")\n", script->file);
}

static bool fits_axis(double value, bool logarithmic) {
    return fabs(value) < 1e300 && (!logarithmic || value > 1e-300);
}

bool kn_series_point(const KnLinePlot *plot, const KnSeries *series, int i, double *x, double *y) {
    *x = series->x ? series->x[i] : i + 1;
    *y = series->y[i];
    return fits_axis(*x, plot->log_x) && fits_axis(*y, plot->log_y);
}

// A blank line is a gap in the curve.
void kn_script_series_data(KnScript *script, const KnLinePlot *plot) {
    double x, y;
    for (int s = 0; s < plot->n_series; s++) {
        const KnSeries *series = &plot->series[s];
        fprintf(script->file, "$series%d << END\n", s);
        for (int i = 0; i < series->count; i++) {
            bool shown = kn_series_point(plot, series, i, &x, &y);
            fprintf(script->file, shown ? "%.17g %.17g\n" : "\n", x, y);
        }
        fputs("END\n", script->file);
        for (int i = 0; series->labels && i < series->count; i++)
            if (kn_series_point(plot, series, i, &x, &y))
                kn_script_label(script, kn_text(series->labels[i], NAME_COLUMNS).text, x, y,
                                "center offset 0,1");
    }
}

char kn_series_mark(int index) {
    static const char marks[] = "ox+@%&=";
    return marks[index % (int)(sizeof marks - 1)];
}

static void write_style(KnScript *script, int index, KnMarks marks) {
    static const char *const styles[] = {"lines", "points", "linespoints"};
    static const int filled_shapes[] = {7, 5, 9, 13, 11};
    fprintf(script->file, " with %s linetype %d", styles[marks], index + 1);
    if (!script->for_terminal)
        fprintf(script->file, " linewidth 2 linecolor rgb '#%s'", COLOURS[index % N_COLOURS]);
    if (marks != KN_LINE && script->for_terminal)
        fprintf(script->file, " pointtype '%c'", kn_series_mark(index));
    else if (marks != KN_LINE)
        fprintf(script->file, " pointtype %d pointsize 1.4", filled_shapes[index % 5]);
}

void kn_script_series_clauses(KnScript *script, const KnLinePlot *plot, bool only_points) {
    for (int s = 0; s < plot->n_series; s++) {
        const KnSeries *series = &plot->series[s];
        fprintf(script->file, ", $series%d using 1:2", s);
        write_style(script, s, only_points || series->count == 1 ? KN_POINTS : series->marks);
        fputs(" title ", script->file);
        kn_script_text(script, kn_text(series->name, NAME_COLUMNS).text);
    }
}

static bool write_script(const KnScript *script, const char *path, const char *picture,
                         KnError *error) {
    FILE *file = fopen(path, "w");
    if (file) {
        fputs("picture = ", file);
        write_string(file, picture, false);
        fprintf(file, "\n%s\nunset output\n", script->commands);
    }
    return (file && fclose(file) == 0) || kn_file_error(error, path, "cannot be written");
}

// gnuplot's last line is its complaint; those before it quote the script.
static void explain_failure(const char *log, int status, KnError *error) {
    KnArray *messages = kn_read_file(log, MAX_OUTPUT_BYTES, error);
    const char *last = "";
    char *rest = NULL;
    for (char *line = messages ? strtok_r(messages->data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest))
        last = line;
    kn_file_error(error, "gnuplot", "exit status %d: %s", status, last);
}

/// Runs the script with its three files in `folder`. Leaves `error` empty if gnuplot is missing.
static KnArray *run_in(const char *folder, const KnScript *script, KnError *error) {
    enum { SCRIPT, PICTURE, LOG, N_FILES };
    char *paths[] = {kn_format("%s/script", folder), kn_format("%s/picture", folder),
                     kn_format("%s/log", folder)};
    KnArray *picture = NULL;
    if (write_script(script, paths[SCRIPT], paths[PICTURE], error)) {
        int status = kn_run((KnCommand){.argv = KN_ARGV("gnuplot", "-d", paths[SCRIPT]),
                                        .output = paths[LOG],
                                        .cpu_seconds = MAX_SECONDS});
        if (status == 0)
            picture = kn_read_file(paths[PICTURE], MAX_OUTPUT_BYTES, error);
        else if (status != KN_NOT_STARTED)
            explain_failure(paths[LOG], status, error);
    }
    for (int i = 0; i < N_FILES; i++) {
        unlink(paths[i]);
        kn_free(paths[i]);
    }
    return picture;
}

/// Runs and frees the script. The picture's bytes belong to the open scope.
static KnArray *run(KnScript *script, KnError *error) {
    const char *parent = getenv("TMPDIR");
    char *folder = kn_format("%s/kindling-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    KnArray *picture = NULL;
    if (fclose(script->file) == 0 && mkdtemp(folder)) {
        picture = run_in(folder, script, error);
        rmdir(folder);
    } else {
        kn_file_error(error, folder, "this temporary folder cannot be made");
    }
    kn_free(folder);
    free(script->commands);
    kn_free(script);
    return picture;
}

static void note(const char *consequence, const KnError *error) {
    static bool said_missing;
    fflush(stdout);
    if (*error->message) {
        fprintf(stderr, "Note: %s: %s\n", consequence, kn_text(error->message, KN_TEXT_SIZE).text);
    } else if (!said_missing) {
        fputs("Note: without gnuplot, no curves are drawn and no pictures are saved. "
              "See `make doctor`.\n",
              stderr);
        said_missing = true;
    }
}

static bool make_folder_of(const char *path, KnError *error) {
    char *folder = kn_strdup(path);
    char *slash = strrchr(folder, '/');
    if (slash)
        *slash = '\0';
    bool made = !slash || !*folder || kn_make_folders(folder, error);
    kn_free(folder);
    return made;
}

bool kn_script_save(KnScript *script, const char *path) {
    KnScope scope = kn_scope_open();
    KnError error = {""};
    KnArray *picture = run(script, &error);
    bool saved = picture && make_folder_of(path, &error) &&
                 kn_write_file(path, picture->data, picture->bytes, &error);
    if (saved)
        printf("%sSaved %s%s\n", kn_style(KN_DIM), kn_text(path, KN_TEXT_SIZE).text,
               kn_style(KN_PLAIN));
    else
        note("the picture was not saved", &error);
    kn_scope_close(scope);
    return saved;
}

static void print_without_padding(char *lines) {
    char *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        int length = (int)strlen(line);
        while (length > 0 && line[length - 1] == ' ')
            length--;
        if (length > 0)
            printf("%.*s\n", length, line);
    }
}

void kn_script_print(KnScript *script) {
    KnScope scope = kn_scope_open();
    KnError error = {""};
    KnArray *picture = run(script, &error);
    if (picture)
        print_without_padding(picture->data);
    else
        note("the picture was not drawn", &error);
    kn_scope_close(scope);
}

void kn_print_title(const char *title) {
    putchar('\n');
    if (title)
        printf("%s%s%s\n", kn_style(KN_BOLD), kn_text(title, kn_terminal_width() - 1).text,
               kn_style(KN_PLAIN));
}

void kn_print_omitted(int count, const char *where) {
    if (count > 0)
        printf("and %d more %s\n", count, where);
}
