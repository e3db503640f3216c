#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"

// libFuzzer saves the input after an abort.
static void insist(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "fuzz: expected %s\n", what);
    abort();
}

int fuzz_reader(FuzzReader *read, const uint8_t *data, size_t size) {
    char path[] = "build/fuzz/input-XXXXXX";
    int file = mkstemp(path);
    insist(file >= 0 && write(file, data, size) == (ssize_t)size, "to write the input");
    close(file);
    KnError error = {0};
    KnScope scope = kn_scope_open();
    bool accepted = read(path, &error);
    kn_scope_close(scope);
    unlink(path);
    insist(accepted || strncmp(error.message, path, strlen(path)) == 0, "an error naming the file");
    insist(kn_memory_stats().live_bytes == 0, "no bytes left live");
    return 0;
}

bool fuzz_check_array(const KnArray *array) {
    if (!array)
        return false;
    insist(kn_array_bytes(array->dtype, array->shape) == (int64_t)array->bytes, "the shape's size");
    for (size_t i = 0; array->dtype == KN_BOOL && i < array->bytes; i++)
        insist(((const uint8_t *)array->data)[i] <= 1, "bools of 0 or 1");
    return true;
}
