#include "hub.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/source.h"
#include "formats/text_file.h"

const char *find_model(const char *model) {
    struct stat status;
    KnError error;
    if (stat(model, &status) == 0 && S_ISDIR(status.st_mode))
        return model;
    setenv("KN_FETCH", model, true); // in a variable, the shell never reads it as a command
    const char *config =
        kn_scope_format("%s/config.json", fetch("scripts/fetch-model --config \"$KN_FETCH\""));
    if (!kn_read_model_config(config, &(KnModelFolder){0}, &error))
        exit_with(&error);
    return fetch("scripts/fetch-model \"$KN_FETCH\"");
}

const char *model_path(const char *fallback) {
    return find_model(kn_option("MODEL", fallback));
}

// The file's size, and the CRC-32 of its end. Training a model further changes every weight.
static const char *fingerprint(const char *path) {
    enum { TAIL = 1 << 16 };
    KnError error;
    const KnSource *file = kn_source_open(path, &error);
    int64_t bytes = file && file->size < TAIL ? file->size : TAIL;
    const KnArray *tail = file ? kn_source_text(file, file->size - bytes, bytes, &error) : NULL;
    if (!tail)
        exit_with(&error);
    return kn_scope_format("%lld-%08lx", (long long)file->size, crc32(0, tail->data, (uInt)bytes));
}

static int64_t *read_ids(const json_t *list) {
    int64_t *ids = kn_scope_alloc(json_array_size(list) * sizeof *ids);
    for (size_t i = 0; i < json_array_size(list); i++)
        ids[i] = json_integer_value(json_array_get(list, i));
    return ids;
}

static bool read_prompt(SampledPrompt *prompt, json_t *json, int64_t vocabulary) {
    const char *text;
    json_t *ids, *likeliest, *logits;
    if (json_unpack(json, "{s:s, s:o, s:o, s:o}", "text", &text, "ids", &ids, "likeliest",
                    &likeliest, "logits", &logits))
        return false;
    *prompt = (SampledPrompt){kn_scope_format("%s", text),
                              (int64_t)json_array_size(ids),
                              read_ids(ids),
                              read_ids(likeliest),
                              (int64_t)json_array_size(logits),
                              kn_scope_alloc(json_array_size(logits) * sizeof(SampledLogit))};
    for (int64_t i = 0; i < prompt->n_logits; i++) {
        json_int_t position, token;
        double value;
        if (json_unpack(json_array_get(logits, i), "[IIF]", &position, &token, &value) ||
            position < 0 || position >= prompt->length || token < 0 || token >= vocabulary)
            return false;
        prompt->logits[i] = (SampledLogit){position, token, value};
    }
    return prompt->n_logits > 0 && json_array_size(likeliest) == json_array_size(ids);
}

static Sample read_sample(const char *path, const json_t *prompts, int64_t vocabulary) {
    Sample sample = {(int)json_array_size(prompts),
                     kn_scope_alloc(json_array_size(prompts) * sizeof(SampledPrompt))};
    for (int i = 0; i < sample.count; i++)
        kn_require(read_prompt(&sample.prompts[i], json_array_get(prompts, i), vocabulary), path,
                   "prompt %d is malformed, or is for a larger vocabulary", i);
    return sample;
}

Sample find_sample(const char *path, const KnModelFolder *folder) {
    const char *places[] = {"milestones/gpt2/logits.json", "milestones/chat/logits.json",
                            kn_scope_format("%s/logits.json", path)};
    const char *wanted = fingerprint(folder->weights_path);
    Sample sample = {0};
    for (int i = 0; i < 3 && sample.count == 0; i++) {
        json_t *json = json_load_file(places[i], 0, NULL);
        const char *weights = json_string_value(json_object_get(json, "weights"));
        if (weights && strcmp(weights, wanted) == 0)
            sample =
                read_sample(places[i], json_object_get(json, "prompts"), folder->config.vocabulary);
        json_decref(json);
    }
    return sample;
}

void compare_row(Agreement *agreement, const SampledPrompt *prompt, int64_t position,
                 const float *row, int64_t vocabulary) {
    for (int64_t i = 0; i < prompt->n_logits; i++) {
        SampledLogit want = prompt->logits[i];
        if (want.position != position)
            continue;
        double error = fabs(row[want.token] - want.value);
        agreement->logits++;
        agreement->too_far += !(error <= 1e-3 + 2e-5 * fabs(want.value));
        if (isnan(error) || error > agreement->largest_error)
            agreement->largest_error = error;
    }
    int64_t choice = 0;
    for (int64_t token = 1; token < vocabulary; token++)
        choice = row[token] > row[choice] ? token : choice;
    agreement->positions++;
    agreement->same_choice += choice == prompt->likeliest[position];
}

// `transformers` used to keep the template in the tokenizer's config, and now gives it a file.
const char *chat_template(const char *path) {
    const char *own_file = kn_scope_format("%s/chat_template.jinja", path);
    if (access(own_file, F_OK) == 0) {
        KnError error;
        const KnArray *text = kn_read_text_file(own_file, 1 << 20, &error);
        if (!text)
            exit_with(&error);
        return text->data;
    }
    json_t *config = json_load_file(kn_scope_format("%s/tokenizer_config.json", path), 0, NULL);
    const char *text = json_string_value(json_object_get(config, "chat_template"));
    text = kn_scope_format("%s", text ? text : "");
    json_decref(config);
    return text;
}

float temperature_option(float fallback) {
    const char *text = kn_option("TEMPERATURE", NULL);
    if (!text)
        return fallback;
    char *end;
    float temperature = strtof(text, &end);
    kn_require(!*end && temperature >= 0 && temperature <= 100, "TEMPERATURE",
               "got \"%s\", expected a number from 0 to 100, such as 0.8", text);
    return temperature;
}

double peak_megabytes(void) {
    return 1e-6 * (double)kn_peak_resident_bytes();
}
