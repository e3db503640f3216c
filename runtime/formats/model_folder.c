// A model's folder, and the names of its weights. model_config.c reads its config.json.
#include "model_config.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "memory.h"
#include "object.h"

static bool holds(const char *folder, const char *name) {
    struct stat status;
    return stat(kn_scope_format("%s/%s", folder, name), &status) == 0;
}

static bool check_form_of_weights(const char *path, KnError *error) {
    if (holds(path, "model.safetensors"))
        return true;
    if (holds(path, "model.safetensors.index.json"))
        return kn_file_error(error, path,
                             "its weights are sharded (model.safetensors.index.json), and only "
                             "a single model.safetensors is supported");
    if (holds(path, "pytorch_model.bin"))
        return kn_file_error(error, path,
                             "its weights are a pickle (pytorch_model.bin), and only "
                             "model.safetensors is supported");
    return true;
}

bool kn_open_model_folder(const char *path, KnModelFolder *folder, KnError *error) {
    if (!kn_read_model_config(kn_scope_format("%s/config.json", path), folder, error) ||
        !check_form_of_weights(path, error))
        return false;
    folder->weights_path = kn_scope_format("%s/model.safetensors", path);
    folder->weights = kn_safetensors_open(folder->weights_path, error);
    return folder->weights != NULL;
}

const KnFileEntry *kn_find_weight(const KnModelFolder *folder, const char *name) {
    const KnFileEntry *entry = kn_safetensors_find(folder->weights, name);
    if (entry || folder->family != KN_GPT2)
        return entry;
    char *prefixed = kn_format("transformer.%s", name);
    entry = kn_safetensors_find(folder->weights, prefixed);
    kn_free(prefixed);
    return entry;
}

bool kn_is_spare_weight(const KnModelFolder *folder, const KnFileEntry *entry) {
    if (folder->family == KN_LLAMA)
        return fnmatch("model.*rotary_emb.inv_freq", entry->name, 0) == 0;
    return fnmatch("*h.*.attn.bias", entry->name, 0) == 0 ||
           fnmatch("*h.*.attn.masked_bias", entry->name, 0) == 0;
}
