#include "dict.h"

#include <string.h>

#include "memory.h"

static void destroy_dict(void *object) {
    KnDict *dict = object;
    for (int i = 0; i < dict->count; i++) {
        kn_free(dict->entries[i].name);
        kn_release(dict->entries[i].value);
    }
    kn_free(dict->entries);
}

KnDict *kn_dict_new(void) {
    return kn_object_new(sizeof(KnDict), destroy_dict);
}

static KnEntry *find_entry(const KnDict *dict, const char *name) {
    for (int i = 0; i < dict->count; i++)
        if (strcmp(dict->entries[i].name, name) == 0)
            return &dict->entries[i];
    return NULL;
}

static KnEntry *add_entry(KnDict *dict, const char *name) {
    if ((dict->count & (dict->count - 1)) == 0) // full at 0 and at each power of two
        dict->entries = kn_realloc(dict->entries, (2 * (size_t)dict->count + 1) * sizeof(KnEntry));
    dict->entries[dict->count] = (KnEntry){.name = kn_strdup(name)};
    return &dict->entries[dict->count++];
}

void kn_dict_set(KnDict *dict, const char *name, void *value) {
    KnEntry *entry = find_entry(dict, name);
    if (!entry)
        entry = add_entry(dict, name);
    void *old = entry->value;
    entry->value = kn_retain(value);
    kn_release(old);
}

void *kn_dict_get(const KnDict *dict, const char *name) {
    const KnEntry *entry = find_entry(dict, name);
    return entry ? entry->value : NULL;
}
