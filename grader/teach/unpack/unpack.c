// Opens an archive for the grader (../items.h). It is a program of its own so that only
// instructors need libarchive, and so that the grader outlives whatever an archive does to it.
//
//     unpack ARCHIVE FOLDER MOST_BYTES MOST_ENTRIES SUFFIX...
//
// Entry number n, if its name has one of the suffixes, becomes the file FOLDER/n. No name from the
// archive is ever used as a path, so none can lead out of the folder. FOLDER/index has a record for
// each entry: its ItemKind, its name and a zero byte. A failure prints its cause.
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../items.h"

enum { ARCHIVE = 1, FOLDER, MOST_BYTES, MOST_ENTRIES, SUFFIXES };
enum { LONGEST_NAME = 1024, MOST_MEMORY = 1 << 30, BLOCK = 1 << 16 };

KN_NORETURN static void refuse(const char *cause) {
    puts(cause ? cause : "it is damaged");
    exit(EXIT_FAILURE);
}

// Not every format that libarchive knows: some run programs, or name files outside themselves. A
// zip is read from its directory, at its end, so one that was cut short is noticed.
static struct archive *open_archive(const char *path) {
    struct archive *archive = archive_read_new();
    archive_read_support_format_zip_seekable(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_7zip(archive);
    archive_read_support_format_rar(archive);
    archive_read_support_format_rar5(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    if (archive_read_open_filename(archive, path, BLOCK) != ARCHIVE_OK)
        refuse("it is cut short, damaged, or no archive");
    return archive;
}

// Windows writes a zip's names in the code page of MS-DOS; 850 is that of Western Europe.
static const char *name_of(struct archive_entry *entry) {
    static char converted[3 * LONGEST_NAME + 1];
    const char *name = archive_entry_pathname(entry);
    if (!name || strlen(name) > LONGEST_NAME)
        refuse("a name in it is unreadable, or longer than 1024 bytes");
    if (mbstowcs(NULL, name, 0) != (size_t)-1)
        return name;
    char *from = (char *)name, *to = converted;
    size_t left = strlen(name), room = sizeof converted - 1;
    iconv_t converter = iconv_open("UTF-8", "CP850");
    if ((intptr_t)converter == -1)
        return name;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    *to = '\0';
    return converted;
}

static bool has_suffix(const char *name, char **suffixes) {
    size_t length = strlen(name);
    for (; *suffixes; suffixes++)
        if (length >= strlen(*suffixes) &&
            !strcasecmp(name + length - strlen(*suffixes), *suffixes))
            return true;
    return false;
}

static ItemKind kind_of(struct archive_entry *entry, bool is_wanted) {
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return FOLDER_ITEM;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return LINK_ITEM;
    if (!is_wanted)
        return OTHER_ITEM;
    if (archive_entry_is_encrypted(entry))
        return LOCKED_ITEM;
    return archive_entry_size(entry) > LARGEST_ITEM ? HUGE_ITEM : FILE_ITEM;
}

// Counts the bytes that come out, since the size in a header is only a claim.
static void extract(struct archive *archive, long long number, long long *room) {
    static char block[BLOCK];
    char name[32];
    snprintf(name, sizeof name, "%lld", number);
    FILE *file = fopen(name, "wbx");
    la_ssize_t size = 0;
    while (file && (size = archive_read_data(archive, block, sizeof block)) > 0) {
        if ((*room -= size) < 0)
            refuse("it unpacks to more bytes than the limit");
        if (fwrite(block, 1, size, file) != (size_t)size)
            refuse(strerror(errno));
    }
    if (size < 0)
        refuse(archive_error_string(archive));
    if (!file || fclose(file) != 0)
        refuse(strerror(errno));
}

static void unpack(struct archive *archive, FILE *index, char **argv) {
    long long room = strtoll(argv[MOST_BYTES], NULL, 10);
    long long most_entries = strtoll(argv[MOST_ENTRIES], NULL, 10), number = 0;
    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;
         number++) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            refuse(archive_error_string(archive));
        if (number >= most_entries)
            refuse("it holds more files than the limit");
        const char *name = name_of(entry);
        ItemKind kind = kind_of(entry, has_suffix(name, argv + SUFFIXES));
        fprintf(index, "%c%s%c", kind, name, '\0');
        if (kind == FILE_ITEM)
            extract(archive, number, &room);
    }
}

int main(int argc, char **argv) {
    if (argc <= SUFFIXES)
        refuse("the grader runs this program itself");
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
    setrlimit(RLIMIT_AS, &(struct rlimit){MOST_MEMORY, MOST_MEMORY});
    struct archive *archive = open_archive(argv[ARCHIVE]);
    FILE *index = chdir(argv[FOLDER]) == 0 ? fopen("index", "wbx") : NULL;
    if (index)
        unpack(archive, index, argv);
    if (!index || fclose(index) != 0)
        refuse(strerror(errno));
    return EXIT_SUCCESS;
}
