/// Strings, lists of them, and text files. The grader is a short-lived program, so it never frees
/// these; that is what lets them be passed around as plain values.
#pragma once

#include "runtime.h"

/// Prints one line and exits with 2: for a wrong command or a broken course, never a wrong answer.
KN_NORETURN KN_PRINTF(1) void die(const char *format, ...);

/// A growing list that always ends with NULL once it has an item, so it can serve as an argv.
typedef struct {
    const char **at;
    int count;
} Strings;

void push(Strings *list, const char *item);
void push_all(Strings *list, Strings items);
bool has_item(Strings list, const char *item);

/// The lines of a text, empty ones too, without their LF or CRLF.
Strings split_lines(const char *text);

/// The words of a text, between spaces.
Strings split_words(const char *text);

const char *join(Strings list, const char *separator);

/// The first `length` bytes of a text.
const char *prefix_of(const char *text, size_t length);

/// Without white space at either end.
const char *trimmed(const char *text);

/// Cut to about `width` bytes, with "..." if anything went.
const char *shortened(const char *text, size_t width);

/// Bytes as valid UTF-8 with no control characters but LF and tab. The rest become '?'.
const char *printable(const char *bytes, size_t length);

/// With every `from`, which is not empty, changed to `to`.
const char *replaced(const char *text, const char *from, const char *to);

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/// The paths that match a shell pattern, sorted.
Strings find_files(const char *pattern);

/// The files in a folder and those below it, sorted in each. Hidden ones are left out.
Strings files_below(const char *folder);

bool file_exists(const char *path);

/// The last part of a path.
const char *file_name(const char *path);

/// All but the last part of a path; "." if it has only one.
const char *folder_of(const char *path);

/// Makes a folder and those above it; dies if it cannot.
void make_folder(const char *path);

/// A file's text; dies if it cannot be read.
const char *read_text(const char *path);

/// Likewise, for a file that is to be written back: dies if a zero byte would cut it short.
const char *read_source(const char *path);

/// The end of what a program printed to a file, made printable.
const char *read_output(const char *path);

/// Replaces a file whole, making its folder first; dies if it cannot.
void write_text(const char *path, const char *text);

/// Likewise, with another file's bytes.
void copy_file(const char *from, const char *to);

/// For temporary files by the hundred. The two above wait for the disk, which would take seconds.
void write_lightly(const char *path, const void *data, size_t bytes);
void copy_lightly(const char *from, const char *to);

bool same_bytes(const char *path, const char *other_path);

/// Folds a text into a running hash. Start from 0.
uint64_t hash_text(uint64_t hash, const char *text);
