// A CIFAR-10 batch has no header. It is a run of records: one byte of label, then one image.
#include "formats/cifar.h"

#include "formats/source.h"

enum { CLASSES = 10, SIDE = 32, IMAGE_BYTES = 3 * SIDE * SIDE, RECORD_BYTES = 1 + IMAGE_BYTES };

static bool check_size(const KnSource *source, KnError *error) {
    long long size = source->size, records = size / RECORD_BYTES, rest = size % RECORD_BYTES;
    if (size == 0)
        return kn_file_error(error, source->path, "is empty");
    // With no magic number to go by, a dark first image can look like the start of another format.
    if (source->start[0] >= CLASSES && kn_recognise(source->start, source->start_size))
        return kn_source_is_not(source, "a CIFAR-10 batch", error);
    if (rest != 0 && size % (RECORD_BYTES + 1) == 0)
        return kn_file_error(error, source->path,
                             "has %lld bytes, which fits CIFAR-100's records of %d bytes and not "
                             "CIFAR-10's of %d",
                             size, RECORD_BYTES + 1, RECORD_BYTES);
    if (rest != 0)
        return kn_file_error(error, source->path,
                             "is truncated or not CIFAR-10: it has %lld records of %d bytes and "
                             "%lld bytes over",
                             records, RECORD_BYTES, rest);
    return records <= KN_CIFAR_LIMIT ||
           kn_file_error(error, source->path, "has %lld images, which is over the limit of %d",
                         records, KN_CIFAR_LIMIT);
}

static bool read_record(const KnSource *source, int64_t index, uint8_t *image, uint8_t *label,
                        KnError *error) {
    if (!kn_source_read(source, index * RECORD_BYTES, label, 1, error))
        return false;
    if (*label >= CLASSES)
        return kn_file_error(error, source->path,
                             "the image at index %lld has the label %d; CIFAR-10's are 0 to 9",
                             (long long)index, *label);
    return kn_source_read(source, index * RECORD_BYTES + 1, image, IMAGE_BYTES, error);
}

static bool read_batch(const KnSource *source, KnArray **images, KnArray **labels, KnError *error) {
    int64_t count = source->size / RECORD_BYTES;
    *images = kn_array_new(KN_UINT8, KN_SHAPE(count, 3, SIDE, SIDE));
    *labels = kn_array_new(KN_UINT8, KN_SHAPE(count));
    uint8_t *image = (*images)->data, *label = (*labels)->data;
    for (int64_t i = 0; i < count; i++)
        if (!read_record(source, i, image + i * IMAGE_BYTES, label + i, error))
            return false;
    return true;
}

bool kn_read_cifar10(const char *path, KnArray **images, KnArray **labels, KnError *error) {
    KnScope scope = kn_scope_open();
    KnSource *source = kn_source_open(path, error);
    bool read = source && check_size(source, error) && read_batch(source, images, labels, error);
    *labels = read ? kn_retain(*labels) : NULL; // a scope returns only one object
    *images = kn_scope_return(scope, read ? *images : NULL);
    kn_release(kn_scope_keep(*labels));
    return read;
}
