/// The state that the CSV reader's steps share. Use csv.h; only the roster of `make grade`,
/// which is not a table of numbers, takes the first step alone.
///
///     csv_split.c     bytes to rows of cells
///     csv_layout.c    which rows are the table, and whether the first is a header
///     csv_columns.c   what each column is for
///     csv_values.c    whether it holds numbers or categories, and which
///     csv.c           the table
///
/// A step returns false after filling the error. kn_read_csv frees the reader on every path.
#pragma once

#include <string.h>

#include "csv.h"
#include "csv_cell.h"

/// A row with something in it. Blank rows are never stored.
typedef struct {
    const char *cells; ///< strings, end to end
    int line;          ///< where it starts in the file, from 1
    int n_cells;
    int n_filled; ///< cells that are not empty
    int extent;   ///< cells up to the last of those
} Row;

typedef struct {
    char *text; ///< owns every cell
    Row *rows;
    int n_rows;
    char separator;
    bool unfinished; ///< no line end follows the last row, so it may have been cut short
} Sheet;

/// A cell and its line, kept for a message. `text` is NULL if there was no such cell.
typedef struct {
    const char *text;
    int line;
} Sighting;

typedef struct {
    Sighting first;
    double number; ///< its value, in a column of numbers
    int count;
} Category;

typedef enum { FEATURE, LABEL, IGNORED, LEFT_OUT } Role;

typedef struct {
    const char *heading; ///< as in the file; "" if it has none
    char *name;          ///< the heading, or "column 3"
    Role role;
    bool told_text; ///< named in the `text` option
    bool numeric;
    int count[CELL_KINDS];
    Sighting first[CELL_KINDS];
    Category *categories; ///< in order; for the label and for columns of text
    int n_categories;
} Column;

typedef struct {
    const char *path;
    KnCsvOptions options; ///< with "" in place of NULL
    KnError *error;
    char *notes;
    Sheet sheet;
    Row header; ///< its cells are NULL if there is none
    Row *rows;  ///< the data: part of sheet.rows
    int n_rows;
    Column *columns;
    int n_columns;
    Column *label;
    char mark; ///< the decimal mark
} Reader;

#define REFUSE(reader, ...) (kn_file_error((reader)->error, (reader)->path, __VA_ARGS__), false)

static inline const char *next_cell(const char *cell) {
    while (*cell)
        cell++;
    return cell + 1;
}

static inline const char *cell_at(const Row *row, int column) {
    const char *cell = row->cells;
    while (column-- > 0)
        cell = next_cell(cell);
    return cell;
}

static inline bool is_used(const Column *column) {
    return column->role == FEATURE || column->role == LABEL;
}

static inline bool is_missing(const Column *column, const char *cell) {
    if (column->told_text)
        return !*cell;
    CellKind kind = kn_csv_kind(cell);
    return kind == CELL_MISSING || (kind == CELL_DASH && column->numeric);
}

// The steps, in order.
bool kn_csv_split(Reader *reader);
bool kn_csv_find_table(Reader *reader);
bool kn_csv_assign_roles(Reader *reader);
bool kn_csv_find_values(Reader *reader);

/// Adds a line to the table's notes.
KN_PRINTF(2) void kn_csv_note(Reader *reader, const char *format, ...);

/// The number of cells that the rows near the top agree on, and how many rows have it.
typedef struct {
    int n_cells;
    int n_rows;
} Width;

Width kn_csv_usual_width(const Sheet *sheet);

/// An option as the user would type it: "IGNORE=id,name".
typedef struct {
    char text[160];
} Fix;

typedef enum { FIX_LABEL, FIX_IGNORE, FIX_TEXT } FixKind;

/// The option that applies to `column` and to those that it names already.
Fix kn_csv_fix(const Reader *reader, FixKind kind, const Column *column);

/// Where `cell` is among the column's categories, or where it would be inserted.
int kn_csv_category(const Reader *reader, const Column *column, const char *cell);
