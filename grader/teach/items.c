#include "items.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../cache.h"
#include "formats/file.h"
#include "formats/source.h"
#include "process.h"

#define UNPACKER "build/unpack"
#define ARCHIVES ".zip .tar .tar.gz .tgz .tar.bz2 .tar.xz .7z .rar"
#define SOURCES ".c .cu .c.txt .cu.txt"

enum { LARGEST_INDEX = 1 << 28, LONGEST_SHOWN = 300 };

void push_item(Items *items, Item item) {
    if ((items->count & (items->count - 1)) == 0) // full at 0 and at each power of two
        items->at = kn_realloc(items->at, (2 * (size_t)items->count + 1) * sizeof item);
    items->at[items->count++] = item;
}

// The length of whichever of the suffixes, which have spaces between them, ends the name; or 0.
static size_t suffix_length(const char *name, const char *suffixes) {
    for (size_t length; (length = strcspn(suffixes, " ")) > 0;) {
        if (strlen(name) >= length && !strncasecmp(name + strlen(name) - length, suffixes, length))
            return length;
        suffixes += length + (suffixes[length] == ' ');
    }
    return 0;
}

bool is_archive(const char *name) {
    return suffix_length(name, ARCHIVES) > 0;
}

bool is_source(const char *name) {
    return suffix_length(name, SOURCES) > 0;
}

const char *without_archive_suffix(const char *name) {
    return prefix_of(name, strlen(name) - suffix_length(name, ARCHIVES));
}

const char *why_unreadable(Item item) {
    if (item.kind == LINK_ITEM)
        return "is a link, and links are not followed";
    if (item.kind == HUGE_ITEM)
        return "is larger than 64 MB";
    return item.kind == LOCKED_ITEM ? "needs a password or a permission" : "is not a file";
}

// Some programs on Windows put backslashes in an archive's names.
Strings parts_of(const char *name) {
    Strings parts = {0};
    while (*(name += strspn(name, "/\\"))) {
        size_t length = strcspn(name, "/\\");
        if (length > 2 || strspn(name, ".") < length)
            push(&parts, prefix_of(name, length));
        name += length;
    }
    return parts;
}

// The bytes of the control character at `c`, counting those that set the direction of text; or 0.
static int control_size(const unsigned char *c) {
    if (c[0] == 0xc2 && c[1] < 0xa0)
        return 2;
    if (c[0] == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae) ||
                         (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9)))
        return 3;
    return c[0] < ' ';
}

const char *without_controls(const char *line) {
    const char *from = printable(line, strlen(line));
    char *text = kn_alloc_zeroed(strlen(from) + 1);
    for (char *to = text; *from; to++) {
        int size = control_size((const unsigned char *)from);
        *to = (char)(*from == '\t' ? ' ' : size ? '?' : *from);
        from += size ? size : 1;
    }
    return text;
}

const char *shown(const char *name) {
    return shortened(without_controls(name), LONGEST_SHOWN);
}

static bool is_litter(Strings parts) {
    static const char *const litter[] = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini",
                                         ".git"};
    for (size_t i = 0; i < sizeof litter / sizeof *litter; i++)
        if (has_item(parts, litter[i]))
            return true;
    const char *last = parts.count > 0 ? parts.at[parts.count - 1] : "";
    return !*last || starts_with(last, "._") || ends_with(last, ":Zone.Identifier");
}

static ItemKind kind_at(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return LOCKED_ITEM;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return LINK_ITEM;
    if (access(path, R_OK) != 0)
        return LOCKED_ITEM;
    return S_ISDIR(status.st_mode) ? FOLDER_ITEM : FILE_ITEM;
}

static void add_folder(Items *items, Item folder, Allowance *allowance) {
    struct dirent **entries = NULL;
    int count = scandir(folder.path, &entries, NULL, alphasort);
    if (count < 0)
        items->problem = kn_format("%s cannot be listed", shown(folder.path));
    for (int i = 0; i < count && !items->problem; i++) {
        Strings parts = parts_of(entries[i]->d_name);
        if (is_litter(parts))
            continue;
        Item item = {
            .name = kn_format("%s%s%s", folder.name, *folder.name ? "/" : "", join(parts, "/")),
            .path = kn_format("%s/%s", folder.path, entries[i]->d_name)};
        item.kind = kind_at(item.path);
        push_item(items, item);
        if (--allowance->items < 0)
            items->problem = "it holds more files than the limit";
        else if (item.kind == FOLDER_ITEM)
            add_folder(items, item, allowance);
    }
    while (count > 0)
        free(entries[--count]);
    free((void *)entries);
}

// Returns NULL, or why it failed.
static const char *unpack(const char *archive, const char *folder, Allowance allowance) {
    const char *log = temporary_path(".log");
    Strings argv = split_words(UNPACKER);
    push(&argv, archive);
    push(&argv, folder);
    push_all(&argv, split_words(kn_format("%lld %d .yml " SOURCES " " ARCHIVES, allowance.bytes,
                                          allowance.items)));
    mkdir(folder, S_IRWXU);
    int status =
        kn_run((KnCommand){.argv = argv.at, .output = log, .cpu_seconds = allowance.seconds});
    if (status == KN_NOT_STARTED)
        return "archives need the program that `make " UNPACKER "` builds";
    if (status >= KN_SIGNALLED)
        return "it takes too long to unpack, or is damaged";
    return status ? shown(trimmed(read_output(log))) : NULL;
}

static Items read_index(const char *folder, Allowance *allowance) {
    KnError error;
    const KnArray *index = kn_read_file(kn_format("%s/index", folder), LARGEST_INDEX, &error);
    if (!index)
        return (Items){.problem = "the names in it are too many or too long"};
    Items items = {0};
    const char *record = index->data, *end = record + index->bytes;
    for (int number = 0; record < end; number++, record += strlen(record) + 1) {
        struct stat status;
        Strings parts = parts_of(record + 1);
        Item item = {.name = join(parts, "/"), .kind = (ItemKind)record[0]};
        item.path = item.kind == FILE_ITEM ? kn_format("%s/%d", folder, number) : NULL;
        allowance->bytes -= item.path && stat(item.path, &status) == 0 ? status.st_size : 0;
        allowance->items--;
        if (!is_litter(parts))
            push_item(&items, item);
    }
    return items;
}

Items items_inside(Item archive, Allowance *allowance) {
    if (archive.kind != FILE_ITEM)
        return (Items){.problem = kn_format("it %s", why_unreadable(archive))};
    const char *folder = temporary_path(""), *problem = unpack(archive.path, folder, *allowance);
    if (!problem)
        return read_index(folder, allowance);
    remove_tree(folder);
    return (Items){.problem = problem};
}

Items items_at(const char *path, Allowance *allowance) {
    if (!file_exists(kn_format("%s/.", path)))
        return items_inside((Item){.name = path, .path = path, .kind = FILE_ITEM}, allowance);
    Items items = {0};
    add_folder(&items, (Item){.name = "", .path = path}, allowance);
    return items;
}

// The program and not the function, which on macOS would be one more library for every student.
const char *without_utf16(const char *path) {
    KnScope scope = kn_scope_open();
    const KnSource *file = kn_source_open(path, &(KnError){""});
    bool is_utf16 =
        file && (!memcmp(file->start, "\xff\xfe", 2) || !memcmp(file->start, "\xfe\xff", 2));
    kn_scope_close(scope);
    if (!is_utf16)
        return path;
    const char *copy = temporary_path(".txt");
    KnCommand command = {
        .argv = KN_ARGV("iconv", "-f", "UTF-16", "-t", "UTF-8"), .input = path, .output = copy};
    return kn_run(command) == 0 ? copy : path;
}
