/// A JSON file that a person wrote, as values that know their line and key. Each function that
/// wants one type of value dies, naming both, if it finds another.
///
///     Entries settings = members_of(read_entry("course.json"));
///     int seconds = whole_number_of(settings.at[0], 1, 60);
#pragma once

#include <jansson.h>

#include "../text.h"

typedef struct {
    const char *file, *text; ///< the whole file's name and contents
    const char *start;       ///< of this value, in `text`
    int line;
    const char *key;  ///< its own; "" in a list
    const char *path; ///< "limits.memory_mb"
    json_t *value;
} Entry;

typedef struct {
    Entry *at;
    int count;
} Entries;

Entry read_entry(const char *file);

/// Dies with "file:line: path: " and the message.
KN_NORETURN KN_PRINTF(2) void reject(Entry entry, const char *format, ...);

/// An object's members, and a list's items, in the file's order.
Entries members_of(Entry entry);
Entries items_of(Entry entry);

/// The place of the entry's key among `keys`, which have spaces between them.
int key_among(Entry entry, const char *keys);

const char *text_of(Entry entry);
bool truth_of(Entry entry);
double number_of(Entry entry, double least, double most);
int whole_number_of(Entry entry, int least, int most);
