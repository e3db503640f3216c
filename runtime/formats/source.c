#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the readers assume a little-endian CPU");

enum { LARGEST_READ = 1 << 30 }; // macOS refuses a single read of 2 GiB

static void destroy_source(void *object) {
    KnSource *source = object;
    close(source->descriptor);
    kn_free(source->path);
}

static bool inspect(KnSource *source, KnError *error) {
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return kn_file_error(error, source->path, "cannot read: %s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return kn_file_error(error, source->path, "is a folder, not a file");
    if (!S_ISREG(status.st_mode))
        return kn_file_error(error, source->path, "is a pipe or a device, not a regular file");
    source->size = status.st_size;
    source->start_size = source->size < KN_RECOGNISE_BYTES ? source->size : KN_RECOGNISE_BYTES;
    return kn_source_read(source, 0, source->start, source->start_size, error);
}

KnSource *kn_source_open(const char *path, KnError *error) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        kn_file_error(error, path, "cannot open: %s", strerror(errno));
        return NULL;
    }
    KnScope scope = kn_scope_open();
    KnSource *source = kn_object_new(sizeof *source, destroy_source);
    source->path = kn_strdup(path);
    source->descriptor = descriptor;
    return kn_scope_return(scope, inspect(source, error) ? source : NULL);
}

bool kn_source_read(const KnSource *source, int64_t offset, void *buffer, size_t bytes,
                    KnError *error) {
    for (size_t done = 0; done < bytes;) {
        size_t wanted = bytes - done < LARGEST_READ ? bytes - done : LARGEST_READ;
        ssize_t got =
            pread(source->descriptor, (char *)buffer + done, wanted, offset + (int64_t)done);
        if (got > 0)
            done += got;
        else if (got == 0)
            return kn_file_error(error, source->path,
                                 "shrank while it was open: byte %lld of %lld is gone",
                                 (long long)offset + (long long)done, (long long)source->size);
        else if (errno != EINTR)
            return kn_file_error(error, source->path, "cannot read: %s", strerror(errno));
    }
    return true;
}

KnArray *kn_source_text(const KnSource *source, int64_t offset, int64_t bytes, KnError *error) {
    KnArray *array = kn_array_new(KN_UINT8, KN_SHAPE(bytes + 1));
    array->shape.size[0] = bytes;
    array->bytes = bytes;
    ((char *)array->data)[bytes] = '\0';
    return kn_source_read(source, offset, array->data, array->bytes, error) ? array : NULL;
}

const char *kn_source_header(const KnSource *source, int64_t offset, uint64_t length, int64_t limit,
                             KnError *error) {
    if (length > (uint64_t)limit) {
        kn_file_error(error, source->path,
                      "claims a header of %llu bytes, which is over the limit of %lld",
                      (unsigned long long)length, (long long)limit);
        return NULL;
    }
    if (!kn_source_holds_header(source, offset + (int64_t)length, error))
        return NULL;
    KnArray *text = kn_source_text(source, offset, (int64_t)length, error);
    return text ? text->data : NULL;
}

bool kn_truncated_header(const char *path, int64_t size, int64_t needed, KnError *error) {
    if (size == 0)
        return kn_file_error(error, path, "is empty");
    return kn_file_error(error, path,
                         "is truncated: it ends after %lld bytes, and its header needs %lld",
                         (long long)size, (long long)needed);
}

bool kn_source_holds_header(const KnSource *source, int64_t header_end, KnError *error) {
    return source->size >= header_end ||
           kn_truncated_header(source->path, source->size, header_end, error);
}

bool kn_source_is_not(const KnSource *source, const char *wanted, KnError *error) {
    return kn_wrong_format(source->path, wanted, source->start, source->start_size, error);
}

int64_t kn_claimed_bytes(const char *path, KnDType dtype, KnShape shape, int64_t limit,
                         KnError *error) {
    int64_t bytes = kn_array_bytes(dtype, shape);
    if (bytes >= 0 && bytes <= limit)
        return bytes;
    kn_file_error(error, path, "its header claims %s %s, which is over the limit of %lld bytes",
                  kn_dtype_name(dtype), kn_shape_text(shape).text, (long long)limit);
    return -1;
}

bool kn_check_data_size(const char *path, int64_t claimed, int64_t held, KnError *error) {
    return held == claimed ||
           kn_file_error(error, path, "%s: its header promises %lld bytes of data, and %lld follow",
                         held < claimed ? "is truncated" : "has trailing bytes", (long long)claimed,
                         (long long)held);
}

uint64_t kn_little_endian(const uint8_t *bytes, int count) {
    uint64_t value = 0;
    memcpy(&value, bytes, count);
    return value;
}
