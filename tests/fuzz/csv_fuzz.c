#include <stdlib.h>

#include "formats/csv.h"
#include "fuzz.h"

static bool read_csv(const char *path, KnError *error) {
    KnTable *table = kn_read_csv(path, (KnCsvOptions){0}, error);
    if (!table)
        return false;
    const int64_t *labels = table->labels->data;
    for (int64_t i = 0; i < table->labels->shape.size[0]; i++)
        if (labels[i] < 0 || labels[i] >= table->n_classes)
            abort();
    return fuzz_check_array(table->features);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_csv, data, size);
}
