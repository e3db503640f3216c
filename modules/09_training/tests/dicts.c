#include "dicts.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/safetensors_layout.h"

KnDict *dict_from(const void *const *pairs) {
    KnDict *dict = kn_dict_new();
    for (; *pairs; pairs += 2)
        kn_dict_set(dict, pairs[0], (void *)pairs[1]);
    return dict;
}

KnDict *changed(const KnDict *dict, const char *name, KnTensor *t) {
    KnDict *copy = kn_dict_new();
    for (int i = 0; i < dict->count; i++)
        if (strcmp(dict->entries[i].name, name) != 0)
            kn_dict_set(copy, dict->entries[i].name, dict->entries[i].value);
    if (t)
        kn_dict_set(copy, name, t);
    return copy;
}

const char *names_of(const KnDict *dict) {
    expect(dict, "the dict is NULL");
    const char *names = "";
    for (int i = 0; i < dict->count; i++)
        names = kn_scope_format("%s%s%s", names, i ? " " : "", dict->entries[i].name);
    return names;
}

KnTensor *entry(const KnDict *dict, const char *name) {
    expect(dict && kn_dict_get(dict, name), "there is no '%s' among: %s", name, names_of(dict));
    return kn_dict_get(dict, name);
}

KnTensor *int_scalar(int64_t value) {
    return kn_tensor(&value, KN_SCALAR, KN_INT64);
}

KnTensor *real_scalar(double value) {
    return kn_tensor(&value, KN_SCALAR, KN_FLOAT64);
}

static KnTensor *cpu_copy(const KnTensor *t) {
    return t->device == KN_CPU ? kn_raw_clone(t) : kn_raw_to(t, KN_CPU);
}

static void add_copies(KnDict *copies, const char *prefix, const KnDict *dict) {
    for (int i = 0; i < dict->count; i++)
        kn_dict_set(copies, kn_scope_format("%s%s", prefix, dict->entries[i].name),
                    cpu_copy(dict->entries[i].value));
}

KnDict *copies_of(const KnDict *dict) {
    KnDict *copies = kn_dict_new();
    add_copies(copies, "", dict);
    return copies;
}

KnDict *snapshot(const KnTrainer *trainer) {
    KnPosition position = trainer->options.loader->position;
    KnRandom random = kn_get_rng_state();
    KnDict *all = dict_of("step", int_scalar(trainer->step),            //
                          "data.epoch", int_scalar(position.epoch),     //
                          "data.batch", int_scalar(position.batch),     //
                          "rng.seed", int_scalar((int64_t)random.seed), //
                          "rng.offset", int_scalar((int64_t)random.offset));
    add_copies(all, "model.", kn_named_tensors(trainer->options.model, (KnListing){1, 1, 1}));
    add_copies(all, "optimizer.", kn_optimizer_state(trainer->options.optimizer));
    return all;
}

static const KnTensor *readable(const KnTensor *t) {
    return t->device == KN_CPU && kn_is_contiguous(t) ? t : cpu_copy(t);
}

static size_t bytes_of(const KnTensor *t) {
    return (size_t)elements(t->shape) * kn_dtype_size(t->dtype);
}

static void check_bits(Site site, const char *name, const KnTensor *got, const KnTensor *want) {
    got = readable(got);
    want = readable(want);
    if (got->dtype == want->dtype && kn_shape_equal(got->shape, want->shape) &&
        memcmp(kn_data(got), kn_data(want), bytes_of(want)) == 0)
        return;
    site.what = kn_scope_format("'%s' in %s", name, site.what);
    check_text(site, kn_dtype_name(got->dtype), kn_dtype_name(want->dtype));
    check_shape(site, got->shape, want->shape);
    if (want->dtype == KN_INT64 && want->shape.ndim == 0)
        check_int(site, *(int64_t *)kn_data(got), *(int64_t *)kn_data(want));
    if (want->dtype != KN_FLOAT16 && want->dtype != KN_BFLOAT16)
        check_tensor(site, got, want, EXACT);
    fail_at(site, "has other bits than expected");
}

void check_dict(Site site, const KnDict *got, const KnDict *want) {
    if (!got)
        fail_at(site, "is NULL");
    for (int i = 0; i < want->count; i++) {
        const char *name = want->entries[i].name;
        const KnTensor *t = kn_dict_get(got, name);
        if (!t)
            fail_at(site, "lacks '%s'", name);
        check_bits(site, name, t, want->entries[i].value);
    }
    for (int i = 0; got->count > want->count; i++)
        if (!kn_dict_get(want, got->entries[i].name))
            fail_at(site, "should not have '%s'", got->entries[i].name);
}

static KnScope result_scope;

void begin_result(void) {
    result_scope = kn_scope_open();
}

KnDict *end_result(Site site, KnDict *result) {
    int64_t before = live_bytes();
    kn_scope_return(result_scope, result);
    if (live_bytes() != before)
        fail_at(site, "left more than its result in the caller's scope");
    return result;
}

static KnError error;

KnError *fresh_error(void) {
    error = (KnError){""};
    return &error;
}

void check_success(Site site, bool succeeded) {
    if (!succeeded)
        fail_at(site, "should succeed, but its error says: %s", error.message);
}

void check_refusal(Site site, bool succeeded) {
    if (succeeded)
        fail_at(site, "should return an error, but it reported success");
}

// What follows "path: ". A folder's name may have a colon of its own.
static const char *reason(void) {
    const char *file = strstr(error.message, ".safetensors: ");
    const char *colon = strstr(file ? file : error.message, ": ");
    return colon ? colon + 2 : error.message;
}

void check_mention(Site site, const char *mention) {
    if (!strstr(reason(), mention))
        fail_at(site, "lacks \"%s\" after its path. It says: %s", mention, error.message);
}

void check_path(Site site, const char *ending) {
    size_t length = strlen(ending), path_length = reason() - error.message;
    if (path_length < length || strncmp(reason() - length, ending, length) != 0)
        fail_at(site, "should start with its path, up to \"%s\". It says: %s", ending,
                error.message);
}

void check_real_mention(Site site, double value) {
    for (const char *at = reason(); *at; at++)
        if (strtod(at, NULL) == value)
            return;
    fail_at(site, "has no number that reads back as %.17g. It says: %s", value, error.message);
}

static void describe(FILE *file, const char *name, const KnTensor *t, size_t offset) {
    fprintf(file, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[", name,
            kn_safetensors_dtype_name(t->dtype));
    for (int d = 0; d < t->shape.ndim; d++)
        fprintf(file, "%s%lld", d ? "," : "", (long long)t->shape.size[d]);
    fprintf(file, "],\"data_offsets\":[%zu,%zu]}", offset, offset + bytes_of(t));
}

const char *file_of(const char *name, const KnDict *tensors, const char *version) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    expect(file, "the test cannot write %s", path);
    fprintf(file, "--------{\"__metadata__\":{\"%s\":\"%s\"}",
            version ? "kindling.checkpoint" : "format", version ? version : "pt");
    size_t offset = 0;
    for (int i = 0; i < tensors->count; i++) {
        describe(file, tensors->entries[i].name, tensors->entries[i].value, offset);
        offset += bytes_of(tensors->entries[i].value);
    }
    fputc('}', file);
    uint64_t length = (uint64_t)ftell(file) - sizeof length;
    for (int i = 0; i < tensors->count; i++) {
        const KnTensor *t = readable(tensors->entries[i].value);
        fwrite(kn_data(t), 1, bytes_of(t), file);
    }
    rewind(file);
    fwrite(&length, sizeof length, 1, file);
    expect(fclose(file) == 0, "the test cannot write %s", path);
    return path;
}

const char *cut_short(const char *path) {
    struct stat status;
    expect(stat(path, &status) == 0 && truncate(path, status.st_size - 1) == 0,
           "the test cannot shorten %s", path);
    return path;
}

KnDict *contents_of(const char *path) {
    KnError problem;
    const KnSafetensors *file = kn_safetensors_open(path, &problem);
    expect(file, "%s", problem.message);
    KnDict *contents = kn_dict_new();
    for (int i = 0; i < kn_safetensors_count(file); i++) {
        const KnFileEntry *stored = kn_safetensors_entry(file, i);
        KnTensor *t = kn_empty(stored->shape, stored->dtype, KN_CPU);
        expect(kn_safetensors_read(file, stored, kn_data(t), &problem), "%s", problem.message);
        kn_dict_set(contents, stored->name, t);
    }
    return contents;
}
