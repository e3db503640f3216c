// Yours to write. module.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "module.h"

// Exercise: module

void *kn_module_new(size_t bytes, const char *type, KnForward *forward, KnDestructor *destroy) {
    kn_todo("kn_module_new");
}

KnTensor *kn_forward_with(KnModule *module, KnTensor *x, KnExtras extras) {
    kn_todo("kn_forward_with");
}

KnTensor *kn_forward(KnModule *module, KnTensor *x) {
    kn_todo("kn_forward");
}

// Exercise: register

KnTensor *kn_register_parameter(KnModule *module, const char *name, KnTensor *t) {
    kn_todo("kn_register_parameter");
}

KnTensor *kn_register_buffer(KnModule *module, const char *name, KnTensor *t) {
    kn_todo("kn_register_buffer");
}

KnModule *kn_register_module(KnModule *module, const char *name, KnModule *child) {
    kn_todo("kn_register_module");
}

// Exercise: lookup

KnTensor *kn_get_parameter(const KnModule *module, const char *path) {
    kn_todo("kn_get_parameter");
}

KnTensor *kn_get_buffer(const KnModule *module, const char *path) {
    kn_todo("kn_get_buffer");
}

KnModule *kn_get_submodule(const KnModule *module, const char *path) {
    kn_todo("kn_get_submodule");
}
