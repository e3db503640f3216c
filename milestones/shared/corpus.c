#include "corpus.h"

#include <math.h>

#include "formats/text_file.h"
#include "training.h"

// While a run starts, a character takes up to 40 bytes of ids.
enum { MOST_BYTES = 32 << 20, LEAST_CHARACTERS = 2000, MOST_DISTINCT = 20000 };

enum { CODE_POINTS = 0x110000, MOST_CUTS = 64, MOST_PROBED = 1024 };

// The code points of valid UTF-8, and their count.
static int64_t decode(KnByteSpan text, int64_t *points) {
    int64_t count = 0;
    for (int64_t i = 0; i < text.size; i++) {
        unsigned byte = (unsigned char)text.at[i];
        if (byte >> 6 == 2)
            points[count - 1] = points[count - 1] << 6 | (byte & 0x3f);
        else
            points[count++] = byte & (byte < 0x80   ? 0x7f
                                      : byte < 0xe0 ? 0x1f
                                      : byte < 0xf0 ? 15
                                                    : 7);
    }
    return count;
}

// Replaces each code point by its rank, and returns how many distinct ones there are.
static int64_t rank(int64_t *points, int64_t count) {
    int32_t *ranks = kn_alloc_zeroed(CODE_POINTS * sizeof *ranks), distinct = 0;
    for (int64_t i = 0; i < count; i++)
        ranks[points[i]] = 1;
    for (int point = 0; point < CODE_POINTS; point++)
        if (ranks[point])
            ranks[point] = distinct++;
    for (int64_t i = 0; i < count; i++)
        points[i] = ranks[points[i]];
    kn_free(ranks);
    return distinct;
}

static bool check_corpus(const Corpus *corpus, const char *path, KnError *error) {
    if (corpus->length < LEAST_CHARACTERS)
        return kn_file_error(error, path, "has %lld characters, and training takes at least %d",
                             (long long)corpus->length, LEAST_CHARACTERS);
    if (corpus->vocabulary < 2 || corpus->vocabulary > MOST_DISTINCT)
        return kn_file_error(error, path,
                             "the number of different characters is %lld, expected 2 to %d",
                             (long long)corpus->vocabulary, MOST_DISTINCT);
    return true;
}

Corpus read_corpus(const char *path) {
    KnError error;
    const KnArray *file = kn_read_text_file(path, MOST_BYTES, &error);
    if (!file)
        exit_with(&error);
    Corpus corpus = {.text = {file->data, (int64_t)file->bytes},
                     .ids = kn_scope_alloc(file->bytes * sizeof(int64_t))};
    corpus.length = decode(corpus.text, corpus.ids);
    corpus.vocabulary = rank(corpus.ids, corpus.length);
    corpus.n_train = corpus.length * 9 / 10;
    if (!check_corpus(&corpus, path, &error))
        exit_with(&error);
    return corpus;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

// The first validation character has none before it, so it is not predicted.
static int64_t count_marked(const Corpus *corpus, int64_t most) {
    return smaller(corpus->length - corpus->n_train - 1, most);
}

// The logits (rows, length, V) of ids (rows, length). The innermost scope owns them.
static const float *predict(Predictor p, const Corpus *corpus, const int64_t *ids, int64_t rows,
                            int64_t length) {
    bool recording = kn_is_grad_enabled();
    kn_set_grad_enabled(false);
    const KnTensor *logits = p.logits_of(p.model, kn_tensor(ids, KN_SHAPE(rows, length), KN_INT64));
    kn_set_grad_enabled(recording);
    kn_require_shape("milestone", "the logits", logits->shape,
                     KN_SHAPE(rows, length, corpus->vocabulary));
    kn_require(logits->dtype == KN_FLOAT32, "milestone", "the logits are %s, expected float32",
               kn_dtype_name(logits->dtype));
    return kn_cpu_elements(logits);
}

// -ln softmax(logits)[target]. Any NaN among the logits makes it NaN.
static double surprise(const float *logits, int64_t count, int64_t target) {
    float largest = logits[0];
    for (int64_t i = 1; i < count; i++)
        largest = logits[i] > largest ? logits[i] : largest;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)expf(logits[i] - largest);
    return log(sum) - (double)(logits[target] - largest);
}

double validation_loss(Predictor p, const Corpus *corpus, int64_t most) {
    const int64_t *ids = corpus->ids + corpus->n_train;
    int64_t count = count_marked(corpus, most), vocabulary = corpus->vocabulary;
    double sum = 0;
    for (int64_t done = 0; done < count;) {
        int64_t length = smaller(p.context, count - done);
        int64_t rows = smaller(p.rows, (count - done) / length);
        KnScope scope = kn_scope_open();
        const float *logits = predict(p, corpus, ids + done, rows, length);
        for (int64_t i = 0; i < rows * length; i++)
            sum += surprise(logits + i * vocabulary, vocabulary, ids[++done]);
        kn_scope_close(scope);
    }
    return sum / (double)count;
}

// Every count starts at 1, so a character that training never met still has a chance.
static double unigram_loss(const Corpus *corpus, int64_t count) {
    int64_t *seen = kn_alloc_zeroed(corpus->vocabulary * sizeof *seen);
    for (int64_t i = 0; i < corpus->n_train; i++)
        seen[corpus->ids[i]]++;
    double sum = 0, total = (double)(corpus->n_train + corpus->vocabulary);
    for (int64_t i = 1; i <= count; i++)
        sum -= log((double)(seen[corpus->ids[corpus->n_train + i]] + 1) / total);
    kn_free(seen);
    return sum / (double)count;
}

// The first of `count` floats that differs by more than rounding, or -1. A NaN is the loss's
// affair.
static int64_t first_difference(const float *a, const float *b, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (fabsf(a[i] - b[i]) > 1e-4F)
            return i;
    return -1;
}

// Changes every token from a cut onwards, and compares the logits before the cut. The cut moves
// back through the first window. A second row shows whether one row of a batch sees the next.
static int64_t find_leak(Predictor p, const Corpus *corpus) {
    int64_t length = smaller(p.context, MOST_PROBED), rows = smaller(p.rows, 2);
    rows = smaller(rows, corpus->length / length);
    KnScope outer = kn_scope_open();
    int64_t *ids = kn_scope_alloc(rows * length * sizeof *ids), changed = rows * length, found = -1;
    memcpy(ids, corpus->ids, rows * length * sizeof *ids);
    const float *original = predict(p, corpus, ids, rows, length);
    for (int64_t cut = length; cut > 0 && found < 0; cut -= (length + MOST_CUTS - 1) / MOST_CUTS) {
        for (; changed > cut; changed--)
            ids[changed - 1] = (ids[changed - 1] + 1) % corpus->vocabulary;
        KnScope scope = kn_scope_open();
        found = first_difference(original, predict(p, corpus, ids, rows, length),
                                 cut * corpus->vocabulary);
        kn_scope_close(scope);
    }
    kn_scope_close(outer);
    return found < 0 ? -1 : found / corpus->vocabulary;
}

Marks mark_model(Predictor predictor, const Corpus *corpus) {
    Marks marks = {.count = count_marked(corpus, MOST_MARKED)};
    marks.loss = validation_loss(predictor, corpus, MOST_MARKED);
    marks.unigram = unigram_loss(corpus, marks.count);
    marks.leak = find_leak(predictor, corpus);
    return marks;
}

int gate_on_loss(Marks marks, double limit) {
    if (marks.leak >= 0)
        return report_gate(false,
                           "position %lld sees the future: its logits moved when only later tokens "
                           "changed, so its loss of %.4f means nothing",
                           (long long)marks.leak, marks.loss);
    return report_gate(marks.loss < limit,
                       "the loss on %lld validation characters is %.4f, and must be under %.4f; "
                       "no position sees the future",
                       (long long)marks.count, marks.loss, limit);
}
