#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "display/plot.h"
#include "milestone.h"
#include "profiling.h"

static const char *const KEYS[N_FIGURES] = {
    [LOSS] = "loss",
    [SPEED] = "tokens_per_second",
    [SPEED_LOW] = "tokens_per_second_low",
    [SPEED_HIGH] = "tokens_per_second_high",
    [PARAMETERS] = "parameters",
    [BYTES] = "bytes",
    [TRAINING_PEAK] = "training_peak_bytes",
    [DECODING_PEAK] = "decoding_peak_bytes",
    [GFLOP] = "training_gflop",
};

static const char *entries_path(int64_t gflop) {
    return output_path(NAME, kn_scope_format("entries-%lld.json", (long long)gflop));
}

static bool is_complete(const json_t *entries) {
    for (size_t i = 0; i < json_array_size(entries); i++)
        for (int key = 0; key < N_FIGURES; key++)
            if (!json_is_number(json_object_get(json_array_get(entries, i), KEYS[key])))
                return false;
    return json_is_array(entries);
}

json_t *read_entries(int64_t gflop) {
    const char *path = entries_path(gflop);
    if (access(path, F_OK) != 0)
        return json_array();
    json_t *entries = json_load_file(path, 0, NULL);
    if (!is_complete(entries)) {
        KnError error;
        kn_file_error(&error, path,
                      "is not a list of entries; mend it, or move it to start afresh");
        exit_with(&error);
    }
    return entries;
}

static void write_or_exit(const char *path, const char *text) {
    KnError error;
    if (!kn_write_file(path, text, strlen(text), &error))
        exit_with(&error);
}

void record_entry(json_t *entries, int64_t gflop, Figures figures, const char *source) {
    const char *copy =
        kn_scope_format("entry-%lld-%zu.c", (long long)gflop, json_array_size(entries) + 1);
    write_or_exit(output_path(NAME, copy), source);
    json_t *entry = json_pack("{s:s, s:s}", "source", copy, "seed", kn_option("SEED", "0"));
    for (int key = 0; key < N_FIGURES; key++)
        json_object_set_new(entry, KEYS[key], json_real(figures.of[key]));
    json_array_append_new(entries, entry);
    char *text = json_dumps(entries, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    write_or_exit(entries_path(gflop), kn_scope_format("%s\n", text));
    free(text);
}

// Row 0 is the baseline, and row i is entry number i.
typedef struct {
    int count;
    Figures *rows;
    const char **names;
    bool *on_front;
} Table;

// Speed is left out, since the entries were timed at different moments.
static void mark_front(Table table) {
    double(*costs)[2] = kn_scope_alloc(table.count * sizeof *costs);
    for (int i = 0; i < table.count; i++) {
        costs[i][0] = table.rows[i].of[LOSS];
        costs[i][1] = table.rows[i].of[BYTES];
    }
    kn_pareto_front((double *)costs, table.count, 2, table.on_front);
}

static Table table_of(const json_t *entries, Figures baseline) {
    int count = (int)json_array_size(entries) + 1;
    Table table = {count, kn_scope_alloc(count * sizeof(Figures)),
                   kn_scope_alloc(count * sizeof(char *)), kn_scope_alloc(count * sizeof(bool))};
    table.rows[0] = baseline;
    table.names[0] = "baseline";
    for (int i = 1; i < count; i++) {
        table.names[i] = kn_scope_format("entry %d", i);
        for (int key = 0; key < N_FIGURES; key++)
            table.rows[i].of[key] =
                json_number_value(json_object_get(json_array_get(entries, i - 1), KEYS[key]));
    }
    mark_front(table);
    return table;
}

static const char *markdown_of(Table table) {
    const char *text = "|            |   loss | tokens/s (95%)        | parameters |     MB | "
                       "train MB | decode MB |\n"
                       "|------------|-------:|-----------------------|-----------:|-------:|------"
                       "---:|----------:|\n";
    for (int i = 0; i < table.count; i++) {
        const double *of = table.rows[i].of;
        text = kn_scope_format(
            "%s| %-9s%c | %6.4f | %-21s | %10.0f | %6.3f | %8.1f | %9.2f |\n", text, table.names[i],
            table.on_front[i] ? '*' : ' ', of[LOSS],
            kn_scope_format("%.0f (%.0f-%.0f)", of[SPEED], of[SPEED_LOW], of[SPEED_HIGH]),
            of[PARAMETERS], 1e-6 * of[BYTES], 1e-6 * of[TRAINING_PEAK], 1e-6 * of[DECODING_PEAK]);
    }
    return kn_scope_format("%s\nA * marks the Pareto front of loss and size. The last two "
                           "columns are peak memory.\n",
                           text);
}

static void plot_against(Table table, Figure figure, const char *label, const char *file) {
    double *x = kn_scope_alloc(table.count * sizeof *x),
           *y = kn_scope_alloc(table.count * sizeof *y);
    for (int i = 0; i < table.count; i++) {
        x[i] = table.rows[i].of[figure];
        y[i] = table.rows[i].of[LOSS];
    }
    KnSeries points[] = {{"baseline", x, y, .count = 1, .marks = KN_POINTS},
                         {"yours", x + 1, y + 1, table.names + 1, table.count - 1, KN_POINTS}};
    kn_plot_lines((KnLinePlot){"Validation loss", output_path(NAME, file), .x_label = label,
                               .series = points, .n_series = 2, .log_x = true});
}

void report_entries(const json_t *entries, Figures baseline) {
    Table table = table_of(entries, baseline);
    plot_against(table, BYTES, "bytes", "size.png");
    plot_against(table, SPEED, "tokens a second", "speed.png");
    const char *text = markdown_of(table), *path = output_path(NAME, "report.md");
    write_or_exit(path, kn_scope_format("# Capstone\n\n%s\n![Loss and size](size.png)\n"
                                        "![Loss and speed](speed.png)\n",
                                        text));
    printf("\n%sSaved %s. This run is entry %d.\n", text, path, table.count - 1);
}
