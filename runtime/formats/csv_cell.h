/// What one cell of a CSV file holds. Private to the CSV reader. Nothing here uses the locale.
#pragma once

#include <stdbool.h>

typedef enum {
    CELL_MISSING,  ///< empty, NA, ?
    CELL_DASH,     ///< "-" or "None": missing among numbers, but a value among text
    CELL_TEXT,     ///< none of the others
    CELL_QUANTITY, ///< a number with something attached: "5 kg", "$3", "12%"
    CELL_PLAIN,    ///< a number with no mark in it: "12". All from here on are numbers.
    CELL_POINT,    ///< a number only if the decimal mark is a point: "1.5", "1,234.5"
    CELL_COMMA,    ///< a number only if it is a comma: "1,5", "1.234,5"
    CELL_EITHER,   ///< a different number under each: "1.234", "1,234"
    CELL_KINDS,
} CellKind;

CellKind kn_csv_kind(const char *cell);

static inline bool kn_csv_is_number(const char *cell) {
    return kn_csv_kind(cell) >= CELL_PLAIN;
}

/// The cell's value with '.' or ',' as the decimal `mark`, or NaN if it is not such a number.
/// The other mark, a space or an apostrophe may stand between groups of three digits.
double kn_csv_number(const char *cell, char mark);

/// Whether `cell` is in a list that ends with NULL, whatever the case of its letters.
bool kn_csv_is_one_of(const char *cell, const char *const *words);
