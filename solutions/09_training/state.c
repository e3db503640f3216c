#include "state.h"

bool kn_same_bits(const KnTensor *a, const KnTensor *b) {
    if (a->dtype != b->dtype || !kn_shape_equal(a->shape, b->shape))
        return false;
    KnScope scope = kn_scope_open();
    size_t bytes = kn_numel(a->shape) * kn_dtype_size(a->dtype);
    bool same = memcmp(kn_cpu_elements(a), kn_cpu_elements(b), bytes) == 0;
    kn_scope_close(scope);
    return same;
}

// The first of the names that `own` has for t which `found` has too, or NULL.
static const char *found_name(const KnDict *own, const KnDict *found, const KnTensor *t) {
    for (int i = 0; i < own->count; i++)
        if (own->entries[i].value == t && kn_dict_get(found, own->entries[i].name))
            return own->entries[i].name;
    return NULL;
}

static bool check_entry(const KnDict *own, const KnDict *found, const char *name,
                        const char *source, KnError *error) {
    const KnTensor *wanted = kn_dict_get(own, name), *t = kn_dict_get(found, name);
    if (!wanted)
        return kn_file_error(error, source, "'%s' is unexpected", name);
    if (t->dtype != wanted->dtype || !kn_shape_equal(t->shape, wanted->shape))
        return kn_file_error(error, source, "'%s' is %s %s, expected %s %s", name,
                             kn_dtype_name(t->dtype), kn_shape_text(t->shape).text,
                             kn_dtype_name(wanted->dtype), kn_shape_text(wanted->shape).text);
    const char *first = found_name(own, found, wanted);
    if (strcmp(first, name) != 0 && !kn_same_bits(t, kn_dict_get(found, first)))
        return kn_file_error(error, source, "'%s' and '%s' differ, but are tied here", first, name);
    return true;
}

bool kn_check_state(const KnDict *own, const KnDict *found, const char *source, KnError *error) {
    for (int i = 0; i < own->count; i++)
        if (!found_name(own, found, own->entries[i].value))
            return kn_file_error(error, source, "'%s' is missing", own->entries[i].name);
    for (int i = 0; i < found->count; i++)
        if (!check_entry(own, found, found->entries[i].name, source, error))
            return false;
    return true;
}

KnDict *kn_state_dict(KnModule *model) {
    return kn_named_tensors(model,
                            (KnListing){.parameters = true, .buffers = true, .duplicates = true});
}

bool kn_restore_state(const KnDict *own, const KnDict *found, const char *source, KnError *error) {
    if (!kn_check_state(own, found, source, error))
        return false;
    for (int i = 0; i < found->count; i++) {
        KnTensor *to = kn_dict_get(own, found->entries[i].name);
        if (to != found->entries[i].value)
            kn_copy(to, found->entries[i].value);
    }
    return true;
}

bool kn_load_state_dict(KnModule *model, const KnDict *state, KnError *error) {
    KnScope scope = kn_scope_open();
    bool loaded = kn_restore_state(kn_state_dict(model), state, "load_state_dict", error);
    kn_scope_close(scope);
    return loaded;
}

bool kn_save_file(const KnDict *tensors, const char *path, const KnMetadata *metadata,
                  int n_metadata, KnError *error) {
    KnScope scope = kn_scope_open();
    KnFileEntry *entries = kn_scope_alloc(tensors->count * sizeof *entries);
    for (int i = 0; i < tensors->count; i++) {
        const KnTensor *t = tensors->entries[i].value;
        entries[i] = (KnFileEntry){.name = tensors->entries[i].name,
                                   .dtype = t->dtype,
                                   .shape = t->shape,
                                   .data = kn_cpu_elements(t)};
    }
    bool saved = kn_safetensors_write(path, entries, tensors->count, metadata, n_metadata, error);
    kn_scope_close(scope);
    return saved;
}

KnDict *kn_read_tensors(const KnSafetensors *file, const char *prefix, KnError *error) {
    KnScope scope = kn_scope_open();
    KnDict *tensors = kn_dict_new();
    size_t length = strlen(prefix);
    for (int i = 0; i < kn_safetensors_count(file); i++) {
        const KnFileEntry *entry = kn_safetensors_entry(file, i);
        if (strncmp(entry->name, prefix, length) != 0)
            continue;
        KnTensor *t = kn_empty(entry->shape, entry->dtype, KN_CPU);
        if (!kn_safetensors_read(file, entry, kn_data(t), error))
            return kn_scope_return(scope, NULL);
        kn_dict_set(tensors, entry->name + length, t);
    }
    return kn_scope_return(scope, tensors);
}

KnDict *kn_load_file(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    const KnSafetensors *file = kn_safetensors_open(path, error);
    return kn_scope_return(scope, file ? kn_read_tensors(file, "", error) : NULL);
}
