// config.json: what `transformers` saved, and files written here.
#include "formats/model_config.h"
#include "readers.h"

#define MODELS "modules/20_transformer/tests/models/"
#define GPT2                                                                                       \
    "\"model_type\": \"gpt2\", \"vocab_size\": 9, \"n_positions\": 4, \"n_embd\": 6, "             \
    "\"n_layer\": 2"
#define LLAMA                                                                                      \
    "\"model_type\": \"llama\", \"vocab_size\": 9, \"max_position_embeddings\": 4, "               \
    "\"hidden_size\": 12, \"intermediate_size\": 5, \"num_hidden_layers\": 2"
#define WHOLE_GPT2 GPT2 ", \"n_head\": 3"
#define WHOLE_LLAMA LLAMA ", \"num_attention_heads\": 3"

static bool read_config(const char *path, KnError *error) {
    return kn_read_model_config(path, &(KnModelFolder){0}, error);
}

static const char *config_file(const char *fields) {
    const char *text = kn_scope_format("{%s}", fields);
    return scratch_file("config.json", text, strlen(text));
}

static KnModelFolder accepted(const char *path) {
    KnModelFolder folder;
    KnError error;
    ck_assert_msg(kn_read_model_config(path, &folder, &error), "%s", error.message);
    return folder;
}

// The message must name `key`, which is added to `fields` with this value.
static void check_refused(const char *fields, const char *key, const char *value) {
    const char *path = config_file(kn_scope_format("%s, \"%s\": %s", fields, key, value));
    ck_assert_contains(refusal(read_config, path), kn_scope_format("'%s' is ", key));
}

START_TEST(what_transformers_saves_is_read) {
    KnModelFolder gpt2 = accepted(MODELS "gpt2/config.json");
    KnTransformerConfig c = gpt2.config;
    ck_assert(gpt2.family == KN_GPT2 && gpt2.end_token == 0);
    ck_assert(c.vocabulary == 260 && c.context == 64 && c.width == 8 && c.layers == 2);
    ck_assert(c.heads == 2 && c.kv_heads == 2 && c.hidden == 32 && c.eps == 1e-5F);
    ck_assert(!c.rms_norm && !c.swiglu && !c.no_bias && !c.separate_head);
    ck_assert(c.rope_theta == 0 && c.dropout == 0 && c.window == 0);
    KnModelFolder llama = accepted(MODELS "llama/config.json");
    c = llama.config;
    ck_assert(llama.family == KN_LLAMA && llama.end_token == 2);
    ck_assert(c.context == 256 && c.width == 16 && c.heads == 4 && c.kv_heads == 2);
    ck_assert(c.hidden == 20 && c.eps == 0.01F && c.rope_theta == 50);
    ck_assert(c.rms_norm && c.swiglu && c.no_bias && !c.separate_head);
}

START_TEST(options_that_are_left_out_have_the_defaults_of_transformers) {
    KnModelFolder folder = accepted(config_file(WHOLE_LLAMA));
    KnTransformerConfig c = folder.config;
    ck_assert(c.kv_heads == 3 && c.eps == 1e-6F && c.rope_theta == 10000 && c.separate_head);
    ck_assert_int_eq(folder.end_token, -1);
    ck_assert(!accepted(config_file(WHOLE_GPT2)).config.separate_head);
}

START_TEST(older_spellings_and_harmless_options_are_read) {
    KnModelFolder folder = accepted(config_file(
        WHOLE_LLAMA ", \"rope_theta\": 100000, \"rope_scaling\": null, \"head_dim\": 4, "
                    "\"torch_dtype\": \"bfloat16\", \"partial_rotary_factor\": 1.0, "
                    "\"rope_interleaved\": false, \"eos_token_id\": [7, 8]"));
    ck_assert(folder.config.rope_theta == 100000 && folder.end_token == 7);
    ck_assert_int_eq(accepted(config_file(WHOLE_GPT2 ", \"eos_token_id\": 50256")).end_token, -1);
    const char *from_windows = scratch_file("bom", BYTES("\xef\xbb\xbf{\r\n" WHOLE_GPT2 "}\r\n"));
    ck_assert_int_eq(accepted(from_windows).config.width, 6);
}

START_TEST(an_option_that_would_change_the_result_is_refused_by_name) {
    check_refused(WHOLE_GPT2, "activation_function", "\"gelu\"");
    check_refused(WHOLE_GPT2, "scale_attn_weights", "false");
    check_refused(WHOLE_GPT2, "scale_attn_by_inverse_layer_idx", "true");
    check_refused(WHOLE_GPT2, "add_cross_attention", "true");
    check_refused(WHOLE_GPT2, "pruned_heads", "{\"0\": [1]}");
    check_refused(WHOLE_GPT2, "architectures", "[\"GPT2ForSequenceClassification\"]");
    check_refused(WHOLE_GPT2, "num_attention_heads", "2");
    check_refused(WHOLE_LLAMA, "hidden_act", "\"gelu\"");
    check_refused(WHOLE_LLAMA, "attention_bias", "true");
    check_refused(WHOLE_LLAMA, "mlp_bias", "true");
    check_refused(WHOLE_LLAMA, "head_dim", "8");
    check_refused(WHOLE_LLAMA, "rope_scaling", "{\"type\": \"linear\", \"factor\": 2}");
    check_refused(WHOLE_LLAMA, "rope_interleaved", "true");
    check_refused(WHOLE_LLAMA, "partial_rotary_factor", "0.5");
    check_refused(WHOLE_LLAMA, "sliding_window", "2");
    check_refused(WHOLE_LLAMA, "quantization_config", "{}");
    check_refused(WHOLE_LLAMA, "auto_map", "{}");
    const char *scaled = WHOLE_LLAMA ", \"rope_parameters\": {\"rope_type\": \"llama3\"}";
    ck_assert_contains(refusal(read_config, config_file(scaled)), "'rope_type' is \"llama3\"");
    scaled = WHOLE_LLAMA ", \"rope_parameters\": {\"factor\": 2}";
    ck_assert_contains(refusal(read_config, config_file(scaled)), "'factor' is 2");
}

START_TEST(sizes_must_be_there_and_fit_together) {
    ck_assert_contains(refusal(read_config, config_file(GPT2)), "'n_head' is missing");
    const char *bad_heads[] = {"0", "-3", "4", "1.5", "\"3\"", "99999999999"};
    for (size_t i = 0; i < sizeof bad_heads / sizeof *bad_heads; i++)
        check_refused(GPT2, "n_head", bad_heads[i]);
    check_refused(LLAMA, "num_attention_heads", "4");
    check_refused(WHOLE_LLAMA, "num_key_value_heads", "2");
    check_refused(WHOLE_LLAMA, "rms_norm_eps", "0");
    check_refused(WHOLE_LLAMA, "rope_theta", "-1");
    check_refused(WHOLE_LLAMA, "rope_parameters", "3");
    check_refused(WHOLE_LLAMA, "tie_word_embeddings", "\"false\"");
}

START_TEST(other_files_are_refused) {
    check_refused("\"vocab_size\": 9", "model_type", "\"mistral\"");
    check_refused("\"vocab_size\": 9", "model_type", "3");
    ck_assert_contains(refusal_of(read_config, BYTES("[]")), "'model_type' is missing");
    ck_assert_contains(refusal_of(read_config, BYTES("{" GPT2)), "is not valid JSON");
    ck_assert_contains(refusal(read_config, config_file(GPT2 ", \"n_embd\": 3")), "duplicate");
    ck_assert_contains(refusal(read_config, scratch_path("missing")), "No such file");
    check_mutations(read_config, MODELS "llama/config.json", 700);
}

static const char *folder_error(void) {
    static KnError error;
    ck_assert(!kn_open_model_folder(scratch_path("."), &(KnModelFolder){0}, &error));
    return error.message;
}

START_TEST(weights_in_another_form_are_refused_as_such) {
    ck_assert_contains(folder_error(), "config.json");
    config_file(WHOLE_GPT2);
    ck_assert_contains(folder_error(), "model.safetensors: cannot open");
    scratch_file("pytorch_model.bin", BYTES("x"));
    ck_assert_contains(folder_error(), "pickle");
    scratch_file("model.safetensors.index.json", BYTES("{}"));
    ck_assert_contains(folder_error(), "sharded");
    KnArray *weights = contents(MODELS "gpt2/model.safetensors");
    scratch_file("model.safetensors", weights->data, weights->bytes - 1);
    ck_assert_contains(folder_error(), "model.safetensors: is truncated");
}

static bool is_spare(KnModelFamily family, const char *name) {
    return kn_is_spare_weight(&(KnModelFolder){.family = family}, &(KnFileEntry){.name = name});
}

START_TEST(weights_are_found_with_or_without_a_prefix_and_masks_are_spare) {
    KnModelFolder folder;
    ck_assert(kn_open_model_folder(MODELS "gpt2", &folder, &(KnError){0}));
    ck_assert_str_eq(kn_find_weight(&folder, "wte.weight")->name, "transformer.wte.weight");
    ck_assert_ptr_null(kn_find_weight(&folder, "lm_head.weight"));
    ck_assert(is_spare(KN_GPT2, "h.10.attn.bias"));
    ck_assert(is_spare(KN_GPT2, "transformer.h.0.attn.masked_bias"));
    ck_assert(is_spare(KN_LLAMA, "model.layers.0.self_attn.rotary_emb.inv_freq"));
    ck_assert(!is_spare(KN_GPT2, "h.0.attn.c_attn.bias") && !is_spare(KN_LLAMA, "h.0.attn.bias"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, what_transformers_saves_is_read);
    tcase_add_test(tests, options_that_are_left_out_have_the_defaults_of_transformers);
    tcase_add_test(tests, older_spellings_and_harmless_options_are_read);
    tcase_add_test(tests, an_option_that_would_change_the_result_is_refused_by_name);
    tcase_add_test(tests, sizes_must_be_there_and_fit_together);
    tcase_add_test(tests, other_files_are_refused);
    tcase_add_test(tests, weights_in_another_form_are_refused_as_such);
    tcase_add_test(tests, weights_are_found_with_or_without_a_prefix_and_masks_are_spare);
}
