// From a file's bytes to rows of clean cells. libcsv deals with the quotes.
#include <csv.h>
#include <jansson.h>

#include "csv_reader.h"
#include "file.h"
#include "memory.h"
#include "span.h"

enum { SAMPLE_BYTES = 1 << 18, SAMPLE_ROWS = 200 };

typedef struct {
    Sheet sheet;
    size_t capacity; ///< of sheet.rows
    Row row;         ///< the one being read
    char *end;       ///< where its next cell goes
    const char *fault;
    int fault_line;
} Splitter;

static void set_fault(Splitter *splitter, const char *fault) {
    if (splitter->fault)
        return;
    splitter->fault = fault;
    splitter->fault_line = splitter->row.line;
}

static bool is_utf8(const char *text, size_t size) {
    size_t ascii = 0;
    while (ascii < size && (unsigned char)text[ascii] < 0x80)
        ascii++;
    if (ascii == size)
        return true;
    json_t *checked = json_stringn(text, size); // Jansson accepts nothing but UTF-8
    json_decref(checked);
    return checked != NULL;
}

/// The bytes in the space, no-break space or control character at `c`, or 0. `c` is valid UTF-8.
static int blank_size(const unsigned char *c) {
    if (c[0] <= ' ' || c[0] == 0x7f)
        return 1;
    if (c[0] == 0xc2 && c[1] <= 0xa0)
        return 2;
    return c[0] == 0xe2 && c[1] == 0x80 && (c[2] <= 0x8b || c[2] == 0xaf) ? 3 : 0;
}

/// Copies a cell with no blanks at its ends and single spaces inside. Returns its length.
static size_t copy_clean(char *to, const unsigned char *from, size_t size) {
    size_t length = 0;
    for (size_t i = 0; i < size;) {
        int blank = blank_size(from + i);
        if (!blank)
            to[length++] = (char)from[i];
        else if (length > 0 && to[length - 1] != ' ')
            to[length++] = ' ';
        i += blank ? blank : 1;
    }
    length -= length > 0 && to[length - 1] == ' ';
    to[length] = '\0';
    return length;
}

static void add_cell(void *text, size_t size, void *context) {
    Splitter *splitter = context;
    if (!is_utf8(text, size))
        set_fault(splitter, "is not UTF-8 text; save the file as \"CSV UTF-8\"");
    if (++splitter->row.n_cells > KN_CSV_MAX_COLUMNS)
        set_fault(splitter, "has more than 65536 cells, which is the limit");
    if (splitter->fault)
        return;
    size_t length = copy_clean(splitter->end, text, size);
    splitter->end += length + 1;
    if (length > 0) {
        splitter->row.n_filled++;
        splitter->row.extent = splitter->row.n_cells;
    }
}

static void add_row(int line_end, void *context) {
    Splitter *splitter = context;
    Sheet *sheet = &splitter->sheet;
    if (sheet->n_rows == KN_CSV_MAX_ROWS && splitter->row.n_filled > 0)
        set_fault(splitter, "is past the limit of 16777216 rows");
    if (splitter->row.n_filled > 0 && !splitter->fault) {
        if ((size_t)sheet->n_rows == splitter->capacity) {
            splitter->capacity = splitter->capacity ? 2 * splitter->capacity : 64;
            sheet->rows = kn_realloc(sheet->rows, splitter->capacity * sizeof(Row));
        }
        sheet->rows[sheet->n_rows++] = splitter->row;
        sheet->unfinished = line_end == -1;
    }
    splitter->row = (Row){.cells = splitter->end};
}

/// The bytes up to and including the first LF, CRLF or CR.
static size_t line_size(const char *text, const char *end) {
    const char *c = text;
    while (c < end && *c != '\n' && *c != '\r')
        c++;
    if (end - c >= 2 && c[0] == '\r' && c[1] == '\n')
        c++;
    return (size_t)(c - text) + (c < end);
}

static bool starts_with(const char *text, size_t size, const char *prefix) {
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

/// libcsv counts no lines, so it is given one at a time.
static void feed_lines(Splitter *splitter, struct csv_parser *parser, const char *text,
                       const char *end) {
    for (int line = 1; text < end && !splitter->fault; line++) {
        text += kn_byte_order_mark((KnByteSpan){text, end - text}); // joined files have several
        if (!splitter->row.line)
            splitter->row.line = line;
        size_t size = line_size(text, end);
        if (csv_parse(parser, text, size, add_cell, add_row, splitter) != size)
            set_fault(splitter, "has a stray or unclosed quote; a cell with a quote in it is "
                                "written \"5\"\" disk\"");
        text += size;
    }
}

/// The rows up to the first fault. The caller frees the sheet's text and rows.
static Splitter split(const char *text, size_t size, char separator) {
    char *cells = kn_alloc(size + 1); // each cell's terminator takes the place of its separator
    Splitter splitter = {
        .sheet = {.text = cells, .separator = separator}, .row = {.cells = cells}, .end = cells};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, size / 8 + 64); // its buffer grows by this much at a time
    feed_lines(&splitter, &parser, text, text + size);
    if (!splitter.fault && csv_fini(&parser, add_cell, add_row, &splitter) != 0)
        set_fault(&splitter, "opens a quote that is never closed; was the file cut short?");
    csv_free(&parser);
    return splitter;
}

Width kn_csv_usual_width(const Sheet *sheet) {
    int n = sheet->n_rows < SAMPLE_ROWS ? sheet->n_rows : SAMPLE_ROWS;
    Width best = {0};
    for (int i = 0; i < n; i++) {
        Width width = {.n_cells = sheet->rows[i].n_cells};
        for (int j = i; j < n; j++)
            width.n_rows += sheet->rows[j].n_cells == width.n_cells;
        // Weighted, so that the lines of a long title do not outvote a short table.
        if (width.n_rows * (width.n_cells - 1) > best.n_rows * (best.n_cells - 1))
            best = width;
    }
    return best;
}

/// The separator that splits the most rows alike. Commas lose a tie, because of "1,5;2,5".
static char find_separator(const char *text, size_t size) {
    char best = ',';
    int most_rows = 0;
    for (const char *separator = "\t;,|"; *separator; separator++) {
        Sheet sample = split(text, size < SAMPLE_BYTES ? size : SAMPLE_BYTES, *separator).sheet;
        int n_rows = kn_csv_usual_width(&sample).n_rows;
        if (n_rows > most_rows) {
            most_rows = n_rows;
            best = *separator;
        }
        kn_free(sample.text);
        kn_free(sample.rows);
    }
    return best;
}

static bool check_is_text(Reader *reader, const char *text, size_t size) {
    const char *kind = NULL;
    if (starts_with(text, size, "PK\3\4") || starts_with(text, size, "\xd0\xcf\x11\xe0"))
        kind = "is a workbook (.xlsx, .xls, .ods) or a zip archive";
    else if (starts_with(text, size, "\xff\xfe") || starts_with(text, size, "\xfe\xff"))
        kind = "is UTF-16 text";
    else if (memchr(text, '\0', size))
        kind = "holds zero bytes, so it is binary or UTF-16";
    return !kind || REFUSE(reader, "%s; save the table as \"CSV UTF-8\"", kind);
}

static bool split_file(Reader *reader, const char *text, size_t size) {
    Splitter splitter = split(text, size, find_separator(text, size));
    reader->sheet = splitter.sheet;
    if (splitter.fault)
        return REFUSE(reader, "line %d %s", splitter.fault_line, splitter.fault);
    return reader->sheet.n_rows > 0 || REFUSE(reader, "is empty");
}

bool kn_csv_split(Reader *reader) {
    KnScope scope = kn_scope_open();
    KnArray *file = kn_read_file(reader->path, KN_CSV_MAX_BYTES, reader->error);
    bool ok = file && check_is_text(reader, file->data, file->bytes) &&
              split_file(reader, file->data, file->bytes);
    kn_scope_close(scope);
    return ok;
}
