// Runs natively, where there are files and libraries. It reads what the two milestones saved, and
// writes index.html, with the WebAssembly at argv[1] inside it, and native.js for the test.
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "digits_recipe.h"
#include "models.h"
#include "threads.h"
#include "variant.h"

enum { LARGEST_FILE = 64 << 20, PROBED_DIGITS = 20, PROBED_TOKENS = 16, TIMED_TOKENS = 1000 };

static KnError error;

static void check(bool succeeded) {
    if (!succeeded)
        exit_with(&error);
}

// The pixels were normalised by the training set's statistics, and the run's seed chose that set.
static Task task_of_run(const char *checkpoint) {
    const KnDict *saved = kn_load_file(checkpoint, &error);
    check(saved);
    const KnTensor *seed = kn_dict_get(saved, "settings.seed");
    kn_require(seed && seed->dtype == KN_INT64 && seed->shape.ndim == 0, checkpoint,
               "has no seed, so the digits milestone did not save it");
    return digits_task(*(const uint64_t *)kn_cpu_elements(seed));
}

static Settings read_sizes(const char *path) {
    json_error_t problem;
    json_int_t context, width, layers, heads;
    json_t *sizes = json_load_file(path, 0, &problem);
    if (!sizes || json_unpack_ex(sizes, &problem, 0, "{s:I, s:I, s:I, s:I}", "context", &context,
                                 "width", &width, "layers", &layers, "heads", &heads))
        kn_fail(path, "%s", problem.text);
    json_decref(sizes);
    return (Settings){.context = context, .width = width, .layers = layers, .heads = heads};
}

// The page makes its tokenizer from these, which gives the same ids only if they are in order.
static KnByteSpan read_characters(const char *path, int64_t *count) {
    const KnTokenizer *saved = kn_load_tokenizer(path, &error);
    check(saved);
    *count = kn_vocab_size(saved);
    KnTensor *ids = kn_empty(KN_SHAPE(*count), KN_INT64, KN_CPU);
    for (int64_t id = 0; id < *count; id++)
        ((int64_t *)kn_data(ids))[id] = id;
    KnByteSpan characters = kn_decode(saved, ids);
    const KnTokenizer *again = kn_char_tokenizer(kn_char_vocabulary(characters));
    kn_require(kn_same_bits(ids, kn_encode(again, characters, (KnEncodeOptions){0})), path,
               "its tokens are not single characters in order, as shakespeare saves them");
    return characters;
}

static void put_weights(FILE *bundle, KnModule *model) {
    const KnDict *weights = weights_of(model);
    for (int i = 0; i < weights->count; i++) {
        const KnTensor *t = weights->entries[i].value;
        fwrite(kn_cpu_elements(t), kn_dtype_size(t->dtype), (size_t)kn_numel(t->shape), bundle);
    }
}

// A file that is put together in memory.
typedef struct {
    char *data;
    size_t bytes;
} Draft;

static Draft bundle_of(const Settings *settings, KnByteSpan characters, const Models *models) {
    Draft draft;
    FILE *bundle = open_memstream(&draft.data, &draft.bytes);
    fwrite(settings, sizeof *settings, 1, bundle);
    fwrite(characters.at, 1, (size_t)characters.size, bundle);
    put_weights(bundle, models->digits);
    put_weights(bundle, models->writer);
    fclose(bundle);
    return draft;
}

// As base64, in which nobody's text can end the element.
static void put_data(FILE *page, const char *id, const void *data, size_t size) {
    const char *digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    fprintf(page, "<script type=\"text/plain\" id=\"%s\">", id);
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        unsigned pair =
            (unsigned)bytes[bit / 8] << 8 | (bit / 8 + 1 < size ? bytes[bit / 8 + 1] : 0);
        putc(digits[pair >> (10 - bit % 8) & 63], page);
    }
    fputs("</script>\n", page);
}

static const KnArray *read_part(const char *path) {
    const KnArray *file = kn_read_file(path, LARGEST_FILE, &error);
    check(file);
    return file;
}

static const char *source(const char *name) {
    return read_part(kn_scope_format("examples/browser/%s", name))->data;
}

static void write_page(const char *wasm_path, Draft bundle) {
    const KnArray *wasm = read_part(wasm_path);
    Draft draft;
    FILE *page = open_memstream(&draft.data, &draft.bytes);
    fputs(source("page.html"), page);
    put_data(page, "wasm", wasm->data, wasm->bytes);
    put_data(page, "bundle", bundle.data, bundle.bytes);
    fprintf(page, "<script type=\"text/plain\" id=\"worker\">\n%s</script>\n", source("worker.js"));
    fprintf(page, "<script>\n%s\n%s</script>\n", source("pixels.js"), source("page.js"));
    fclose(page);
    const char *path = output_path("browser", "index.html");
    check(kn_write_file(path, draft.data, draft.bytes, &error));
    printf("Open %s in a browser. It takes %.1f MB, and holds %.0f KB of WebAssembly.\n", path,
           1e-6 * (double)draft.bytes, 1e-3 * (double)wasm->bytes);
    free(draft.data);
}

static void put_floats(FILE *script, const char *name, const float *values, int64_t count) {
    fprintf(script, "const %s = [", name);
    for (int64_t i = 0; i < count; i++)
        fprintf(script, "%.9g,", (double)values[i]);
    fputs("];\n", script);
}

// The logits of some held-out digits, normalised as in training, and of one uncached pass.
static void write_native(const Models *models, Task task, KnChannelStats stats,
                         int64_t vocabulary) {
    int64_t ids[PROBED_TOKENS];
    for (int64_t i = 0; i < PROBED_TOKENS; i++)
        ids[i] = 7 * i % vocabulary;
    KnTensor *text = kn_tensor(ids, KN_SHAPE(1, PROBED_TOKENS), KN_INT64);
    KnTensor *images = kn_from_array(task.test.x);
    images = kn_raw_slice(images, 0, 0, images->shape.size[0], count_of(task.test) / PROBED_DIGITS);
    const KnTensor *values[] = {images, kn_forward(models->digits, kn_normalize(images, stats)),
                                kn_cast(text, KN_FLOAT32), kn_forward(models->writer, text)};
    const char *names[] = {"nativePixels", "nativeDigitLogits", "nativeIds", "nativeTextLogits"};
    Draft draft;
    FILE *script = open_memstream(&draft.data, &draft.bytes);
    for (int i = 0; i < 4; i++)
        put_floats(script, names[i], kn_cpu_elements(values[i]), kn_numel(values[i]->shape));
    fclose(script);
    check(kn_write_file(output_path("browser", "native.js"), draft.data, draft.bytes, &error));
    free(draft.data);
}

static void report_speed(KnModule *writer) {
    kn_set_num_threads(1);
    KnSession *session = kn_session_new(kn_language_model(writer), (KnSessionOptions){0});
    kn_feed(session, (int64_t[]){0}, 1);
    double start = kn_now();
    kn_generate(session,
                (KnGenerateOptions){.sampling.temperature = 1, .max_tokens = TIMED_TOKENS});
    printf("To compare with the page: natively, one core writes %.0f characters a second.\n",
           TIMED_TOKENS / (kn_now() - start));
}

int main(int argc, char **argv) {
    kn_require(argc == 2, "pack", "run this through `make browser`");
    const char *variant = variant_option() ? variant_option()->name : "";
    const char *writer = *variant ? kn_scope_format("shakespeare/%s", variant) : "shakespeare";
    Task task = task_of_run(output_path("digits", "model.safetensors"));
    KnChannelStats stats = kn_channel_stats(dataset_of(task.train));

    Settings settings = read_sizes(output_path(writer, "sizes.json"));
    KnByteSpan characters =
        read_characters(output_path(writer, "tokenizer.json"), &settings.vocabulary);
    settings.vocabulary_bytes = characters.size;
    settings.pixel_mean = *(const float *)kn_cpu_elements(stats.mean);
    settings.pixel_std = *(const float *)kn_cpu_elements(stats.std);
    snprintf(settings.variant, sizeof settings.variant, "%s", variant);

    Models models = models_new(&settings);
    check(kn_load_weights(models.digits, output_path("digits", "model.safetensors"), &error));
    check(kn_load_weights(models.writer, output_path(writer, "model.safetensors"), &error));
    kn_set_grad_enabled(false);
    write_native(&models, task, stats, settings.vocabulary);
    Draft bundle = bundle_of(&settings, characters, &models);
    write_page(argv[1], bundle);
    free(bundle.data);
    report_speed(models.writer);
    return EXIT_SUCCESS;
}
