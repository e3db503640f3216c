// Runs the steps that csv_reader.h lists, and fills the table.
#include "csv.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "csv_reader.h"
#include "memory.h"

enum { MAX_NOTE_BYTES = 2000, MIN_TOTALLED_ROWS = 5 };

void kn_csv_note(Reader *reader, const char *format, ...) {
    char line[KN_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    char *before = reader->notes;
    if (strlen(before) > MAX_NOTE_BYTES)
        return;
    reader->notes = kn_format("%s%s\n", before, line);
    kn_free(before);
}

static void free_names(char **names, int count) {
    for (int i = 0; i < count; i++)
        kn_free(names[i]);
    kn_free(names);
}

static void destroy_table(void *object) {
    KnTable *table = object;
    kn_release(table->features);
    kn_release(table->labels);
    free_names(table->feature_names, table->n_features);
    free_names(table->class_names, table->n_classes);
    kn_free(table->label_name);
    kn_free(table->notes);
}

static int features_of(const Column *column) {
    if (column->role != FEATURE)
        return 0;
    return column->numeric ? 1 : column->n_categories;
}

static bool count_features(Reader *reader, int *count) {
    *count = 0;
    for (int c = 0; c < reader->n_columns; c++)
        *count += features_of(&reader->columns[c]);
    if (*count == 0)
        return REFUSE(reader, "has no column to learn from beside the label \"%.60s\"",
                      reader->label->name);
    if ((int64_t)*count * reader->n_rows > KN_CSV_MAX_VALUES)
        return REFUSE(reader, "has %d rows of %d features, and the limit is %d values in all",
                      reader->n_rows, *count, KN_CSV_MAX_VALUES);
    return true;
}

static char **name_features(const Reader *reader, int count) {
    char **names = kn_alloc((size_t)count * sizeof *names), **next = names;
    for (int c = 0; c < reader->n_columns; c++) {
        const Column *column = &reader->columns[c];
        for (int i = 0; i < features_of(column); i++)
            *next++ = column->numeric
                          ? kn_strdup(column->name)
                          : kn_format("%s=%s", column->name, column->categories[i].first.text);
    }
    return names;
}

static char **name_classes(const Column *label) {
    char **names = kn_alloc((size_t)label->n_categories * sizeof *names);
    for (int i = 0; i < label->n_categories; i++) {
        const Category *class = &label->categories[i];
        names[i] = label->numeric ? kn_format("%lld", (long long)class->number)
                                  : kn_strdup(class->first.text);
    }
    return names;
}

static KnTable *new_table(const Reader *reader, int n_features) {
    KnTable *table = kn_object_new(sizeof *table, destroy_table);
    table->features = kn_retain(kn_array_new(KN_FLOAT32, KN_SHAPE(reader->n_rows, n_features)));
    table->labels = kn_retain(kn_array_new(KN_INT64, KN_SHAPE(reader->n_rows)));
    table->n_features = n_features;
    table->n_classes = reader->label->n_categories;
    table->feature_names = name_features(reader, n_features);
    table->class_names = name_classes(reader->label);
    table->label_name = kn_strdup(reader->label->name);
    table->notes = kn_strdup(reader->notes);
    return table;
}

/// Writes one cell's features_of(column) values.
static void encode(const Reader *reader, const Column *column, const char *cell, float *out) {
    if (column->numeric) {
        *out = (float)kn_csv_number(cell, reader->mark); // all that is not a number is missing
        return;
    }
    bool missing = is_missing(column, cell);
    for (int i = 0; i < column->n_categories; i++)
        out[i] = missing ? NAN : 0;
    if (!missing)
        out[kn_csv_category(reader, column, cell)] = 1;
}

static bool fill_row(Reader *reader, KnTable *table, int64_t i) {
    float *out = (float *)table->features->data + i * table->n_features;
    const char *cell = reader->rows[i].cells;
    for (int c = 0; c < reader->n_columns; c++, cell = next_cell(cell)) {
        const Column *column = &reader->columns[c];
        if (column->role == LABEL)
            ((int64_t *)table->labels->data)[i] = kn_csv_category(reader, column, cell);
        if (features_of(column) == 0)
            continue;
        encode(reader, column, cell, out);
        if (isinf(*out))
            return REFUSE(reader,
                          "line %d, column \"%.60s\": \"%.40s\" is too large for float32, which "
                          "ends at 3.4e38",
                          reader->rows[i].line, column->name, cell);
        table->n_missing += isnan(*out) != 0;
        out += features_of(column);
    }
    return true;
}

/// Whether a feature's last value is the sum of the rest, and larger than any of them.
static bool ends_with_sum(const KnTable *table, int64_t n_rows, int feature) {
    const float *values = (const float *)table->features->data + feature;
    double last = values[(n_rows - 1) * table->n_features], sum = 0;
    for (int64_t i = 0; i < n_rows - 1; i++) {
        double value = values[i * table->n_features];
        if (fabs(value) >= fabs(last))
            return false;
        sum += isnan(value) ? 0 : value;
    }
    return fabs(sum - last) < 1e-5 * fabs(last);
}

/// Catches a row of totals whatever it is called.
static bool check_no_totals(Reader *reader, const KnTable *table) {
    int numeric = 0, sums = 0, feature = 0;
    for (int c = 0; c < reader->n_columns; feature += features_of(&reader->columns[c++])) {
        if (reader->columns[c].role == FEATURE && reader->columns[c].numeric) {
            numeric++;
            sums += ends_with_sum(table, reader->n_rows, feature);
        }
    }
    return reader->n_rows < MIN_TOTALLED_ROWS || 2 * sums <= numeric ||
           REFUSE(reader, "line %d holds the totals of the lines above it; delete it",
                  reader->rows[reader->n_rows - 1].line);
}

static KnTable *make_table(Reader *reader) {
    int n_features;
    if (!count_features(reader, &n_features))
        return NULL;
    KnTable *table = new_table(reader, n_features);
    for (int i = 0; i < reader->n_rows; i++)
        if (!fill_row(reader, table, i))
            return NULL;
    return check_no_totals(reader, table) ? table : NULL;
}

static bool check_choice(Reader *reader, const char *option, const char *given, const char *a,
                         const char *b) {
    return !*given || strcmp(given, a) == 0 || strcmp(given, b) == 0 ||
           REFUSE(reader, "%s= takes %s or %s, not \"%.40s\"", option, a, b, given);
}

static bool check_options(Reader *reader) {
    KnCsvOptions *options = &reader->options;
    const char **all[] = {&options->label, &options->ignore, &options->text, &options->decimal,
                          &options->header};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        *all[i] = *all[i] ? *all[i] : "";
    return check_choice(reader, "DECIMAL", options->decimal, "point", "comma") &&
           check_choice(reader, "HEADER", options->header, "yes", "no");
}

static void free_reader(Reader *reader) {
    for (int c = 0; reader->columns && c < reader->n_columns; c++) {
        kn_free(reader->columns[c].name);
        kn_free(reader->columns[c].categories);
    }
    kn_free(reader->columns);
    kn_free(reader->sheet.rows);
    kn_free(reader->sheet.text);
    kn_free(reader->notes);
}

KnTable *kn_read_csv(const char *path, KnCsvOptions options, KnError *error) {
    KnScope scope = kn_scope_open();
    Reader reader = {.path = path, .options = options, .error = error, .notes = kn_strdup("")};
    bool understood = check_options(&reader) && kn_csv_split(&reader) &&
                      kn_csv_find_table(&reader) && kn_csv_assign_roles(&reader) &&
                      kn_csv_find_values(&reader);
    KnTable *table = understood ? make_table(&reader) : NULL;
    free_reader(&reader);
    return kn_scope_return(scope, table);
}
