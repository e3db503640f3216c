#include <sys/stat.h>
#include <unistd.h>

#include "models.h"

// One of the folders that expected.py saved beside this file.
static KnModelFolder saved(const char *name) {
    const char *here = __FILE__;
    const char *path =
        kn_scope_format("%.*s/models/%s", (int)(strrchr(here, '/') - here), here, name);
    KnModelFolder folder;
    KnError error;
    expect(kn_open_model_folder(path, &folder, &error), "%s", error.message);
    given("the folder is tests/models/%s", name);
    return folder;
}

static KnDict *tensors_of(KnModelFolder folder) {
    return kn_read_tensors(folder.weights, "", &(KnError){0});
}

// The folder with other tensors in its file.
static KnModelFolder holding(KnModelFolder folder, const KnDict *tensors) {
    KnError error;
    folder.weights_path = scratch_path("model.safetensors");
    expect(kn_save_file(tensors, folder.weights_path, NULL, 0, &error), "%s", error.message);
    folder.weights = kn_safetensors_open(folder.weights_path, &error);
    return folder;
}

// The folder with `t` under `name` in its file, or with nothing there if t is NULL.
static KnModelFolder changed(KnModelFolder folder, const char *name, KnTensor *t) {
    KnDict *old = tensors_of(folder), *tensors = kn_dict_new();
    for (int i = 0; i < old->count; i++)
        if (strcmp(old->entries[i].name, name) != 0)
            kn_dict_set(tensors, old->entries[i].name, old->entries[i].value);
    if (t)
        kn_dict_set(tensors, name, t);
    given("in its file, %s is now %s %s", name, t ? kn_dtype_name(t->dtype) : "left",
          t ? kn_shape_text(t->shape).text : "out");
    return holding(folder, tensors);
}

// A source as the header's table has it.
static const char *source_of(KnModelFamily family, const char *path) {
    KnWeightSource source = kn_weight_source(family, path);
    bool whole = source.part == 0 && source.parts == 1;
    return kn_scope_format("%s%s%s", source.name,
                           whole ? ""
                                 : kn_scope_format(", part %d of %d", source.part, source.parts),
                           source.transposed ? ", transposed" : "");
}

EXAMPLE(names, "the layers outside the blocks have their names") {
    expect_text(source_of(KN_GPT2, "tokens.weight"), "wte.weight");
    expect_text(source_of(KN_GPT2, "positions.weight"), "wpe.weight");
    expect_text(source_of(KN_GPT2, "norm.bias"), "ln_f.bias");
    expect_text(source_of(KN_GPT2, "head.weight"), "lm_head.weight");
    expect_text(source_of(KN_LLAMA, "tokens.weight"), "model.embed_tokens.weight");
    expect_text(source_of(KN_LLAMA, "norm.weight"), "model.norm.weight");
    expect_text(source_of(KN_LLAMA, "head.weight"), "lm_head.weight");
}

EXAMPLE(names, "GPT-2 keeps queries, keys and values in one Conv1D") {
    expect_text(source_of(KN_GPT2, "blocks.0.attention.q_proj.weight"),
                "h.0.attn.c_attn.weight, part 0 of 3, transposed");
    expect_text(source_of(KN_GPT2, "blocks.0.attention.k_proj.bias"),
                "h.0.attn.c_attn.bias, part 1 of 3");
    expect_text(source_of(KN_GPT2, "blocks.0.attention.v_proj.weight"),
                "h.0.attn.c_attn.weight, part 2 of 3, transposed");
    hint("square-not-transposed");
    expect_text(source_of(KN_GPT2, "blocks.0.attention.o_proj.weight"),
                "h.0.attn.c_proj.weight, transposed");
}

EXAMPLE(names, "a layer that the family lacks fails") {
    hint("no-such-layer");
    expect_failure(kn_weight_source(KN_LLAMA, "positions.weight"), "positions.weight");
    expect_failure(kn_weight_source(KN_GPT2, "blocks.1.mlp.gate.weight"),
                   "blocks.1.mlp.gate.weight");
    expect_failure(kn_weight_source(KN_GPT2, "blocks.1.router.weight"), "blocks.1.router.weight");
    expect_failure(kn_weight_source(KN_GPT2, "normal.weight"), "normal.weight");
    expect_failure(kn_weight_source(KN_GPT2, "blocks.1.mlp.weight"), "blocks.1.mlp.weight");
    expect_failure(kn_weight_source(KN_GPT2, "blocks.1.norm.weight"), "blocks.1.norm.weight");
    expect_failure(kn_weight_source(KN_LLAMA, "mlp_norm.weight"), "mlp_norm.weight");
}

SEEDED(names, "the number of the block carries over") {
    static const char *const cases[][2] = {
        {"attention_norm.bias", "h.%d.ln_1.bias"},
        {"mlp_norm.weight", "h.%d.ln_2.weight"},
        {"mlp.up.weight", "h.%d.mlp.c_fc.weight, transposed"},
        {"mlp.down.weight", "h.%d.mlp.c_proj.weight, transposed"},
        {"mlp.down.bias", "h.%d.mlp.c_proj.bias"},
        {"attention_norm.weight", "model.layers.%d.input_layernorm.weight"},
        {"attention.q_proj.weight", "model.layers.%d.self_attn.q_proj.weight"},
        {"attention.k_proj.weight", "model.layers.%d.self_attn.k_proj.weight"},
        {"attention.v_proj.weight", "model.layers.%d.self_attn.v_proj.weight"},
        {"attention.o_proj.weight", "model.layers.%d.self_attn.o_proj.weight"},
        {"mlp_norm.weight", "model.layers.%d.post_attention_layernorm.weight"},
        {"mlp.gate.weight", "model.layers.%d.mlp.gate_proj.weight"},
        {"mlp.up.weight", "model.layers.%d.mlp.up_proj.weight"},
        {"mlp.down.weight", "model.layers.%d.mlp.down_proj.weight"}};
    const char *const *names = cases[case_number() % 14];
    KnModelFamily family = names[1][0] == 'h' ? KN_GPT2 : KN_LLAMA;
    int block = draw_int(0, 9) + case_number() / 14 * 95;
    const char *path = kn_scope_format("blocks.%d.%s", block, names[0]);
    given("family = %s, path = %s", family == KN_GPT2 ? "KN_GPT2" : "KN_LLAMA", path);
    if (block > 9)
        hint("one-digit");
    expect_text(source_of(family, path), kn_scope_format(names[1], block));
    emit_number("transposed", kn_weight_source(family, path).transposed);
}

// Why kn_check_weights refuses the folder, or "".
static const char *refusal(KnModelFolder folder) {
    KnError error = {0};
    if (kn_check_weights(kn_blank_transformer(folder.config), &folder, &error))
        return "";
    expect(strstr(error.message, folder.weights_path) == error.message,
           "the error \"%s\" does not start with the file's path", error.message);
    return kn_scope_format("%s", error.message + strlen(folder.weights_path));
}

static void expect_mention(const char *message, const char *mention) {
    expect(*message, "the file was accepted");
    expect(strstr(message, mention), "the error \"%s\" does not mention %s", message, mention);
}

EXAMPLE(check, "what transformers saved is accepted") {
    expect_text(refusal(saved("untied")), "");
    hint("tied-head-demanded");
    expect_text(refusal(saved("llama")), "");
    hint(NULL);
    expect_text(refusal(saved("gpt2")), "");
}

EXAMPLE(check, "a tensor that nothing uses is refused, unless it is a spare one") {
    KnModelFolder folder = saved("gpt2");
    expect_text(refusal(changed(folder, "transformer.h.0.attn.bias", bools(KN_SHAPE(1), 1))), "");
    hint("extra-tensors-ignored");
    forget_given();
    expect_mention(refusal(changed(folder, "adapter.weight", scalar(1))), "adapter.weight");
    forget_given();
    expect_mention(refusal(changed(folder, "value.weight", scalar(1))), "value.weight");
    forget_given();
    given("config.json says that there is 1 layer, and the file has 2");
    folder.config.layers = 1;
    expect_mention(refusal(folder), "h.1.");
}

EXAMPLE(check, "a Conv1D that lies the other way is refused, with both shapes") {
    const char *name = "transformer.h.1.attn.c_attn.weight";
    hint("sizes-not-shapes");
    const char *message = refusal(changed(saved("gpt2"), name, kn_zeros(KN_SHAPE(24, 8))));
    expect_mention(message, "h.1.attn.c_attn.weight");
    hint(NULL);
    expect_mention(message, "(24, 8)");
    expect_mention(message, "(8, 24)");
}

EXAMPLE(check, "a separate head must be there, and a tied one must fit if it is") {
    KnTensor *own_head = kn_zeros(KN_SHAPE(260, 16));
    expect_text(refusal(changed(saved("llama"), "lm_head.weight", own_head)), "");
    forget_given();
    hint("separate-head-excused");
    expect_mention(refusal(changed(saved("untied"), "lm_head.weight", NULL)), "lm_head.weight");
    hint(NULL);
    forget_given();
    expect_mention(refusal(changed(saved("llama"), "lm_head.weight", kn_zeros(KN_SHAPE(2, 16)))),
                   "lm_head.weight");
}

SEEDED(check, "a tensor that is missing, or has another shape or dtype, is refused by name") {
    if (case_number() >= 9)
        return;
    KnModelFolder folder = saved("untied");
    KnFileEntry entry = *kn_safetensors_entry(folder.weights, draw_int(0, 11));
    KnShape longer = entry.shape;
    longer.size[draw_int(0, longer.ndim - 1)]++;
    KnDType dtype = case_number() % 2 ? KN_FLOAT64 : KN_INT8;
    KnTensor *wrong[] = {NULL, kn_zeros(longer), kn_full(entry.shape, 0, dtype, KN_CPU)};
    const char *message = refusal(changed(folder, entry.name, wrong[case_number() % 3]));
    emit_number("refused", *message != '\0');
    expect_mention(message, entry.name);
    if (case_number() % 3 == 2)
        expect_mention(message, kn_dtype_name(dtype));
}

static KnModelFolder holding_one(KnTensor *stored) {
    KnDict *tensors = kn_dict_new();
    kn_dict_set(tensors, "transformer.w", stored);
    return holding((KnModelFolder){.family = KN_GPT2}, tensors);
}

EXAMPLE(read, "the keys are the middle columns of a Conv1D, turned into rows") {
    KnModelFolder folder = holding_one(shown("stored", counting(KN_SHAPE(2, 6))));
    given("transposed, part 1 of 3");
    KnTensor *weight = kn_read_weight(&folder, (KnWeightSource){"w", true, 1, 3}, &(KnError){0});
    suspect("reshaped-not-transposed", floats(KN_SHAPE(2, 2), 4, 5, 6, 7));
    expect_tensor(weight, floats(KN_SHAPE(2, 2), 2, 8, 3, 9));
}

EXAMPLE(read, "a plain float32 tensor is read straight into place") {
    given("the tensor is 40,000 bytes");
    KnModelFolder folder = holding_one(kn_zeros(KN_SHAPE(100, 100)));
    int64_t before = allocated_bytes();
    kn_read_weight(&folder, (KnWeightSource){"w", false, 0, 1}, &(KnError){0});
    expect_few_bytes(before, 60000);
}

static void cut_short(KnModelFolder folder) {
    given("the file loses its last byte after it was opened, so one tensor cannot be read");
    struct stat file;
    expect(stat(folder.weights_path, &file) == 0 &&
               truncate(folder.weights_path, file.st_size - 1) == 0,
           "the test could not cut its file short");
}

EXAMPLE(read, "a read that fails gives NULL and the error") {
    KnModelFolder folder = holding_one(kn_zeros(KN_SHAPE(100, 100)));
    cut_short(folder);
    KnError error = {0};
    expect(!kn_read_weight(&folder, (KnWeightSource){"w", false, 0, 1}, &error), "expected NULL");
    expect_mention(error.message, folder.weights_path);
}

SEEDED(read, "any source gives row-major floats on a storage of their own") {
    if (case_number() >= 18)
        return;
    use_device(KN_CPU);
    KnDType dtype = (KnDType[]){KN_FLOAT32, KN_BFLOAT16, KN_FLOAT16}[case_number() % 3];
    KnWeightSource source = {"w", case_number() / 3 % 3 == 2, 0, case_number() < 9 ? 1 : 3};
    source.part = draw_int(0, source.parts - 1);
    int64_t out = draw_int(2, 3), in = draw_int(2, 4), all = out * source.parts;
    bool is_bias = case_number() / 3 % 3 == 0;
    KnTensor *stored = counting(source.transposed ? KN_SHAPE(in, all)
                                : is_bias         ? KN_SHAPE(all)
                                                  : KN_SHAPE(all, in));
    KnModelFolder folder = holding_one(kn_convert(shown("stored", stored), dtype));
    given("as %s, part %d of %d%s", kn_dtype_name(dtype), source.part, source.parts,
          source.transposed ? ", transposed" : "");
    KnTensor *weight = kn_read_weight(&folder, source, &(KnError){0});
    expect(weight, "got NULL");
    KnTensor *want = filled(is_bias ? KN_SHAPE(out) : KN_SHAPE(out, in), KN_FLOAT32, 0);
    for (int64_t i = 0, n = elements(want->shape); i < n; i++)
        set(want, i,
            (double)(source.transposed ? i % in * all + source.part * out + i / in
                                       : source.part * n + i));
    expect_tensor(emit("weight", weight), want);
    hint("weight-is-a-view");
    expect_bool(is_row_major(weight), true);
    expect_int((int64_t)weight->storage->bytes, 4 * elements(want->shape));
}

static KnModule *loaded(KnModelFolder folder, KnDType dtype) {
    KnError error = {0};
    KnModule *model = kn_from_pretrained(&folder, dtype, &error);
    expect(model, "got NULL, with the error \"%s\"", error.message);
    return model;
}

static const char *load_error(KnModelFolder folder, KnDType dtype) {
    KnError error = {0};
    return kn_from_pretrained(&folder, dtype, &error) ? "" : kn_scope_format("%s", error.message);
}

EXAMPLE(load, "the model is in eval mode, keeps its tie, and can be trained") {
    KnModelFolder folder = saved("gpt2");
    KnModule *model = loaded(folder, KN_FLOAT32);
    KnTensor *table = kn_get_parameter(model, "tokens.weight");
    expect_tensor(table, kn_dict_get(tensors_of(folder), "transformer.wte.weight"));
    hint("left-in-training");
    expect_bool(model->training, false);
    expect_bool(kn_get_submodule(model, "blocks.1.attention")->training, false);
    hint(NULL);
    KnTensors all = kn_parameters(model);
    for (int i = 0; i < all.count; i++)
        expect(all.at[i]->requires_grad && is_row_major(all.at[i]),
               "parameter %d is not a row-major leaf", i);
    hint("tie-broken");
    expect(kn_get_parameter(model, "head.weight") == table,
           "the head is not tied to the embedding");
}

EXAMPLE(load, "a tied head may be in the file, but only as a copy of the embedding") {
    KnModelFolder folder = saved("untied");
    folder.config.separate_head = false;
    given("config.json says that the head is tied");
    hint("tied-head-overwrites");
    expect_mention(load_error(folder, KN_FLOAT32), "lm_head.weight");
    hint(NULL);
    KnTensor *table = kn_dict_get(tensors_of(folder), "model.embed_tokens.weight");
    loaded(changed(folder, "lm_head.weight", table), KN_FLOAT32);
    table = kn_convert(table, KN_FLOAT32);
    set(table, elements(table->shape) - 1, 100);
    given("it is a copy of the embedding, but for its last element");
    hint("partly-compared");
    expect_mention(load_error(changed(folder, "lm_head.weight", table), KN_FLOAT32),
                   "lm_head.weight");
}

EXAMPLE(load, "a bad file gives NULL and the error") {
    KnModelFolder folder = saved("untied");
    expect_mention(load_error(changed(folder, "model.norm.weight", NULL), KN_FLOAT32),
                   "model.norm.weight");
    forget_given();
    folder = holding(folder, tensors_of(folder));
    cut_short(folder);
    hint("failure-forgotten");
    expect_mention(load_error(folder, KN_FLOAT32), folder.weights_path);
    expect_mention(load_error(folder, KN_INT8), folder.weights_path);
}

EXAMPLE(load, "another dtype fails") {
    KnModelFolder folder = saved("untied");
    expect_failure(kn_from_pretrained(&folder, KN_BFLOAT16, &(KnError){0}), "");
}

// Nine matrices of 32 KB, and little else.
static KnModelFolder wide_folder(void) {
    KnModelFolder folder = {.family = KN_LLAMA, .config = sizes(32, 3, 1)};
    folder.config.hidden = 256;
    folder.config.rope_theta = 100;
    folder.config.rms_norm = folder.config.swiglu = folder.config.no_bias = true;
    KnDict *named = kn_named_parameters(kn_blank_transformer(shown_config(folder.config)));
    KnDict *tensors = kn_dict_new();
    for (int i = 0; i < named->count; i++) {
        KnTensor *t = kn_empty_like(named->entries[i].value);
        memset(kn_data(t), 0, t->storage->bytes);
        kn_dict_set(tensors, kn_weight_source(KN_LLAMA, named->entries[i].name).name, t);
    }
    return holding(folder, tensors);
}

static void expect_lean_load(KnModelFolder folder, KnDType dtype) {
    uint64_t draws_before = kn_get_rng_state().offset;
    kn_reset_peak_memory();
    loaded(folder, dtype);
    hint("full-size-first");
    uint64_t draws = kn_get_rng_state().offset - draws_before;
    expect(draws < 5000, "loading drew %llu random numbers", (unsigned long long)draws);
    hint(NULL);
    if (dtype == KN_INT8)
        hint("quantised-afterwards");
    int64_t extra = kn_memory_stats().peak_bytes - live_bytes();
    expect(extra < 150000,
           "at its peak, loading in %s held %lld bytes more than the model. The "
           "largest layer has 32,768",
           kn_dtype_name(dtype), (long long)extra);
    hint(NULL);
}

EXAMPLE(load, "it never holds much more than the model") {
    KnModelFolder folder = wide_folder();
    expect_lean_load(folder, KN_FLOAT32);
    expect_lean_load(folder, KN_INT8);
}

TORCH(load, "load", "the logits match transformers") {
    KnModule *model = kn_to(loaded(saved(torch_text("folder")), KN_FLOAT32), test_device());
    KnTensor *first_logits = kn_raw_slice(kn_forward(model, torch_input("ids")), 2, 0, 11, 1);
    expect_torch(first_logits, "out");
}

SEEDED(load, "in int8 it is the float model quantised, head and all, and frozen") {
    if (case_number() >= 2)
        return;
    use_device(KN_CPU);
    KnModelFolder folder = saved(case_number() ? "untied" : "gpt2");
    KnModule *model = loaded(folder, KN_INT8), *want = loaded(folder, KN_FLOAT32);
    kn_quantize_model(want, KN_DEFAULT_BLOCK);
    hint("int8-layers");
    expect_text(kn_get_submodule(model, "head")->type, "QuantizedLinear");
    expect_number(kn_item(kn_get_buffer(model, "head.block")), KN_DEFAULT_BLOCK);
    expect_bool(kn_get_submodule(model, "head")->training, false);
    KnTensors all = kn_parameters(model);
    expect_int(all.count, kn_parameters(want).count);
    for (int i = 0; i < all.count; i++)
        expect(!all.at[i]->requires_grad, "parameter %d is not frozen", i);
    KnTensor *ids =
        shown("ids", draw_tensor(.shape = KN_SHAPE(1, 2), .dtype = KN_INT64, .high = 10));
    given("the expected logits are from loading in float32, and then kn_quantize_model");
    kn_set_grad_enabled(false);
    expect_tensor(emit("logits", kn_forward(model, ids)), kn_forward(want, ids));
    kn_set_grad_enabled(true);
}
