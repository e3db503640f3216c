#include "figures.h"
#include "inference.h"

enum { VOCABULARY = 40, LONGEST = 512, RANKS = 1000, CONTEXT = 64, WRITTEN = 200 };

static void draw_chances(void) {
    const char *const names[] = {"temperature 1", "temperature 2", "top-k 40", "top-p 0.9"};
    const float *drawn = kn_data(kn_mul_scalar(kn_randn(KN_SHAPE(RANKS)), 2));
    KnTensor *logits = kn_zeros(KN_SHAPE(RANKS));
    for (int i = 0; i < RANKS; i++)
        ((float *)kn_data(logits))[i] = kn_cutoff(drawn, NULL, RANKS, i + 1); // in order
    static double chances[4][RANKS];
    KnSeries curves[4];
    for (int c = 0; c < 4; c++) {
        KnSampling sampling = {c == 1 ? 2 : 1, c == 2 ? 40 : 0, c == 3 ? 0.9F : 0};
        const float *found = kn_data(kn_sampling_probs(logits, sampling));
        for (int i = 0; i < RANKS; i++)
            chances[c][i] = found[i];
        curves[c] = (KnSeries){names[c], .y = chances[c], .count = RANKS};
    }
    kn_plot_lines((KnLinePlot){"Chances, likeliest first", figure("18_chances"), "rank", "chance",
                               curves, 4, .log_x = true, .log_y = true});
}

// A model that is sure of the token at each position, and counts its work.
typedef struct {
    KnModule module;
    int64_t text[LONGEST], tokens_run;
    int passes;
    double drafted[LONGEST], starts[LONGEST]; // of each pass: its draft, and where that started
} Reciter;

static KnTensor *recite(KnModule *module, KnTensor *tokens, KnExtras extras, int64_t last) {
    Reciter *self = (Reciter *)module;
    int64_t count = kn_numel(tokens->shape);
    int64_t next = ((const int64_t *)kn_data(extras.positions))[count - last] + 1;
    self->tokens_run += count;
    self->drafted[self->passes] = (double)(last - 1);
    self->starts[self->passes++] = (double)next;
    KnTensor *logits = kn_zeros(KN_SHAPE(1, last, VOCABULARY));
    for (int64_t i = 0; i < last; i++)
        ((float *)kn_data(logits))[i * VOCABULARY + self->text[next + i]] = 1;
    return logits;
}

static KnSession *reciting(int64_t context) {
    KnModule *module = kn_eval(kn_module_new(sizeof(Reciter), "Reciter", NULL, NULL));
    return kn_session_new((KnLanguageModel){module, recite, .context = context},
                          (KnSessionOptions){0});
}

typedef enum { NO_CACHE, DROP_ONE, DROP_HALF, WAYS } Way;

static void count_work(Way way, double tokens_run[WRITTEN]) {
    KnSession *session = reciting(CONTEXT);
    const Reciter *model = (const Reciter *)session->model.module;
    for (int length = 1; length <= WRITTEN; length++) {
        if (way == NO_CACHE || (way == DROP_ONE && length > CONTEXT)) {
            kn_rewind(session, 0);
            kn_feed(session, model->text, kn_min(length, CONTEXT) - 1);
        }
        kn_feed(session, model->text, 1);
        kn_session_logits(session, 1);
        tokens_run[length - 1] = (double)model->tokens_run;
    }
}

static void draw_work(void) {
    const char *const names[WAYS] = {"no cache", "drop one", "drop half"};
    double tokens_run[WAYS][WRITTEN];
    KnSeries curves[WAYS];
    for (Way way = 0; way < WAYS; way++) {
        count_work(way, tokens_run[way]);
        curves[way] = (KnSeries){names[way], .y = tokens_run[way], .count = WRITTEN};
    }
    kn_plot_lines((KnLinePlot){"Work with a context of 64", figure("18_work"), "tokens written",
                               "tokens run", .series = curves, .n_series = WAYS});
}

static void draw_drafts(void) {
    enum { PROMPT = 200, COPIED = 100, INVENTED = 30, ALL = 2 * COPIED + INVENTED };
    KnSession *session = reciting(LONGEST);
    Reciter *model = (Reciter *)session->model.module;
    for (int i = 0, from = 0; i < PROMPT + ALL; i++) {
        bool is_new = i < PROMPT || (i >= PROMPT + COPIED && i < PROMPT + COPIED + INVENTED);
        model->text[i] =
            is_new ? kn_random_below(kn_random_reserve(1), 0, VOCABULARY) : model->text[from++];
    }
    kn_feed(session, model->text, PROMPT);
    kn_speculate(session, (KnGenerateOptions){.max_tokens = ALL},
                 &(KnDrafter){.propose = kn_draft_from_prompt, .cost = 0.12});
    double accepted[LONGEST];
    int count = model->passes - 1; // the last one's draft is cut short by the limit
    for (int i = 0; i < count; i++)
        accepted[i] = model->starts[i + 1] - model->starts[i] - 1;
    KnSeries curves[] = {{"drafted", .y = model->drafted, .count = count},
                         {"accepted", .y = accepted, .count = count, .marks = KN_POINTS}};
    kn_plot_lines((KnLinePlot){"Drafts from the prompt", figure("18_drafts"), "pass", "tokens",
                               .series = curves, .n_series = 2});
}

void draw(void) {
    draw_chances();
    draw_work();
    draw_drafts();
}
