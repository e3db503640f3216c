// Names the columns, and decides which is the label and which are left out.
#include <stdio.h>
#include <strings.h>

#include "csv_reader.h"
#include "memory.h"

enum { MIN_COUNTED_ROWS = 20 };

static void name_columns(Reader *reader) {
    reader->columns = kn_alloc((size_t)reader->n_columns * sizeof(Column));
    const char *heading = reader->header.cells;
    for (int c = 0; c < reader->n_columns; c++) {
        Column *column = &reader->columns[c];
        *column = (Column){.heading = heading ? heading : ""};
        column->name = *column->heading ? kn_strdup(heading) : kn_format("column %d", c + 1);
        heading = heading ? next_cell(heading) : NULL;
    }
}

/// Counts each column's cells by kind, and keeps the first of each kind.
static void survey(Reader *reader) {
    for (const Row *row = reader->rows; row < reader->rows + reader->n_rows; row++) {
        const char *cell = row->cells;
        for (int c = 0; c < reader->n_columns; c++, cell = next_cell(cell)) {
            CellKind kind = kn_csv_kind(cell);
            if (reader->columns[c].count[kind]++ == 0)
                reader->columns[c].first[kind] = (Sighting){cell, row->line};
        }
    }
}

/// How many columns `compare` finds to have this name. `*found` is the last of them.
static int count_named(const Reader *reader, const char *name,
                       int compare(const char *, const char *), Column **found) {
    int count = 0;
    for (int c = 0; c < reader->n_columns; c++) {
        if (compare(reader->columns[c].name, name) == 0) {
            *found = &reader->columns[c];
            count++;
        }
    }
    return count;
}

static void append(Fix *fix, const char *separator, const char *text) {
    size_t used = strlen(fix->text);
    if (snprintf(fix->text + used, sizeof fix->text - used, "%s%s", separator, text) >=
        (int)(sizeof fix->text - used))
        memcpy(fix->text + sizeof fix->text - sizeof "...", "...", sizeof "...");
}

/// Appends a column's name if that is safe to paste into a shell, and otherwise its number.
static void append_column(const Reader *reader, Fix *fix, const char *separator,
                          const Column *column) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    char number[16];
    snprintf(number, sizeof number, "%d", (int)(column - reader->columns) + 1);
    size_t length = strspn(column->name, safe);
    Column *found;
    bool by_name = length <= 30 && !column->name[length] &&
                   count_named(reader, column->name, strcmp, &found) == 1;
    append(fix, separator, by_name ? column->name : number);
}

Fix kn_csv_fix(const Reader *reader, FixKind kind, const Column *column) {
    static const Fix starts[] = {{"LABEL="}, {"IGNORE="}, {"TEXT="}};
    Fix fix = starts[kind];
    append_column(reader, &fix, "", column);
    for (const Column *other = reader->columns; other < reader->columns + reader->n_columns;
         other++) {
        bool named = kind == FIX_TEXT ? other->told_text : other->role == IGNORED;
        if (named && other != column && kind != FIX_LABEL)
            append_column(reader, &fix, ",", other);
    }
    return fix;
}

static void refuse_name(Reader *reader, const char *option, const char *name) {
    Fix names = {""};
    for (int c = 0; c < reader->n_columns; c++)
        append(&names, c ? ", " : "", reader->columns[c].name);
    kn_file_error(reader->error, reader->path,
                  "%s= names \"%.60s\", but there is no such column; give a number from 1 to %d, "
                  "or one of: %s",
                  option, name, reader->n_columns, names.text);
}

/// The column with this name, or this name in another case, or this number; or NULL and an error.
static Column *find_column(Reader *reader, const char *option, const char *name) {
    Column *found = NULL;
    int count = count_named(reader, name, strcmp, &found);
    if (count == 0)
        count = count_named(reader, name, strcasecmp, &found);
    if (count == 1)
        return found;
    double number = kn_csv_number(name, '.');
    if (kn_csv_kind(name) == CELL_PLAIN && number >= 1 && number <= reader->n_columns)
        return &reader->columns[(int)number - 1];
    if (count == 0)
        refuse_name(reader, option, name);
    else
        kn_file_error(reader->error, reader->path,
                      "%d columns are called \"%.60s\"; give a number, such as %s=%d", count, name,
                      option, (int)(found - reader->columns) + 1);
    return NULL;
}

static void set_ignored(Column *column) {
    column->role = IGNORED;
}

static void set_text(Column *column) {
    column->told_text = true;
}

static bool apply_list(Reader *reader, const char *option, const char *list, void set(Column *)) {
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ",");
        char *name = kn_format("%.*s", (int)length, list);
        Column *column = find_column(reader, option, name);
        kn_free(name);
        if (!column)
            return false;
        set(column);
        list += length;
    }
    return true;
}

static bool is_empty(const Reader *reader, const Column *column) {
    return column->count[CELL_MISSING] == reader->n_rows;
}

/// Takes the last column, unless the name of another says that it is the label.
static bool choose_default_label(Reader *reader) {
    static const char *const names[] = {"label", "class", "target", NULL};
    const Column *named = NULL;
    for (Column *column = reader->columns; column < reader->columns + reader->n_columns; column++) {
        if (column->role == IGNORED || (!*column->heading && is_empty(reader, column)))
            continue;
        reader->label = column;
        named = kn_csv_is_one_of(column->name, names) ? column : named;
    }
    if (named && named != reader->label)
        return REFUSE(reader,
                      "the label could be \"%s\" or the last column, \"%.60s\"; say which with %s "
                      "or %s",
                      named->name, reader->label->name, kn_csv_fix(reader, FIX_LABEL, named).text,
                      kn_csv_fix(reader, FIX_LABEL, reader->label).text);
    return reader->label || REFUSE(reader, "has no column left to be the label");
}

static bool choose_label(Reader *reader) {
    if (*reader->options.label)
        reader->label = find_column(reader, "LABEL", reader->options.label);
    else if (!choose_default_label(reader))
        return false;
    if (!reader->label)
        return false;
    if (reader->label->role == IGNORED)
        return REFUSE(reader, "LABEL= and IGNORE= both name \"%.60s\"", reader->label->name);
    reader->label->role = LABEL;
    return true;
}

/// Whether the first column runs 0, 1, 2... or 1, 2, 3..., for too long to be chance.
static bool first_column_counts(const Reader *reader) {
    double start = kn_csv_number(reader->rows[0].cells, '.');
    for (int i = 0; i < reader->n_rows; i++)
        if (kn_csv_number(reader->rows[i].cells, '.') != start + i)
            return false;
    return (start == 0 || start == 1) && reader->n_rows >= MIN_COUNTED_ROWS;
}

/// In a file sorted by class, a row's number gives its class away, and teaches nothing.
static bool is_index(const Reader *reader, const Column *column) {
    if (strcmp(column->heading, "Unnamed: 0") == 0) // an index that pandas has read back
        return true;
    if (column != reader->columns || reader->n_columns < 3)
        return false;
    return (reader->header.cells && !*column->heading) || first_column_counts(reader);
}

static void leave_out_useless(Reader *reader) {
    int n_empty = 0;
    for (Column *column = reader->columns; column < reader->columns + reader->n_columns; column++) {
        if (column->role != FEATURE || column->told_text)
            continue;
        if (is_empty(reader, column)) {
            column->role = LEFT_OUT;
            n_empty++;
        } else if (is_index(reader, column)) {
            column->role = LEFT_OUT;
            kn_csv_note(reader, "left out \"%.60s\", which is an index of the rows", column->name);
        }
    }
    if (n_empty > 0)
        kn_csv_note(reader, "left out %d column%s with no values", n_empty, n_empty > 1 ? "s" : "");
}

bool kn_csv_assign_roles(Reader *reader) {
    name_columns(reader);
    survey(reader);
    if (!apply_list(reader, "IGNORE", reader->options.ignore, set_ignored) ||
        !apply_list(reader, "TEXT", reader->options.text, set_text) || !choose_label(reader))
        return false;
    leave_out_useless(reader);
    return true;
}
