// A conversation with SmolLM2, on your framework. To the model it is one text, in ChatML:
//
//     <|im_start|>system\nYou are ...<|im_end|>\n
//     <|im_start|>user\nHello<|im_end|>\n
//     <|im_start|>assistant\n
//
// Only this program makes the two special tokens. Their names in a message stay ordinary text.
#include <stdio.h>
#include <unistd.h>

#include "display/terminal.h"
#include "drafter.h"
#include "ints.h"
#include "span.h"

#define START "<|im_start|>"
#define END "<|im_end|>"

enum { LONGEST_LINE = 1 << 16 };

typedef struct {
    Speaker *speaker;
    KnSession *session;
    int64_t start, end;    // the ids of START and END
    int64_t system_length; // the tokens that are never forgotten
    KnGenerateOptions options;
} Chat;

static void push_text(KnInts *ids, const Chat *chat, const char *text) {
    const KnTensor *encoded = encode_plain(chat->speaker, kn_span(text));
    const int64_t *at = kn_cpu_elements(encoded);
    for (int64_t i = 0; i < kn_numel(encoded->shape); i++)
        kn_ints_push(ids, at[i]);
}

static void open_turn(KnInts *ids, const Chat *chat, const char *role, const char *text) {
    kn_ints_push(ids, chat->start);
    push_text(ids, chat, kn_scope_format("%s\n%s", role, text));
}

static void close_turn(KnInts *ids, const Chat *chat) {
    kn_ints_push(ids, chat->end);
    push_text(ids, chat, "\n");
}

// Feeds the ids to the session, and frees them.
static void feed(const Chat *chat, KnInts ids) {
    kn_feed(chat->session, ids.at, ids.count);
    kn_free(ids.at);
}

// The system message that the template spells out for conversations that have none, or NULL.
static const char *default_system_message(const char *template) {
    const char *heading = START "system\n", *from = strstr(template, heading);
    const char *to = from ? strstr(from, END) : NULL;
    if (!to)
        return NULL;
    from += strlen(heading);
    const char *message = kn_scope_format("%.*s", (int)(to - from), from);
    return strpbrk(message, "{}[]+") ? NULL : message; // those would be the template's own code
}

static void begin(Chat *chat, const char *template) {
    chat->session = new_session(chat->speaker);
    const char *system = default_system_message(template);
    KnInts ids = {0};
    if (system) {
        open_turn(&ids, chat, "system", system);
        close_turn(&ids, chat);
    }
    chat->system_length = ids.count;
    feed(chat, ids);
}

// Forgets whole turns, the oldest first, if `needed` more tokens would not fit. Those that stay are
// read again at new positions, so it frees half the room and does not have to do so often.
static void make_room(const Chat *chat, int64_t needed) {
    KnSession *session = chat->session;
    if (session->length + needed <= chat->speaker->context)
        return;
    int64_t most = (chat->speaker->context - chat->system_length - needed) / 2;
    int64_t from = session->length, turns = 0;
    for (int64_t i = session->length - 1; i >= session->length - most; i--)
        if (session->tokens[i] == chat->start && ++turns % 2 == 0) // a question, with its answer
            from = i;
    int64_t count = session->length - from;
    KnInts kept = {.at = kn_memdup(session->tokens + from, count * sizeof(int64_t)),
                   .count = count};
    kn_rewind(session, chat->system_length);
    feed(chat, kept);
    puts("(The context is full, so the oldest turns are forgotten.)");
}

// Any special token ends the answer, and END stands in its place.
static void answer(const Chat *chat) {
    printf("%smodel>%s ", kn_style(KN_CYAN), kn_style(KN_PLAIN));
    fflush(stdout);
    if (speak(chat->speaker, chat->session, chat->options).reason == KN_STOP_TOKEN)
        kn_rewind(chat->session, chat->session->length - 1);
    else
        printf("(The answer was cut off at TOKENS=%lld.)\n", (long long)chat->options.max_tokens);
    KnInts ids = {0};
    close_turn(&ids, chat);
    feed(chat, ids);
}

static void take_turn(const Chat *chat, const char *message) {
    KnInts ids = {0};
    open_turn(&ids, chat, "user", message);
    close_turn(&ids, chat);
    open_turn(&ids, chat, "assistant", "");
    int64_t needed = ids.count + chat->options.max_tokens + 2; // the answer is closed too
    int64_t excess = chat->system_length + needed - chat->speaker->context;
    if (excess > 0) {
        printf("(That is %lld tokens too long to leave room for an answer, and was not sent.)\n",
               (long long)excess);
        kn_free(ids.at);
        return;
    }
    make_room(chat, needed);
    feed(chat, ids);
    answer(chat);
}

// One line without its ending or any zero bytes, or NULL at the end of the input. A byte order mark
// is dropped too, for a file of questions that an editor saved.
static const char *read_line(void) {
    char *line = kn_scope_alloc(LONGEST_LINE + 1);
    int size = 0, next;
    for (int bytes = 0; (next = getchar()) != EOF && next != '\n'; bytes++) {
        kn_require(bytes < LONGEST_LINE, "chat", "a line is longer than %d bytes", LONGEST_LINE);
        if (next != '\r' && next != '\0')
            line[size++] = (char)next;
    }
    if (next == EOF && size == 0)
        return NULL;
    return line + kn_byte_order_mark(kn_span(line));
}

static bool converse_once(const Chat *chat) {
    KnScope scope = kn_scope_open();
    printf("\n%syou>%s ", kn_style(KN_GREEN), kn_style(KN_PLAIN));
    fflush(stdout);
    const char *line = read_line();
    if (!line || !isatty(STDIN_FILENO)) // what a terminal would have shown
        print_untrusted(
            kn_stream_push(&(KnTextStream){0}, kn_span(kn_scope_format("%s\n", line ? line : ""))));
    if (line && line[strspn(line, " \t")])
        take_turn(chat, line);
    kn_scope_close(scope);
    return line != NULL;
}

static Chat chat_with(Speaker *speaker, const char *template) {
    Chat chat = {speaker, .start = kn_special_id(speaker->tokenizer, START),
                 .end = kn_special_id(speaker->tokenizer, END)};
    kn_require(chat.start >= 0 && chat.end >= 0 && strstr(template, START) && strstr(template, END),
               speaker->path, "this model has no ChatML template. Try it with NAME=gpt2");
    const KnInts *specials = &speaker->tokenizer->vocabulary->specials;
    chat.options = (KnGenerateOptions){
        .max_tokens = kn_option_number("TOKENS", speaker->context / 4, 1, speaker->context / 2),
        .stop_tokens = specials->at,
        .n_stop_tokens = (int)specials->count};
    return chat;
}

int main(void) {
    KnSampling sampling = {.temperature = temperature_option(0.3F), .top_p = 0.9F};
    Weights weights = weights_option();
    Speaker speaker = open_speaker(model_path("HuggingFaceTB/SmolLM2-135M-Instruct"));
    const char *template = chat_template(speaker.path);
    Chat chat = chat_with(&speaker, template);
    chat.options.sampling = sampling;
    int status = load_and_check(&speaker, weights);
    speaker.drafter = open_drafter(&speaker, kn_option("DRAFT", NULL));
    begin(&chat, template);
    puts("\nType a message and press Enter. Ctrl-D ends the conversation.");
    while (converse_once(&chat))
        continue;
    return status;
}
