#include "formats/cifar.h"
#include "fuzz.h"

static bool read_cifar(const char *path, KnError *error) {
    KnArray *images, *labels;
    return kn_read_cifar10(path, &images, &labels, error) && fuzz_check_array(images) &&
           fuzz_check_array(labels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_cifar, data, size);
}
