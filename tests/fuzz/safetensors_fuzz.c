#include "formats/safetensors.h"
#include "fuzz.h"

static bool read_safetensors(const char *path, KnError *error) {
    KnSafetensors *file = kn_safetensors_open(path, error);
    for (int i = 0; file && i < kn_safetensors_count(file); i++) {
        const KnFileEntry *entry = kn_safetensors_entry(file, i);
        KnArray *array = kn_array_new(entry->dtype, entry->shape);
        kn_require(kn_safetensors_find(file, entry->name) == entry &&
                       kn_safetensors_read(file, entry, array->data, error),
                   "fuzz", "an open file has a tensor that cannot be found or read");
        fuzz_check_array(array);
    }
    return file != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_safetensors, data, size);
}
