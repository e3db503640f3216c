#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/source.h"
#include "memory.h"

enum { LARGEST_WRITE = 1 << 30 }; // macOS refuses a single write of 2 GiB

static KnArray *read_all(const KnSource *source, int64_t limit, KnError *error) {
    if (source->size > limit) {
        kn_file_error(error, source->path, "has %lld bytes, which is over the limit of %lld",
                      (long long)source->size, (long long)limit);
        return NULL;
    }
    return kn_source_text(source, 0, source->size, error);
}

KnArray *kn_read_file(const char *path, int64_t limit, KnError *error) {
    KnScope scope = kn_scope_open();
    KnSource *source = kn_source_open(path, error);
    return kn_scope_return(scope, source ? read_all(source, limit, error) : NULL);
}

static bool make_folder(const char *path, KnError *error) {
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno;
    struct stat status;
    if (stat(path, &status) != 0)
        return kn_file_error(error, path, "cannot make this folder: %s", strerror(cause));
    return S_ISDIR(status.st_mode) || kn_file_error(error, path, "is a file, not a folder");
}

bool kn_make_folders(const char *path, KnError *error) {
    char *prefix = kn_strdup(path);
    bool made = true;
    for (char *end = prefix; made && *end; end++) {
        if (*end != '/' || end == prefix)
            continue;
        *end = '\0';
        made = make_folder(prefix, error);
        *end = '/';
    }
    kn_free(prefix);
    return made && make_folder(path, error);
}

// The steps of a replacement follow. Each reports a failure as the system does, through errno.

static bool names_file(const char *path, const struct stat *file) {
    struct stat named;
    return lstat(path, &named) == 0 && named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

// The temporary always has the same name, so that kills cannot pile them up, and a lock makes two
// writers take turns. One that waited finds that its file was renamed meanwhile, and starts again.
static int open_temporary(const char *temporary) {
    for (;;) {
        int descriptor = open(temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor < 0)
            return -1;
        // A file system without locks still serves one writer, so only an interruption counts.
        bool interrupted = flock(descriptor, LOCK_EX) != 0 && errno == EINTR;
        struct stat opened;
        if (!interrupted && (fstat(descriptor, &opened) != 0 || names_file(temporary, &opened)))
            return descriptor;
        close(descriptor);
    }
}

static bool write_all(int descriptor, KnBytes part) {
    for (size_t done = 0; done < part.bytes;) {
        size_t wanted = part.bytes - done < LARGEST_WRITE ? part.bytes - done : LARGEST_WRITE;
        ssize_t written = write(descriptor, (const char *)part.data + done, wanted);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool fill(int descriptor, const KnBytes *parts, int count) {
    bool written = ftruncate(descriptor, 0) == 0;
    for (int i = 0; written && i < count; i++)
        written = write_all(descriptor, parts[i]);
    return written && fsync(descriptor) == 0;
}

// Makes the rename survive a power cut. Some file systems cannot, and the file is whole either way.
static void sync_folder(const char *path) {
    char *copy = kn_strdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    kn_free(copy);
}

// Returns 0, or the errno of the step that failed.
static int replace(const char *path, const char *temporary, const KnBytes *parts, int count) {
    int descriptor = open_temporary(temporary);
    if (descriptor < 0)
        return errno;
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(descriptor, old.st_mode & 0777);
    int cause = fill(descriptor, parts, count) && rename(temporary, path) == 0 ? 0 : errno;
    if (cause)
        unlink(temporary);
    else
        sync_folder(path);
    close(descriptor);
    return cause;
}

// A rename would also replace a device or a read-only file, which writing in place would not.
static bool check_replaceable(const char *path, KnError *error) {
    struct stat old;
    if (stat(path, &old) != 0)
        return true;
    if (!S_ISREG(old.st_mode))
        return kn_file_error(error, path, "cannot write: it is %s",
                             S_ISDIR(old.st_mode) ? "a folder" : "a pipe or a device");
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 ||
           kn_file_error(error, path, "cannot write: %s", strerror(errno));
}

bool kn_write_file_parts(const char *path, const KnBytes *parts, int count, KnError *error) {
    if (!check_replaceable(path, error))
        return false;
    char *resolved = realpath(path, NULL); // NULL for a new file
    const char *target = resolved ? resolved : path;
    char *temporary = kn_format("%s" KN_PARTIAL_SUFFIX, target);
    int cause = replace(target, temporary, parts, count);
    kn_free(temporary);
    free(resolved);
    return cause == 0 || kn_file_error(error, path, "cannot write: %s", strerror(cause));
}

bool kn_write_file(const char *path, const void *data, size_t bytes, KnError *error) {
    return kn_write_file_parts(path, &(KnBytes){data, bytes}, 1, error);
}
