/// What a folder or an archive holds, as one flat list. A name is what somebody else typed, so it
/// is for comparing and showing, never for opening. Links are listed and not followed.
///
///     Allowance allowance = {.bytes = 64 << 20, .items = 1000, .seconds = 10};
///     Items items = items_at("ann.zip", &allowance);
///
/// Archives are opened by the program build/unpack, into temporary paths (cache.h).
#pragma once

#include "../text.h"

enum { LARGEST_ITEM = 64 << 20 }; ///< in an archive

typedef enum {
    FILE_ITEM = 'f', ///< in an archive, the only kind that has a path
    FOLDER_ITEM = 'd',
    LINK_ITEM = 'l',   ///< or a device, or a pipe
    OTHER_ITEM = 'o',  ///< left in its archive, since a submission has no use for it
    HUGE_ITEM = 'h',   ///< over LARGEST_ITEM
    LOCKED_ITEM = 'x', ///< by a password, or by its permissions
} ItemKind;

typedef struct {
    const char *name; ///< "hw7/clip.c", with no empty part, "." or ".."
    const char *path; ///< where its bytes are
    ItemKind kind;
    long long upload; ///< which upload it came in, where that is known: a later one is higher
} Item;

typedef struct {
    Item *at;
    int count;
    const char *problem; ///< NULL, or why the list is not whole
} Items;

/// What may still be listed and unpacked. Each listing takes its bytes and items from it.
typedef struct {
    long long bytes;
    int items;
    int seconds; ///< of CPU time, for each archive
} Allowance;

void push_item(Items *items, Item item);

/// What is in a folder, at any depth, or in an archive, less what operating systems and git leave
/// there. The archives among them stay closed.
Items items_at(const char *path, Allowance *allowance);

/// Likewise for an item whose name is_archive.
Items items_inside(Item archive, Allowance *allowance);

/// Whether a name ends as that of an archive does, or that of a source file.
bool is_archive(const char *name);
bool is_source(const char *name);

/// "ann" for "ann.tar.gz"; any other name as it is.
const char *without_archive_suffix(const char *name);

/// Why an item that is no FILE_ITEM cannot be read: "is a link, and links are not followed".
const char *why_unreadable(Item item);

/// The parts of a name, between its slashes.
Strings parts_of(const char *name);

/// One line of valid UTF-8 that cannot steer a terminal or reverse the text after it.
const char *without_controls(const char *line);

/// Likewise for a name, which is also cut if it is very long.
const char *shown(const char *name);

/// The path of a file's text as UTF-8, if it starts as UTF-16 does. Otherwise `path` itself.
const char *without_utf16(const char *path);
