// Yours to write. tensor.h says what each function must do,
// and `make check MODULE=01` grades them.
#include "tensor.h"

// Exercise: shapes

int64_t kn_numel(KnShape shape) {
    kn_todo("kn_numel");
}

int kn_wrap_dim(const char *op, int dim, int ndim) {
    kn_todo("kn_wrap_dim");
}

// Exercise: strides

void kn_contiguous_strides(KnShape shape, int64_t *strides) {
    kn_todo("kn_contiguous_strides");
}

bool kn_is_contiguous(const KnTensor *t) {
    kn_todo("kn_is_contiguous");
}

// Exercise: storage

KnStorage *kn_storage_new(size_t bytes, KnDevice device) {
    kn_todo("kn_storage_new");
}

KnTensor *kn_from_storage(KnStorage *storage, KnShape shape, KnDType dtype) {
    kn_todo("kn_from_storage");
}

KnTensor *kn_empty(KnShape shape, KnDType dtype, KnDevice device) {
    kn_todo("kn_empty");
}

KnTensor *kn_empty_like(const KnTensor *t) {
    kn_todo("kn_empty_like");
}

// Exercise: indexing

void *kn_data(const KnTensor *t) {
    kn_todo("kn_data");
}

void *kn_address(const KnTensor *t, const int64_t *index) {
    kn_todo("kn_address");
}

double kn_at(const KnTensor *t, const int64_t *index) {
    kn_todo("kn_at");
}

double kn_item(const KnTensor *t) {
    kn_todo("kn_item");
}

// Exercise: copy

void kn_copy_cpu(KnTensor *out, const KnTensor *source) {
    kn_todo("kn_copy_cpu");
}

void kn_fill_cpu(KnTensor *out, double value) {
    kn_todo("kn_fill_cpu");
}

// Exercise: creation

KnTensor *kn_full(KnShape shape, double value, KnDType dtype, KnDevice device) {
    kn_todo("kn_full");
}

KnTensor *kn_full_like(const KnTensor *t, double value) {
    kn_todo("kn_full_like");
}

KnTensor *kn_zeros(KnShape shape) {
    kn_todo("kn_zeros");
}

KnTensor *kn_ones(KnShape shape) {
    kn_todo("kn_ones");
}

KnTensor *kn_tensor(const void *data, KnShape shape, KnDType dtype) {
    kn_todo("kn_tensor");
}

KnTensor *kn_arange(int64_t end) {
    kn_todo("kn_arange");
}

// Exercise: random

void kn_uniform_cpu(KnTensor *out, float low, float high, KnRandom random) {
    kn_todo("kn_uniform_cpu");
}

void kn_normal_cpu(KnTensor *out, float mean, float std, KnRandom random) {
    kn_todo("kn_normal_cpu");
}

KnTensor *kn_rand(KnShape shape) {
    kn_todo("kn_rand");
}

KnTensor *kn_randn(KnShape shape) {
    kn_todo("kn_randn");
}
