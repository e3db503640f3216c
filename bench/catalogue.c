#include "catalogue.h"

#include <ctype.h>
#include <stdlib.h>

#include "milestone.h"
#include "weights.h"

static json_t *read_json(const char *path) {
    json_error_t error;
    json_t *json = json_load_file(path, 0, &error);
    kn_require(json, path, "line %d: %s", error.line, error.text);
    return json;
}

static json_int_t size_named(const char *word, const json_t *sizes) {
    return isdigit((unsigned char)*word) ? strtol(word, NULL, 10) : integer_of(sizes, word);
}

// "R C" is floats of that shape. After it, "<K" asks for integers below K, "?" for bools, and "!"
// for floats that get no gradient.
static json_t *parse_input(const char *text, const json_t *sizes) {
    json_t *shape = json_array(), *input = json_pack("{s:o}", "shape", shape);
    for (char *word = strtok(kn_scope_format("%s", text), " "); word; word = strtok(NULL, " "))
        if (*word == '<')
            json_object_set_new(input, "below", json_integer(size_named(word + 1, sizes)));
        else if (*word == '?' || *word == '!')
            json_object_set_new(input, *word == '?' ? "bool" : "constant", json_true());
        else
            json_array_append_new(shape, json_integer(size_named(word, sizes)));
    return input;
}

static void add_op_cases(json_t *all, json_t *op, const char *size, const json_t *sizes) {
    const json_t *texts = json_object_get(op, "inputs");
    json_t *inputs = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++)
        json_array_append_new(inputs,
                              parse_input(json_string_value(json_array_get(texts, i)), sizes));
    for (int strided = 0; strided <= 1; strided++)
        for (int backward = 0; backward <= !flag_of(op, "no_gradient"); backward++) {
            const char *name = kn_scope_format(
                "%s/%s/%s/%s", text_of(op, *text_of(op, "name") ? "name" : "op"), size,
                strided ? "strided" : "contiguous", backward ? "backward" : "forward");
            json_t *work = json_pack("{s:s, s:s, s:s, s:s, s:O, s:b, s:b}", "name", name, "group",
                                     "ops", "kind", "op", "size", size, "inputs", inputs, "strided",
                                     strided, "backward", backward);
            json_object_update_missing(work, op);
            json_array_append_new(all, work);
        }
}

static void add_gemm(json_t *all, const json_t *sizes) {
    json_int_t m = integer_at(sizes, 0), k = integer_at(sizes, 1), n = integer_at(sizes, 2);
    json_t *inputs = json_pack("[{s:[II]}, {s:[II]}]", "shape", m, k, "shape", k, n);
    const char *name = kn_scope_format("gemm/%lldx%lldx%lld", m, k, n);
    json_array_append_new(all, json_pack("{s:s, s:s, s:s, s:s, s:o, s:I}", "name", name, "group",
                                         "gemm", "kind", "op", "op", "matmul", "inputs", inputs,
                                         "flops", 2 * m * k * n));
}

static void add_ops(json_t *all) {
    const json_t *file = read_json("bench/ops.json");
    const char *size;
    size_t i;
    json_t *entry, *sizes;
    json_array_foreach(json_object_get(file, "ops"), i, entry) {
        json_object_foreach(json_object_get(file, "sizes"), size, sizes) {
            add_op_cases(all, entry, size, sizes);
        }
    }
    json_array_foreach(json_object_get(file, "gemm"), i, entry) {
        add_gemm(all, entry);
    }
}

static void add_attention(json_t *all) {
    size_t i;
    json_t *row, *rows = json_object_get(read_json("bench/ops.json"), "attention");
    json_array_foreach(rows, i, row) {
        json_t *input = parse_input(text_of(row, "shape"), NULL);
        for (int backward = 0; backward <= 1; backward++) {
            const char *name = kn_scope_format("attention/%s/%s", text_of(row, "name"),
                                               backward ? "backward" : "forward");
            json_t *work = json_pack("{s:s, s:s, s:s, s:b, s:b, s:b, s:[OOO]}", "name", name,
                                     "kind", "op", "op", "attend", "cuda", true, "bfloat16", true,
                                     "backward", backward, "inputs", input, input, input);
            json_object_update_missing(work, row);
            json_array_append_new(all, work);
        }
    }
}

static void add_model(json_t *all, const char *label, const char *published) {
    Weights end = kn_option_number("STRETCH", 1, 0, 1) ? WEIGHTS_COUNT : INT4_WEIGHTS;
    for (Weights weights = 0; weights < end; weights++)
        for (int prompt = 1; prompt >= 0; prompt--) {
            const char *name = kn_scope_format("%s/%s/%s", label, weights_name(weights),
                                               prompt ? "prompt" : "decoding");
            json_array_append_new(all,
                                  json_pack("{s:s, s:s, s:s, s:s, s:s, s:b}", "name", name, "group",
                                            "decode", "kind", "decoding", "published", published,
                                            "weights", weights_name(weights), "prompt", prompt));
        }
}

// On a GPU, the stretch exercises of module 19 bring graphs, and bfloat16 for the GPTs.
static void add_training(json_t *all, bool cuda) {
    const json_t *rows = read_json("bench/workloads.json");
    bool stretch = cuda && kn_option_number("STRETCH", 1, 0, 1);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *work = json_array_get(rows, i);
        json_object_update(work, json_pack("{s:s, s:b, s:b, s:b}", "kind", "training", "cuda", cuda,
                                           "graph", stretch, "bfloat16",
                                           stretch && text_is(work, "model", "gpt")));
        json_object_update_missing(work, json_pack("{s:f}", "lr", 1e-3));
        if (cuda || !flag_of(work, "gpu_only"))
            json_array_append(all, work);
    }
}

static json_t *all_workloads(void) {
    json_t *all = json_array();
    bool cuda = device_option() == KN_CUDA;
    add_training(all, cuda);
    if (cuda) {
        add_attention(all);
        return all;
    }
    add_ops(all);
    if (kn_option("MODEL", NULL)) {
        add_model(all, "model", "");
    } else {
        add_model(all, "gpt2", "openai-community/gpt2");
        add_model(all, "smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct");
    }
    return all;
}

static bool matches(const json_t *work, const char *word) {
    const char *name = text_of(work, "name");
    size_t length = strlen(word);
    return text_is(work, "group", word) ||
           (strncmp(name, word, length) == 0 && (!name[length] || name[length] == '/'));
}

static void choose(json_t *chosen, const json_t *all, const char *word) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *work = json_array_get(all, i);
        if (matches(work, word)) {
            json_object_set(chosen, text_of(work, "name"), work);
            found = true;
        }
    }
    kn_require(found, "WORK",
               "nothing is called \"%s\". The groups are train, untuned, ops, gemm, decode and "
               "scale. docs/performance.md has the names in each, and those for DEVICE=cuda",
               word);
}

json_t *choose_workloads(const char *words) {
    const json_t *all = all_workloads();
    json_t *chosen = json_object();
    for (char *word = strtok(kn_scope_format("%s", words), ", "); word; word = strtok(NULL, ", "))
        choose(chosen, all, word);
    kn_require(json_object_size(chosen) > 0, "WORK", "\"%s\" names no workload", words);
    return chosen;
}
