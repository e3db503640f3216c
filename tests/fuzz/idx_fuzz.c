#include "formats/idx.h"
#include "fuzz.h"

static bool read_idx(const char *path, KnError *error) {
    return fuzz_check_array(kn_read_idx(path, error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_idx, data, size);
}
