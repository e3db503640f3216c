/// Reads a CSV file, as a spreadsheet, pandas or R saves it, into a table to classify.
///
///     KnError error;
///     KnTable *table = kn_read_csv("iris.csv", (KnCsvOptions){.label = "species"}, &error);
///     if (!table)
///         fprintf(stderr, "%s\n", error.message);
///
/// A column of numbers is one feature. A column of text is one 0/1 feature for each of its values,
/// named "colour=red". A missing cell (empty, NA, ?, ...) is NaN, in all of its column's features:
/// the caller fills it in, from the training rows alone. Where a file can be read in two ways, the
/// error names the option that settles it. docs/csv.md has the rules.
#pragma once

#include <stdint.h>

#include "array.h"
#include "error.h"

enum {
    KN_CSV_MAX_BYTES = 1 << 29,
    KN_CSV_MAX_VALUES = 1 << 28, ///< rows times features
    KN_CSV_MAX_ROWS = 1 << 24,
    KN_CSV_MAX_COLUMNS = 1 << 16,
    KN_CSV_MAX_CATEGORIES = 100, ///< different values in a feature column of text
    KN_CSV_MAX_CLASSES = 1000,
};

/// Each is the text that a user typed after LABEL=, IGNORE=, TEXT=, DECIMAL= or HEADER=, which is
/// how errors spell them. The reader checks them. NULL and "" mean the default.
/// A column is given by its name, or by its number from 1.
typedef struct {
    const char *label;   ///< the column to predict; by default the last that is not ignored
    const char *ignore;  ///< columns to leave out, with commas between them
    const char *text;    ///< columns to read as text although they hold numbers, likewise
    const char *decimal; ///< "point" or "comma"; by default the numbers must show which
    const char *header;  ///< "yes" or "no"; by default the first row must show which
} KnCsvOptions;

/// A counted object (object.h). It holds its arrays and strings.
typedef struct {
    KnObject object;
    KnArray *features; ///< (rows, n_features) float32: finite, or NaN where a cell is missing
    KnArray *labels;   ///< (rows) int64, from 0 to n_classes - 1
    int n_features;
    int n_classes;
    char **feature_names;
    char **class_names; ///< numbers in order of value, text in order of bytes
    char *label_name;
    int64_t n_missing; ///< cells that were missing
    char *notes;       ///< to show the user: a line for each thing left out or assumed, or ""
} KnTable;

/// A table with at least one feature and two classes; or NULL, with `error` filled.
/// Its names are UTF-8 without control characters.
KnTable *kn_read_csv(const char *path, KnCsvOptions options, KnError *error);
