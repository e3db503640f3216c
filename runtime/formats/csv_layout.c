// Finds the table in a sheet: below any title, above any footer, with or without a header.
#include "csv_reader.h"
#include "memory.h"

enum { SAMPLE_ROWS = 1000, MAX_FOOTER_ROWS = 10 };

static const char *first_filled(const Row *row) {
    const char *cell = row->cells;
    while (!*cell)
        cell++;
    return cell;
}

/// Titles and footnotes fill half of the table's width at most. So may a row of data with gaps,
/// but that has all its separators, and most likely starts with a number or ends with a label.
static bool is_remark(const Row *row, int n_cells, int most_filled) {
    bool could_be_data =
        row->n_cells == n_cells && (row->extent == n_cells || kn_csv_is_number(first_filled(row)));
    return 2 * row->n_filled <= most_filled && !could_be_data;
}

static void skip_title(Reader *reader, int n_cells) {
    int most_filled = 0, n = 0;
    for (int i = 0; i < reader->n_rows && i < SAMPLE_ROWS; i++)
        if (reader->rows[i].n_cells == n_cells && reader->rows[i].n_filled > most_filled)
            most_filled = reader->rows[i].n_filled;
    while (is_remark(&reader->rows[n], n_cells, most_filled)) // stops at the fullest row
        n++;
    if (n > 0)
        kn_csv_note(reader, "skipped what is above line %d as a title (\"%.60s\")",
                    reader->rows[n].line, first_filled(reader->rows));
    reader->rows += n;
    reader->n_rows -= n;
}

static bool any_row_has(const Row *rows, int n_rows, int column, const char *text) {
    for (int i = 0; i < n_rows; i++)
        if (column < rows[i].n_cells && strcmp(cell_at(&rows[i], column), text) == 0)
            return true;
    return false;
}

/// Whether the last row starts with "Total" or the like, in a column where that is not a value.
static bool ends_with_totals(const Reader *reader) {
    static const char *const words[] = {"total", "total:",  "totals", "grand total",
                                        "sum",   "average", "mean",   NULL};
    const Row *last = &reader->rows[reader->n_rows - 1];
    const char *cell = first_filled(last);
    int column = (int)(cell - last->cells); // each empty cell is one byte
    return kn_csv_is_one_of(cell, words) &&
           !any_row_has(reader->rows, reader->n_rows - 1, column, cell);
}

/// One cell of text, unless it could be the start of a row that was cut short.
static bool ends_with_footnote(const Reader *reader) {
    const Row *last = &reader->rows[reader->n_rows - 1];
    bool cut = reader->sheet.unfinished && last == &reader->sheet.rows[reader->sheet.n_rows - 1] &&
               last->line == last[-1].line + 1;
    return last->n_filled == 1 && !kn_csv_is_number(first_filled(last)) && !cut;
}

static void skip_footer(Reader *reader) {
    for (int n = 0; n < MAX_FOOTER_ROWS && reader->n_rows > 2; n++) {
        if (!ends_with_footnote(reader) && !ends_with_totals(reader))
            return;
        const Row *last = &reader->rows[--reader->n_rows];
        kn_csv_note(reader, "skipped line %d as a footer (\"%.60s\")", last->line,
                    first_filled(last));
    }
}

static bool refuse_row(Reader *reader, const Row *row, int n_cells) {
    const char *advice = "";
    if (row->n_cells > n_cells)
        advice = "; a cell with the separator in it needs quotes";
    else if (row == &reader->rows[reader->n_rows - 1])
        advice = "; was the file cut short?";
    else if (row == reader->rows)
        advice = "; name every column, or delete the line if it is a title";
    return REFUSE(reader, "line %d has %d cell%s where other lines have %d%s", row->line,
                  row->n_cells, row->n_cells == 1 ? "" : "s", n_cells, advice);
}

/// Counts the columns up to the last with anything in it. Rows may differ only beyond that.
static bool count_columns(Reader *reader, int n_cells) {
    const Row *end = reader->rows + reader->n_rows;
    for (const Row *row = reader->rows; row < end; row++)
        if (row->n_cells == n_cells && row->extent > reader->n_columns)
            reader->n_columns = row->extent;
    for (const Row *row = reader->rows; row < end; row++)
        if (row->n_cells != n_cells && row->extent != reader->n_columns)
            return refuse_row(reader, row, n_cells);
    return true;
}

static bool same_cells(const Row *a, const Row *b, int n_columns) {
    const char *x = a->cells, *y = b->cells;
    for (int c = 0; c < n_columns; c++, x = next_cell(x), y = next_cell(y))
        if (strcmp(x, y) != 0)
            return false;
    return true;
}

/// What lies below one cell of the first row.
typedef struct {
    int lead;    ///< numbers, less cells of text
    bool recurs; ///< the cell itself
} Below;

/// (n_columns), for the caller to free.
static Below *look_below(const Reader *reader) {
    Below *below = kn_alloc_zeroed((size_t)reader->n_columns * sizeof *below);
    for (int i = 1; i < reader->n_rows && i < SAMPLE_ROWS; i++) {
        if (same_cells(reader->rows, &reader->rows[i], reader->n_columns))
            continue;
        const char *top = reader->rows[0].cells, *cell = reader->rows[i].cells;
        for (int c = 0; c < reader->n_columns; c++, top = next_cell(top), cell = next_cell(cell)) {
            CellKind kind = kn_csv_kind(cell);
            below[c].lead += (kind >= CELL_PLAIN) - (kind == CELL_TEXT);
            below[c].recurs |= strcmp(top, cell) == 0;
        }
    }
    return below;
}

/// The cells of the first row, counted by what they suggest.
typedef struct {
    int names;     ///< text above numbers: a header
    int unique;    ///< text that is not found below: probably a header
    int recurring; ///< text that is: probably data
    int numbers;   ///< data, unless...
    int counting;  ///< ...they run 0, 1, 2, as pandas names columns
} Clues;

static Clues first_row_clues(const Reader *reader) {
    Below *below = look_below(reader);
    Clues clues = {0};
    const char *cell = reader->rows[0].cells;
    for (int c = 0; c < reader->n_columns; c++, cell = next_cell(cell)) {
        CellKind kind = kn_csv_kind(cell);
        if (kind >= CELL_PLAIN) {
            clues.counting += kn_csv_number(cell, '.') == clues.numbers;
            clues.numbers++;
        } else if (kind >= CELL_TEXT) {
            clues.names += below[c].lead > 0;
            clues.unique += !below[c].recurs;
            clues.recurring += below[c].recurs;
        }
    }
    kn_free(below);
    return clues;
}

static bool decide_header(Reader *reader, bool *has_header) {
    *has_header = strcmp(reader->options.header, "yes") == 0;
    if (*reader->options.header)
        return true;
    Clues clues = first_row_clues(reader);
    *has_header = clues.numbers == 0 && (clues.names > 0 || clues.recurring == 0);
    if (*has_header)
        return true;
    if (clues.names > 0 || clues.unique > 0 ||
        (clues.numbers > 1 && clues.counting == clues.numbers))
        return REFUSE(reader,
                      "line %d could be column names or data; say which with HEADER=yes or "
                      "HEADER=no",
                      reader->rows[0].line);
    kn_csv_note(reader, "read line %d as data; if it holds column names, use HEADER=yes",
                reader->rows[0].line);
    return true;
}

/// Takes the header off the rows, with the copies that joining files leaves.
static void take_header(Reader *reader) {
    reader->header = reader->rows[0];
    int kept = 0;
    for (int i = 1; i < reader->n_rows; i++)
        if (!same_cells(&reader->header, &reader->rows[i], reader->n_columns))
            reader->rows[kept++] = reader->rows[i];
    if (kept < reader->n_rows - 1)
        kn_csv_note(reader, "skipped the header where it is repeated");
    reader->n_rows = kept;
}

bool kn_csv_find_table(Reader *reader) {
    int n_cells = kn_csv_usual_width(&reader->sheet).n_cells;
    if (n_cells < 2)
        return REFUSE(reader, "has one column; a table needs features and a label, with commas, "
                              "semicolons or tabs between them");
    reader->rows = reader->sheet.rows;
    reader->n_rows = reader->sheet.n_rows;
    skip_title(reader, n_cells);
    skip_footer(reader);
    bool has_header;
    if (!count_columns(reader, n_cells) || !decide_header(reader, &has_header))
        return false;
    if (has_header)
        take_header(reader);
    return reader->n_rows > 0 || REFUSE(reader, "has column names but no rows below them");
}
