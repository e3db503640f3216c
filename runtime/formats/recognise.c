#include "formats/recognise.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "span.h"

#define WEB_PAGE "a web page, probably an error from a failed download; download it again"
#define PICKLE "a Python pickle (an old PyTorch checkpoint, or the Python version of a data set)"

// Text may follow blank space and be in either case.
static const struct {
    const char *start, *description;
} texts[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"<!doctype html", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<?xml", "XML, probably an error from a failed download; download it again"},
    {"{\"", "JSON text"},
};

static const struct {
    size_t offset, size;
    const char *magic, *description;
} binaries[] = {
    {0, 4, "PK\3\4", "a zip archive, as .npz files and PyTorch checkpoints (.pt, .pth, .bin) are"},
    {0, 3, "\x1f\x8b\x08", "compressed with gzip; unpack it first"},
    {0, 6, "\x93NUMPY", "a NumPy .npy file"},
    {0, 4, "\x89HDF", "an HDF5 file"},
    {0, 4, "GGUF", "a GGUF model"},
    {4, 6, "\0\0\0\0{\"", "a safetensors file"},
    {0, 4, "\0\0\x08\x01", "an IDX file"},
    {0, 4, "\0\0\x08\x03", "an IDX file"},
    {0, 2, "\x80\x02", PICKLE},
    {0, 2, "\x80\x03", PICKLE},
    {0, 2, "\x80\x04", PICKLE},
    {0, 2, "\x80\x05", PICKLE},
};

static const char *recognise_text(const char *text, size_t size) {
    int mark = kn_byte_order_mark((KnByteSpan){text, (int64_t)size});
    text += mark, size -= mark;
    while (size > 0 && isspace((unsigned char)*text))
        text++, size--;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        size_t length = strlen(texts[i].start);
        if (size >= length && strncasecmp(text, texts[i].start, length) == 0)
            return texts[i].description;
    }
    return NULL;
}

const char *kn_recognise(const void *start, size_t size) {
    const char *bytes = start;
    for (size_t i = 0; i < sizeof binaries / sizeof *binaries; i++)
        if (size >= binaries[i].offset + binaries[i].size &&
            memcmp(bytes + binaries[i].offset, binaries[i].magic, binaries[i].size) == 0)
            return binaries[i].description;
    return recognise_text(bytes, size);
}

bool kn_wrong_format(const char *path, const char *wanted, const void *start, size_t size,
                     KnError *error) {
    const char *description = kn_recognise(start, size);
    if (description)
        return kn_file_error(error, path, "is not %s: it is %s", wanted, description);
    enum { SHOWN = 10 };
    char hex[3 * SHOWN + 1] = "";
    for (size_t i = 0; i < size && i < SHOWN; i++)
        snprintf(hex + 3 * i, 4, " %02x", ((const uint8_t *)start)[i]);
    return kn_file_error(error, path, "is not %s: it starts with the bytes%s", wanted, hex);
}
