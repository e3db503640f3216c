// Decides whether each column holds numbers or categories, finds the decimal mark, and collects
// the categories. Most of this file refuses what would otherwise be misread in silence.
#include <math.h>
#include <strings.h>

#include "csv_reader.h"
#include "memory.h"

enum { FEW_CATEGORIES = 20 };

static Sighting earlier(Sighting a, Sighting b) {
    return !b.text || (a.text && a.line <= b.line) ? a : b;
}

/// How to do without a column.
static Fix avoid(const Reader *reader, const Column *column) {
    return column->role == LABEL ? (Fix){"LABEL=name"} : kn_csv_fix(reader, FIX_IGNORE, column);
}

/// A column with some text is text only if fewer than a tenth of its cells look like numbers.
static bool decide_type(Reader *reader, Column *column) {
    const int *count = column->count;
    int numbers = count[CELL_PLAIN] + count[CELL_POINT] + count[CELL_COMMA] + count[CELL_EITHER];
    Sighting odd = earlier(column->first[CELL_TEXT], column->first[CELL_QUANTITY]);
    column->numeric = numbers > 0 && !odd.text;
    if (!odd.text || 9 * (numbers + count[CELL_QUANTITY]) < count[CELL_TEXT])
        return true;
    return REFUSE(reader,
                  "line %d, column \"%.60s\": \"%.60s\" is not a plain number; correct it, or use "
                  "%s if the column holds categories, or %s",
                  odd.line, column->name, odd.text, kn_csv_fix(reader, FIX_TEXT, column).text,
                  avoid(reader, column).text);
}

/// The first cell of a kind in any column of numbers.
static Sighting first_number(const Reader *reader, CellKind kind) {
    Sighting first = {0};
    for (int c = 0; c < reader->n_columns; c++) {
        const Column *column = &reader->columns[c];
        if (column->numeric)
            first = earlier(first, column->first[kind]);
    }
    return first;
}

static bool decide_mark(Reader *reader) {
    reader->mark = strcmp(reader->options.decimal, "comma") == 0 ? ',' : '.';
    if (*reader->options.decimal)
        return true;
    Sighting point = first_number(reader, CELL_POINT), comma = first_number(reader, CELL_COMMA);
    Sighting either = first_number(reader, CELL_EITHER);
    if (!point.text && either.text && reader->sheet.separator == ',' && strchr(either.text, '.'))
        point = either; // between commas, 1.234 is what it seems
    if (point.text && comma.text)
        return REFUSE(reader,
                      "\"%.40s\" on line %d has a decimal point, but \"%.40s\" on line %d has a "
                      "decimal comma; correct one, or use DECIMAL=point or DECIMAL=comma",
                      point.text, point.line, comma.text, comma.line);
    if (either.text && !point.text && !comma.text)
        return REFUSE(reader,
                      "line %d: \"%.40s\" could be %.15g or %.15g; name the decimal mark with "
                      "DECIMAL=point or DECIMAL=comma",
                      either.line, either.text, kn_csv_number(either.text, '.'),
                      kn_csv_number(either.text, ','));
    reader->mark = comma.text ? ',' : '.';
    if (either.text && !strchr(either.text, reader->mark))
        kn_csv_note(reader, "read \"%.40s\" on line %d as %.15g, since the decimal mark is '%c'",
                    either.text, either.line, kn_csv_number(either.text, reader->mark),
                    reader->mark);
    return true;
}

/// With the mark given, the numbers that need the other one are mistakes.
static bool check_mark(Reader *reader) {
    Sighting other = first_number(reader, reader->mark == '.' ? CELL_COMMA : CELL_POINT);
    return !other.text || REFUSE(reader, "line %d: \"%.40s\" is not a number with DECIMAL=%s",
                                 other.line, other.text, reader->options.decimal);
}

static int compare(const Column *column, const Category *category, const char *cell,
                   double number) {
    if (column->numeric)
        return (category->number > number) - (category->number < number);
    return strcmp(category->first.text, cell);
}

int kn_csv_category(const Reader *reader, const Column *column, const char *cell) {
    double number = column->numeric ? kn_csv_number(cell, reader->mark) : 0;
    int low = 0, high = column->n_categories;
    while (low < high) {
        int middle = (low + high) / 2;
        if (compare(column, &column->categories[middle], cell, number) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void count_category(const Reader *reader, Column *column, Sighting cell) {
    double number = kn_csv_number(cell.text, reader->mark);
    int at = kn_csv_category(reader, column, cell.text), n = column->n_categories;
    if (at == n || compare(column, &column->categories[at], cell.text, number) != 0) {
        column->categories = kn_realloc(column->categories, (size_t)(n + 1) * sizeof(Category));
        memmove(&column->categories[at + 1], &column->categories[at],
                (size_t)(n - at) * sizeof(Category));
        column->categories[at] = (Category){.first = cell, .number = number};
        column->n_categories++;
    }
    column->categories[at].count++;
}

static int category_limit(const Column *column) {
    return column->role == LABEL ? KN_CSV_MAX_CLASSES : KN_CSV_MAX_CATEGORIES;
}

/// Collects each column's categories, up to one more than its limit.
static bool collect_categories(Reader *reader) {
    for (const Row *row = reader->rows; row < reader->rows + reader->n_rows; row++) {
        const char *cell = row->cells;
        for (int c = 0; c < reader->n_columns; c++, cell = next_cell(cell)) {
            Column *column = &reader->columns[c];
            bool wanted = column->role == LABEL || (column->role == FEATURE && !column->numeric);
            if (!wanted || column->n_categories > category_limit(column))
                continue;
            if (!is_missing(column, cell))
                count_category(reader, column, (Sighting){cell, row->line});
            else if (column->role == LABEL)
                return REFUSE(reader,
                              "line %d has no label: column \"%.60s\" holds \"%s\"; fill it in, "
                              "delete the row, or choose another column with LABEL=name",
                              row->line, column->name, cell);
        }
    }
    return true;
}

/// Whether the values recur too seldom to be categories: fewer than `repeats` times each.
static bool is_too_varied(const Reader *reader, const Column *column, int repeats) {
    int n = column->n_categories, present = reader->n_rows - column->count[CELL_MISSING];
    return n > category_limit(column) ||
           (n > FEW_CATEGORIES && n * repeats > present && !column->told_text);
}

static bool check_variety(Reader *reader, const Column *column) {
    if (!is_too_varied(reader, column, 2))
        return true;
    bool over = column->n_categories > category_limit(column);
    return REFUSE(reader,
                  "column \"%.60s\" has %s%d different values in %d rows, so it looks like names, "
                  "dates or identifiers, not categories; use %s",
                  column->name, over ? "more than " : "", column->n_categories - over,
                  reader->n_rows, avoid(reader, column).text);
}

enum { ACCENTED = -1 }; // a letter followed by accents that are characters of their own

static bool is_accent(const char *c) { // U+0300 to U+036F
    return c[0] == '\xcc' || (c[0] == '\xcd' && (unsigned char)c[1] < 0xb0);
}

/// Takes one letter from valid UTF-8, as a number that is the same in either case and width.
static int take_letter(const char **text) {
    int letter = (unsigned char)*(*text)++;
    if (letter >= 0xc0)
        letter &= 0x7f >> __builtin_clz(~((unsigned)letter << 24));
    while ((**text & 0xc0) == 0x80)
        letter = letter << 6 | (*(*text)++ & 0x3f);
    for (; is_accent(*text); *text += 2)
        letter = ACCENTED;
    if (letter >= 0xff01 && letter <= 0xff5e)
        letter -= 0xff01 - '!';
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_word_end(const char *c) {
    return c[0] == '\0' || (c[0] == '.' && c[1] == '\0');
}

/// "Red", "red" and "red." are one value typed three ways, and "é" can be one character or two.
/// Single letters may be codes.
static bool is_same_word(const char *a, const char *b) {
    int length = 0;
    for (; !is_word_end(a) && !is_word_end(b); length++) {
        int x = take_letter(&a), y = take_letter(&b);
        bool two_encodings = (x == ACCENTED && y >= 0xc0) || (y == ACCENTED && x >= 0xc0);
        if (!two_encodings && (x != y || (x == ACCENTED && memcmp(a - 3, b - 3, 3) != 0)))
            return false;
    }
    return length > 1 && is_word_end(a) && is_word_end(b);
}

static bool check_spelling(Reader *reader, const Column *column) {
    for (int i = 0; i < column->n_categories && !column->told_text; i++) {
        for (int j = 0; j < i; j++) {
            Sighting a = column->categories[j].first, b = column->categories[i].first;
            if (is_same_word(a.text, b.text))
                return REFUSE(reader,
                              "column \"%.60s\" has \"%.40s\" on line %d and \"%.40s\" on line %d; "
                              "spell them alike, or keep them apart with %s",
                              column->name, a.text, a.line, b.text, b.line,
                              kn_csv_fix(reader, FIX_TEXT, column).text);
        }
    }
    return true;
}

static bool check_not_measurement(Reader *reader, const Column *label) {
    const Category *odd = is_too_varied(reader, label, 5) ? label->categories : NULL;
    for (int i = label->n_categories - 1; i >= 0; i--) {
        double number = label->categories[i].number;
        if (number != floor(number) || fabs(number) >= 1e15)
            odd = &label->categories[i];
    }
    return !odd ||
           REFUSE(reader,
                  "the label \"%.60s\" looks like a measurement (\"%.40s\" on line %d), but this "
                  "is a classifier; choose a column of classes with LABEL=name, or use %s if these "
                  "are classes",
                  label->name, odd->first.text, odd->first.line,
                  kn_csv_fix(reader, FIX_TEXT, label).text);
}

/// A file that ends in "seto", with no line end, has probably lost the rest of "setosa".
static bool check_last_word(Reader *reader, const Column *column) {
    int last_line = reader->sheet.rows[reader->sheet.n_rows - 1].line;
    if (!reader->sheet.unfinished || column != &reader->columns[reader->n_columns - 1])
        return true;
    for (int i = 0; i + 1 < column->n_categories; i++) {
        Sighting word = column->categories[i].first, next = column->categories[i + 1].first;
        if (word.line == last_line && strncmp(word.text, next.text, strlen(word.text)) == 0)
            return REFUSE(reader,
                          "line %d ends in \"%.40s\", which looks like \"%.40s\" cut short; if it "
                          "is right, add a line end after it",
                          word.line, word.text, next.text);
    }
    return true;
}

static void note_rare_values(Reader *reader, const Column *column) {
    for (int i = 0; i < column->n_categories && reader->n_rows > FEW_CATEGORIES; i++) {
        Sighting first = column->categories[i].first;
        if (column->categories[i].count == 1)
            kn_csv_note(reader, "column \"%.60s\" has \"%.40s\" on line %d alone; is it mistyped?",
                        column->name, first.text, first.line);
    }
}

static bool check_categories(Reader *reader, const Column *column) {
    note_rare_values(reader, column);
    if (column->numeric)
        return column->role != LABEL || check_not_measurement(reader, column);
    return check_variety(reader, column) && check_spelling(reader, column) &&
           check_last_word(reader, column);
}

static bool check_classes(Reader *reader, const Column *label) {
    if (label->n_categories == 1)
        return REFUSE(
            reader,
            "the label \"%.60s\" is always \"%.40s\", and a classifier needs two classes; "
            "choose another column with LABEL=name",
            label->name, label->categories[0].first.text);
    return true;
}

bool kn_csv_find_values(Reader *reader) {
    Column *end = reader->columns + reader->n_columns;
    for (Column *column = reader->columns; column < end; column++)
        if (is_used(column) && !column->told_text && !decide_type(reader, column))
            return false;
    if (!decide_mark(reader) || !check_mark(reader) || !collect_categories(reader))
        return false;
    for (const Column *column = reader->columns; column < end; column++)
        if (is_used(column) && !check_categories(reader, column))
            return false;
    return check_classes(reader, reader->label);
}
