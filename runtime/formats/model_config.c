#include "formats/model_config.h"

#include <float.h>
#include <jansson.h>
#include <string.h>

#include "formats/file.h"
#include "memory.h"
#include "span.h"

enum { CONFIG_LIMIT = 1 << 20 };

// The first fault is kept and later ones are dropped, so the readers below need not check each
// step. After a fault they return harmless values.
typedef struct {
    const json_t *json;
    const char *path;
    KnError *error;
    bool ok;
} Reader;

// An option that is left out or null has its default.
static json_t *option(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static void refuse(Reader *reader, const char *key, const json_t *value, const char *reason) {
    enum { SHOWN = 120 };
    if (!reader->ok)
        return;
    const char *shown = "missing";
    if (value) {
        size_t size = json_dumpb(value, NULL, 0, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        char *text = kn_scope_alloc(size + 1);
        json_dumpb(value, text, size, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        shown = kn_scope_format("%.*s%s", SHOWN, text, size > SHOWN ? "..." : "");
    }
    reader->ok = kn_file_error(reader->error, reader->path, "'%s' is %s, %s", key, shown, reason);
}

static bool is_same(const json_t *a, const json_t *b) {
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    return json_equal(a, b);
}

// `allowed` is a JSON list of the values that change nothing.
static void allow_only(Reader *reader, const json_t *object, const char *key, const char *allowed) {
    const json_t *value = option(object, key);
    json_t *list = json_loads(allowed, 0, NULL);
    bool fits = !value;
    for (size_t i = 0; !fits && i < json_array_size(list); i++)
        fits = is_same(value, json_array_get(list, i));
    int length = (int)strlen(allowed) - 2;
    if (!fits)
        refuse(reader, key, value,
               kn_scope_format("which is not supported%s%.*s", length ? ". Supported: " : "",
                               length, allowed + 1));
    json_decref(list);
}

enum { REQUIRED = 0 };

static int64_t size_of(Reader *reader, const char *key, int64_t fallback, int64_t most) {
    const json_t *value = option(reader->json, key);
    int64_t size = value ? json_integer_value(value) : fallback;
    if (size >= 1 && size <= most)
        return size;
    refuse(reader, key, value,
           kn_scope_format("expected a whole number from 1 to %lld", (long long)most));
    return 1;
}

static double positive(Reader *reader, const json_t *object, const char *key, double fallback) {
    const json_t *value = option(object, key);
    double number = value ? json_number_value(value) : fallback;
    if (number >= FLT_MIN && number <= FLT_MAX)
        return number;
    refuse(reader, key, value, "expected a positive number");
    return fallback;
}

static bool flag(Reader *reader, const char *key, bool fallback) {
    const json_t *value = option(reader->json, key);
    if (value && !json_is_boolean(value))
        refuse(reader, key, value, "expected true or false");
    return value ? json_is_true(value) : fallback;
}

static void require_divisor(Reader *reader, const char *key, int64_t part, int64_t whole) {
    if (whole % part != 0)
        refuse(reader, key, option(reader->json, key),
               kn_scope_format("which does not divide %lld", (long long)whole));
}

static KnTransformerConfig read_gpt2(Reader *reader) {
    const json_t *json = reader->json;
    allow_only(reader, json, "architectures", "[[\"GPT2LMHeadModel\"], [\"GPT2Model\"]]");
    allow_only(reader, json, "activation_function",
               "[\"gelu_new\", \"gelu_fast\", \"gelu_pytorch_tanh\"]"); // one formula
    allow_only(reader, json, "scale_attn_weights", "[true]");
    allow_only(reader, json, "scale_attn_by_inverse_layer_idx", "[false]");
    KnTransformerConfig config = {0};
    config.context = size_of(reader, "n_positions", REQUIRED, KN_MOST_ROWS);
    config.width = size_of(reader, "n_embd", REQUIRED, KN_MOST_WIDTH);
    config.layers = size_of(reader, "n_layer", REQUIRED, KN_MOST_LAYERS);
    config.heads = config.kv_heads = size_of(reader, "n_head", REQUIRED, KN_MOST_WIDTH);
    config.hidden = size_of(reader, "n_inner", 4 * config.width, KN_MOST_ROWS);
    config.eps = (float)positive(reader, json, "layer_norm_epsilon", 1e-5);
    config.separate_head = !flag(reader, "tie_word_embeddings", true);
    require_divisor(reader, "n_head", config.heads, config.width);
    return config;
}

// From version 5 on, `transformers` writes theta inside "rope_parameters", beside any scaling.
static double read_rope(Reader *reader) {
    allow_only(reader, reader->json, "rope_scaling", "[]");
    allow_only(reader, reader->json, "rope_interleaved", "[false]");
    allow_only(reader, reader->json, "partial_rotary_factor", "[1]");
    json_t *rope = option(reader->json, "rope_parameters");
    if (rope && !json_is_object(rope))
        refuse(reader, "rope_parameters", rope, "expected an object");
    allow_only(reader, rope, "rope_type", "[\"default\"]");
    for (void *at = json_object_iter(rope); at; at = json_object_iter_next(rope, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, "rope_type") != 0 && strcmp(key, "rope_theta") != 0)
            allow_only(reader, rope, key, strcmp(key, "partial_rotary_factor") ? "[]" : "[1]");
    }
    return positive(reader, rope, "rope_theta", positive(reader, reader->json, "rope_theta", 1e4));
}

static void check_llama_heads(Reader *reader, KnTransformerConfig config) {
    const char *key = "num_attention_heads";
    require_divisor(reader, key, config.heads, config.width);
    require_divisor(reader, "num_key_value_heads", config.kv_heads, config.heads);
    int64_t head_size = config.width / config.heads;
    allow_only(reader, reader->json, "head_dim", kn_scope_format("[%lld]", (long long)head_size));
    if (head_size % 2 != 0)
        refuse(reader, key, option(reader->json, key), "which makes the size of a head odd");
}

static KnTransformerConfig read_llama(Reader *reader) {
    const json_t *json = reader->json;
    allow_only(reader, json, "architectures", "[[\"LlamaForCausalLM\"]]");
    allow_only(reader, json, "hidden_act", "[\"silu\", \"swish\"]");
    allow_only(reader, json, "attention_bias", "[false]");
    allow_only(reader, json, "mlp_bias", "[false]");
    KnTransformerConfig config = {.rms_norm = true, .swiglu = true, .no_bias = true};
    config.context = size_of(reader, "max_position_embeddings", REQUIRED, KN_MOST_ROWS);
    config.width = size_of(reader, "hidden_size", REQUIRED, KN_MOST_WIDTH);
    config.layers = size_of(reader, "num_hidden_layers", REQUIRED, KN_MOST_LAYERS);
    config.heads = size_of(reader, "num_attention_heads", REQUIRED, KN_MOST_WIDTH);
    config.kv_heads = size_of(reader, "num_key_value_heads", config.heads, KN_MOST_WIDTH);
    config.hidden = size_of(reader, "intermediate_size", REQUIRED, KN_MOST_ROWS);
    config.eps = (float)positive(reader, json, "rms_norm_eps", 1e-6);
    config.rope_theta = read_rope(reader);
    config.separate_head = !flag(reader, "tie_word_embeddings", false);
    check_llama_heads(reader, config);
    return config;
}

// `transformers` takes the second name of each pair for the first, and then the second wins.
static void check_aliases(Reader *reader) {
    static const char *const pairs[][2] = {{"n_embd", "hidden_size"},
                                           {"n_head", "num_attention_heads"},
                                           {"n_layer", "num_hidden_layers"},
                                           {"n_positions", "max_position_embeddings"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        const json_t *alias = option(reader->json, pairs[i][1]);
        if (alias && !json_equal(alias, option(reader->json, pairs[i][0])))
            refuse(reader, pairs[i][1], alias, kn_scope_format("but '%s' is not", pairs[i][0]));
    }
}

static void check_common_options(Reader *reader) {
    static const char *const options[][2] = {
        {"quantization_config", "[]"}, {"auto_map", "[]"},
        {"sliding_window", "[]"},      {"attention_chunk_size", "[]"},
        {"pruned_heads", "[{}]"},      {"add_cross_attention", "[false]"},
        {"is_causal", "[true]"},       {"is_encoder_decoder", "[false]"}};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        allow_only(reader, reader->json, options[i][0], options[i][1]);
}

// A made-up model often keeps its family's end token, though its vocabulary is too small for it.
static int64_t read_end_token(const Reader *reader, int64_t vocabulary) {
    const json_t *value = option(reader->json, "eos_token_id");
    if (json_is_array(value))
        value = json_array_get(value, 0);
    int64_t token = json_is_integer(value) ? json_integer_value(value) : -1;
    return token >= 0 && token < vocabulary ? token : -1;
}

static bool read_model(Reader *reader, KnModelFolder *folder) {
    const json_t *type = option(reader->json, "model_type");
    if (!type)
        refuse(reader, "model_type", NULL, "so this does not describe a model");
    allow_only(reader, reader->json, "model_type", "[\"gpt2\", \"llama\"]");
    if (!reader->ok)
        return false;
    folder->family = strcmp(json_string_value(type), "gpt2") == 0 ? KN_GPT2 : KN_LLAMA;
    check_common_options(reader);
    folder->config = folder->family == KN_GPT2 ? read_gpt2(reader) : read_llama(reader);
    if (folder->family == KN_GPT2)
        check_aliases(reader);
    folder->config.vocabulary = size_of(reader, "vocab_size", REQUIRED, KN_MOST_ROWS);
    folder->end_token = read_end_token(reader, folder->config.vocabulary);
    return reader->ok;
}

static json_t *parse(const char *path, KnError *error) {
    const KnArray *file = kn_read_file(path, CONFIG_LIMIT, error);
    if (!file)
        return NULL;
    const char *text = file->data;
    size_t mark = kn_byte_order_mark(kn_span(text));
    json_error_t problem;
    json_t *json = json_loadb(text + mark, file->bytes - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!json)
        kn_file_error(error, path, "is not valid JSON, at line %d: %s", problem.line, problem.text);
    return json;
}

bool kn_read_model_config(const char *path, KnModelFolder *folder, KnError *error) {
    *folder = (KnModelFolder){0};
    KnScope scope = kn_scope_open();
    json_t *json = parse(path, error);
    bool ok = json && read_model(&(Reader){json, path, error, true}, folder);
    json_decref(json);
    kn_scope_close(scope);
    return ok;
}
