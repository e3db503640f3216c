#include "tree.h"

static const char *join(const char *path, const char *name) {
    return *path ? kn_scope_format("%s.%s", path, name) : name;
}

static void add(KnDict *list, const char *path, void *value, bool duplicates) {
    for (int i = 0; i < list->count && !duplicates; i++)
        if (list->entries[i].value == value)
            return;
    kn_dict_set(list, path, value);
}

static void add_modules(KnDict *list, const char *path, KnModule *module, bool duplicates) {
    add(list, path, module, duplicates);
    for (int i = 0; i < module->children->count; i++) {
        KnEntry child = module->children->entries[i];
        add_modules(list, join(path, child.name), child.value, duplicates);
    }
}

KnDict *kn_named_modules(KnModule *model, bool remove_duplicate) {
    KnScope scope = kn_scope_open();
    KnDict *list = kn_dict_new();
    add_modules(list, "", model, !remove_duplicate);
    return kn_scope_return(scope, list);
}

static void add_tensors(KnDict *list, const char *path, const KnDict *own, bool duplicates) {
    for (int i = 0; i < own->count; i++)
        add(list, join(path, own->entries[i].name), own->entries[i].value, duplicates);
}

KnDict *kn_named_tensors(KnModule *model, KnListing listing) {
    KnScope scope = kn_scope_open();
    KnDict *list = kn_dict_new(), *modules = kn_named_modules(model, false);
    for (int i = 0; i < modules->count; i++) {
        const char *path = modules->entries[i].name;
        const KnModule *module = modules->entries[i].value;
        if (listing.parameters)
            add_tensors(list, path, module->parameters, listing.duplicates);
        if (listing.buffers)
            add_tensors(list, path, module->buffers, listing.duplicates);
    }
    return kn_scope_return(scope, list);
}

KnDict *kn_named_parameters(KnModule *model) {
    return kn_named_tensors(model, (KnListing){.parameters = true});
}

KnDict *kn_named_buffers(KnModule *model) {
    return kn_named_tensors(model, (KnListing){.buffers = true});
}

KnTensors kn_parameters(KnModule *model) {
    const KnDict *named = kn_named_parameters(model);
    KnTensor **tensors = kn_scope_alloc(named->count * sizeof *tensors);
    for (int i = 0; i < named->count; i++)
        tensors[i] = named->entries[i].value;
    return (KnTensors){named->count, tensors};
}

KnModule *kn_train(KnModule *model, bool training) {
    model->training = training;
    for (int i = 0; i < model->children->count; i++)
        kn_train(model->children->entries[i].value, training);
    return model;
}

KnModule *kn_eval(KnModule *model) {
    return kn_train(model, false);
}

// Others point to t, so it is t that takes over the copy's storage.
static void move(KnTensor *t, KnDevice device) {
    if (!t || t->device == device)
        return;
    KnScope scope = kn_scope_open();
    const KnTensor *copy = kn_raw_to(t, device);
    kn_release(t->storage);
    t->storage = kn_retain(copy->storage);
    t->device = device;
    t->offset = copy->offset;
    memcpy(t->strides, copy->strides, sizeof t->strides);
    kn_scope_close(scope);
}

KnModule *kn_to(KnModule *model, KnDevice device) {
    KnScope scope = kn_scope_open();
    const KnDict *all = kn_named_tensors(model, (KnListing){.parameters = true, .buffers = true});
    for (int i = 0; i < all->count; i++) {
        KnTensor *t = all->entries[i].value;
        move(t, device);
        move(t->grad, device);
    }
    kn_scope_close(scope);
    return model;
}
