#include "formats/npy.h"
#include "fuzz.h"

static bool read_npy(const char *path, KnError *error) {
    return fuzz_check_array(kn_read_npy(path, error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_npy, data, size);
}
