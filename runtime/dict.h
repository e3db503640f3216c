/// Counted objects under names, in the order in which the names were first set.
///
///     KnDict *state = kn_dict_new();
///     kn_dict_set(state, "weight", tensor);
///     for (int i = 0; i < state->count; i++)
///         puts(state->entries[i].name);
///
/// A look-up reads every name, which suits the few hundred tensors of a model.
#pragma once

#include "object.h"

typedef struct {
    char *name;  ///< the dict's own copy
    void *value; ///< retained
} KnEntry;

/// Itself a counted object (object.h). Read its fields freely; change them with kn_dict_set.
typedef struct {
    KnObject object;
    int count;
    KnEntry *entries;
} KnDict;

KnDict *kn_dict_new(void);

/// Stores `value`, a counted object, under `name`. A name that is there already keeps its place,
/// and its old value is released.
void kn_dict_set(KnDict *dict, const char *name, void *value);

/// The value under `name`, borrowed, or NULL.
void *kn_dict_get(const KnDict *dict, const char *name);
