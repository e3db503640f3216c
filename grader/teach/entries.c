#include "entries.h"

#include <stdarg.h>

#include "formats/text_file.h"

enum { LARGEST_FILE = 1 << 20 };

static int line_at(const char *text, const char *place) {
    int line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

// The file is valid JSON by now, so one set of separators serves everywhere.
static const char *next_token(const char *at) {
    return at + strspn(at, " \t\n:,");
}

// Jansson's words for the slips that people make most do not name them. Nor may they quote the
// file, which holds a secret.
static const char *syntax_problem(const char *text, json_error_t error) {
    const char *last = text + (error.position > 0 ? error.position - 1 : 0);
    if (json_error_code(&error) == json_error_duplicate_key)
        return kn_strdup(error.text);
    if (*last == '/' || *last == '#')
        return "JSON has no comments";
    if (strchr("]}", *last) && ends_with(trimmed(prefix_of(text, (size_t)(last - text))), ","))
        return "JSON allows no comma after the last item";
    if (*last == '\'' || strstr(error.text, "\xe2\x80\x9c"))
        return "JSON takes straight double quotes: \"";
    const char *near = strstr(error.text, " near '");
    return near ? prefix_of(error.text, (size_t)(near - error.text)) : kn_strdup(error.text);
}

Entry read_entry(const char *file) {
    KnError unreadable;
    const KnArray *bytes = kn_read_text_file(file, LARGEST_FILE, &unreadable);
    if (!bytes)
        die("%s", unreadable.message);
    const char *text = bytes->data, *start = next_token(text);
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!value)
        die("%s:%d: %s", file, error.line, syntax_problem(text, error));
    return (Entry){file, text, start, line_at(text, start), "", "", value};
}

void reject(Entry entry, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *problem = kn_format_list(kn_alloc, format, args);
    va_end(args);
    const char *line = kn_format("%s%s%s", entry.path, *entry.path ? ": " : "", problem);
    die("%s:%d: %s", entry.file, entry.line, printable(line, strlen(line)));
}

static void expect_type(Entry entry, bool is_right, const char *wanted) {
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "text in quotes",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    if (!is_right)
        reject(entry, "expected %s, found %s", wanted, names[json_typeof(entry.value)]);
}

// Jansson keeps no positions, but it can read one value and say how long that was.
static json_t *take_value(const char **at) {
    json_error_t error;
    json_t *value = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    *at = next_token(*at + error.position);
    return value;
}

static Entries children_of(Entry parent, size_t count) {
    Entries children = {kn_alloc(count * sizeof(Entry)), (int)count};
    const char *at = next_token(parent.start + 1);
    for (Entry *child = children.at; child < children.at + count; child++) {
        *child = parent;
        child->line = line_at(parent.text, at);
        child->key = json_is_object(parent.value) ? json_string_value(take_value(&at)) : "";
        child->path =
            kn_format("%s%s%s", parent.path, *parent.path && *child->key ? "." : "", child->key);
        child->start = at;
        child->value = take_value(&at);
    }
    return children;
}

Entries members_of(Entry entry) {
    expect_type(entry, json_is_object(entry.value), "an object, in { }");
    return children_of(entry, json_object_size(entry.value));
}

Entries items_of(Entry entry) {
    expect_type(entry, json_is_array(entry.value), "a list, in [ ]");
    return children_of(entry, json_array_size(entry.value));
}

int key_among(Entry entry, const char *keys) {
    Strings choices = split_words(keys);
    for (int i = 0; i < choices.count; i++)
        if (strcmp(choices.at[i], entry.key) == 0)
            return i;
    reject(entry, "there is no such key. The choices here are: %s", join(choices, ", "));
}

const char *text_of(Entry entry) {
    expect_type(entry, json_is_string(entry.value), "text in quotes");
    return json_string_value(entry.value);
}

bool truth_of(Entry entry) {
    expect_type(entry, json_is_boolean(entry.value), "true or false");
    return json_is_true(entry.value);
}

double number_of(Entry entry, double least, double most) {
    expect_type(entry, json_is_number(entry.value), "a number");
    double number = json_number_value(entry.value);
    if (number < least || number > most)
        reject(entry, "%g is not from %g to %g", number, least, most);
    return number;
}

int whole_number_of(Entry entry, int least, int most) {
    double number = number_of(entry, least, most);
    if (number != (int)number)
        reject(entry, "%g is not a whole number", number);
    return (int)number;
}
