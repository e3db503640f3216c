#include <stdlib.h>

#include "formats/model_config.h"
#include "fuzz.h"

// A config that is accepted must never make the model's constructor fail.
static bool read_config(const char *path, KnError *error) {
    KnModelFolder folder;
    if (!kn_read_model_config(path, &folder, error))
        return false;
    KnTransformerConfig c = folder.config;
    bool positive = c.vocabulary > 0 && c.context > 0 && c.width > 0 && c.layers > 0 &&
                    c.heads > 0 && c.kv_heads > 0 && c.hidden > 0 && c.eps > 0;
    if (!positive || c.width % c.heads != 0 || c.heads % c.kv_heads != 0 ||
        (c.rope_theta != 0 && c.width / c.heads % 2 != 0) || folder.end_token >= c.vocabulary)
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_config, data, size);
}
