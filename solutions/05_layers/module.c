#include "module.h"

static void destroy_module(void *object) {
    KnModule *module = object;
    if (module->destroy)
        module->destroy(module);
    kn_release(module->parameters);
    kn_release(module->buffers);
    kn_release(module->children);
}

void *kn_module_new(size_t bytes, const char *type, KnForward *forward, KnDestructor *destroy) {
    kn_require(bytes >= sizeof(KnModule), "module_new",
               "%zu bytes cannot hold a %s: pass the size of the struct", bytes, type);
    KnScope scope = kn_scope_open(); // so that the module is the only owner of its dicts
    KnModule *module = kn_object_new(bytes, destroy_module);
    module->type = type;
    module->forward = forward;
    module->destroy = destroy;
    module->training = true;
    module->parameters = kn_retain(kn_dict_new());
    module->buffers = kn_retain(kn_dict_new());
    module->children = kn_retain(kn_dict_new());
    return kn_scope_return(scope, module);
}

KnTensor *kn_forward_with(KnModule *module, KnTensor *x, KnExtras extras) {
    kn_require(module->forward, "forward", "a %s has no forward function", module->type);
    KnScope scope = kn_scope_open();
    return kn_scope_return(scope, module->forward(module, x, extras));
}

KnTensor *kn_forward(KnModule *module, KnTensor *x) {
    return kn_forward_with(module, x, (KnExtras){0});
}

// Every path must lead to one thing, so a name has no dot and is in only one of the three dicts.
static void *store(KnModule *module, KnDict *dict, const char *name, void *value) {
    kn_require(value, "register", "the value for \"%s\" is NULL", name);
    kn_require(*name && !strchr(name, '.'), "register", "the name \"%s\" is empty or has a dot",
               name);
    const KnDict *dicts[] = {module->parameters, module->buffers, module->children};
    for (int i = 0; i < 3; i++)
        kn_require(dicts[i] == dict || !kn_dict_get(dicts[i], name), "register",
                   "this %s has something of another kind named \"%s\"", module->type, name);
    kn_dict_set(dict, name, value);
    return value;
}

KnTensor *kn_register_parameter(KnModule *module, const char *name, KnTensor *t) {
    return store(module, module->parameters, name, t ? kn_set_requires_grad(t, true) : NULL);
}

KnTensor *kn_register_buffer(KnModule *module, const char *name, KnTensor *t) {
    return store(module, module->buffers, name, t);
}

static bool contains(const KnModule *tree, const KnModule *module) {
    for (int i = 0; i < tree->children->count; i++)
        if (contains(tree->children->entries[i].value, module))
            return true;
    return tree == module;
}

KnModule *kn_register_module(KnModule *module, const char *name, KnModule *child) {
    kn_require(!child || !contains(child, module), "register",
               "\"%s\" would make this %s a part of itself", name, module->type);
    return store(module, module->children, name, child);
}

typedef enum { PARAMETER, BUFFER, CHILD } Kind;

// What stands at `path`, or NULL.
static void *find(const KnModule *module, const char *path, Kind kind) {
    const KnDict *dicts[] = {module->parameters, module->buffers, module->children};
    const char *dot = strchr(path, '.');
    if (!dot)
        return kn_dict_get(dicts[kind], path);
    char *first = kn_format("%.*s", (int)(dot - path), path);
    const KnModule *child = kn_dict_get(module->children, first);
    kn_free(first);
    return child ? find(child, dot + 1, kind) : NULL;
}

static void *look_up(const char *op, const KnModule *module, const char *path, Kind kind) {
    void *found = find(module, path, kind);
    kn_require(found, op, "this %s has none at \"%s\"", module->type, path);
    return found;
}

KnTensor *kn_get_parameter(const KnModule *module, const char *path) {
    return look_up("get_parameter", module, path, PARAMETER);
}

KnTensor *kn_get_buffer(const KnModule *module, const char *path) {
    return look_up("get_buffer", module, path, BUFFER);
}

KnModule *kn_get_submodule(const KnModule *module, const char *path) {
    return look_up("get_submodule", module, path, CHILD);
}
