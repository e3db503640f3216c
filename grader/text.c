#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/file.h"

enum { LARGEST_TEXT = 64 << 20, OUTPUT_KEPT = 128 << 10 };

void die(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fflush(stdout);
    fputs("kindling: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(2);
}

void push(Strings *list, const char *item) {
    if ((list->count & (list->count - 1)) == 0) // full at 0 and at each power of two
        list->at = kn_realloc(list->at, (2 * (size_t)list->count + 2) * sizeof *list->at);
    list->at[list->count++] = item;
    list->at[list->count] = NULL;
}

void push_all(Strings *list, Strings items) {
    for (int i = 0; i < items.count; i++)
        push(list, items.at[i]);
}

bool has_item(Strings list, const char *item) {
    for (int i = 0; i < list.count; i++)
        if (strcmp(list.at[i], item) == 0)
            return true;
    return false;
}

const char *prefix_of(const char *text, size_t length) {
    return kn_format("%.*s", (int)length, text);
}

Strings split_lines(const char *text) {
    Strings lines = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        push(&lines, prefix_of(text, length - (length > 0 && text[length - 1] == '\r')));
        text += length + (text[length] == '\n');
    }
    return lines;
}

Strings split_words(const char *text) {
    Strings words = {0};
    while (*(text += strspn(text, " \t"))) {
        size_t length = strcspn(text, " \t");
        push(&words, prefix_of(text, length));
        text += length;
    }
    return words;
}

const char *join(Strings list, const char *separator) {
    size_t size = 1;
    for (int i = 0; i < list.count; i++)
        size += strlen(list.at[i]) + strlen(separator);
    char *text = kn_alloc_zeroed(size), *end = text;
    for (int i = 0; i < list.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list.at[i]);
    return text;
}

const char *trimmed(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return prefix_of(text, length);
}

const char *shortened(const char *text, size_t width) {
    if (strlen(text) <= width)
        return text;
    while (width > 0 && (text[width] & 0xc0) == 0x80) // inside a character
        width--;
    return kn_format("%.*s...", (int)width, text);
}

const char *printable(const char *bytes, size_t length) {
    json_t *utf8 = json_stringn(bytes, length); // NULL if it is not
    char *text = kn_alloc_zeroed(length + 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)bytes[i];
        bool safe = c < 0x80 ? !iscntrl(c) || c == '\n' || c == '\t' : utf8 != NULL;
        text[i] = (char)(safe ? c : '?');
    }
    json_decref(utf8);
    return text;
}

const char *replaced(const char *text, const char *from, const char *to) {
    Strings parts = {0};
    for (const char *at; (at = strstr(text, from)); text = at + strlen(from))
        push(&parts, prefix_of(text, (size_t)(at - text)));
    push(&parts, text);
    return join(parts, to);
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

Strings find_files(const char *pattern) {
    Strings paths = {0};
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            push(&paths, kn_strdup(found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

Strings files_below(const char *folder) {
    Strings entries = find_files(kn_format("%s/*", folder)), files = {0};
    for (int i = 0; i < entries.count; i++)
        if (file_exists(kn_format("%s/.", entries.at[i])))
            push_all(&files, files_below(entries.at[i]));
        else
            push(&files, entries.at[i]);
    return files;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *folder_of(const char *path) {
    size_t length = (size_t)(file_name(path) - path);
    return length ? prefix_of(path, length - (length > 1)) : ".";
}

void make_folder(const char *path) {
    KnError error;
    if (!kn_make_folders(path, &error))
        die("%s", error.message);
}

static void write_bytes(const char *path, const void *data, size_t bytes) {
    KnError error;
    make_folder(folder_of(path));
    if (!kn_write_file(path, data, bytes, &error))
        die("%s", error.message);
}

static const KnArray *read_or_die(const char *path) {
    KnError error;
    const KnArray *file = kn_read_file(path, LARGEST_TEXT, &error);
    if (!file)
        die("%s", error.message);
    return file;
}

const char *read_text(const char *path) {
    return read_or_die(path)->data;
}

const char *read_source(const char *path) {
    const KnArray *file = read_or_die(path);
    if (strlen(file->data) != file->bytes)
        die("%s holds zero bytes, so it is UTF-16 or binary. Save it as UTF-8.", path);
    return file->data;
}

void copy_file(const char *from, const char *to) {
    const KnArray *file = read_or_die(from);
    write_bytes(to, file->data, file->bytes);
}

void write_lightly(const char *path, const void *data, size_t bytes) {
    make_folder(folder_of(path));
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file))
        die("%s: %s", path, strerror(errno));
}

void copy_lightly(const char *from, const char *to) {
    const KnArray *file = read_or_die(from);
    write_lightly(to, file->data, file->bytes);
}

bool same_bytes(const char *path, const char *other_path) {
    const KnArray *file = read_or_die(path), *other = read_or_die(other_path);
    return file->bytes == other->bytes && memcmp(file->data, other->data, file->bytes) == 0;
}

const char *read_output(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return "";
    char *text = kn_alloc(OUTPUT_KEPT);
    if (fseek(file, -OUTPUT_KEPT, SEEK_END) != 0) // it is shorter than that
        rewind(file);
    size_t length = fread(text, 1, OUTPUT_KEPT, file);
    fclose(file);
    const char *shown = printable(text, length);
    kn_free(text);
    return shown;
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

// FNV-1a. The terminator is hashed too, so that ("ab", "c") and ("a", "bc") differ.
uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U + 1;
    while (*text++);
    return hash;
}
