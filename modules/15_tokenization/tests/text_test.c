#include "samples.h"

// utf8

static const char *describe(KnCharacter character) {
    const char *status = character.status == KN_UTF8_VALID     ? "valid"
                         : character.status == KN_UTF8_INVALID ? "invalid"
                                                               : "incomplete";
    return kn_scope_format("%s, size %d", status, character.size);
}

static void expect_character(KnByteSpan text, const char *want) {
    forget_given();
    const char *first_character = describe(kn_next_character(shown_text(bare(text))));
    expect_text(first_character, want);
}

EXAMPLE(utf8, "the first byte says how long a character is") {
    expect_character(BYTES("ab"), "valid, size 1");
    expect_character(BYTES("\0"), "valid, size 1");
    hint("signed-char");
    expect_character(BYTES("é!"), "valid, size 2");
    expect_character(BYTES("€"), "valid, size 3");
    expect_character(BYTES("🔥🔥"), "valid, size 4");
}

EXAMPLE(utf8, "a text can end inside a character") {
    hint("reads-past-the-end");
    expect_character(BYTES("\xc3"), "incomplete, size 1");
    expect_character(BYTES("\xf0\x9f\x94"), "incomplete, size 3");
}

EXAMPLE(utf8, "an invalid character stops before the byte that does not fit") {
    expect_character(BYTES("\x80\x80"), "invalid, size 1");
    hint("swallows-the-next-byte");
    expect_character(BYTES("\xe2\x82!"), "invalid, size 2");
    expect_character(BYTES("\xe2!"), "invalid, size 1");
    expect_character(BYTES("\xf0\x9f\x94\xc0"), "invalid, size 3");
}

TORCH(utf8, "utf8", "each edge of the table is where Python has it") {
    hint("second-byte-range");
    KnTensor *starts = torch_tensor("starts"), *sizes = torch_tensor("out_sizes");
    KnTensor *valid = torch_tensor("out_valid");
    for (int64_t i = 0; i < sizes->shape.size[0]; i++) {
        char text[] = {(char)(int)get(starts, 2 * i), (char)(int)get(starts, 2 * i + 1), '\x80',
                       '\xbf'};
        KnCharacter want = {get(valid, i) != 0 ? KN_UTF8_VALID : KN_UTF8_INVALID,
                            (int)get(sizes, i)};
        expect_character((KnByteSpan){text, 4}, describe(want));
    }
}

SEEDED(utf8, "a character is valid, and each shorter start of it is incomplete") {
    static const int first[] = {0, 0x80, 0x800, 0x10000, 0x110000};
    int size = draw_int(1, 4), code = draw_int(first[size - 1], first[size] - 1);
    code += code >= 0xd800 && code <= 0xdfff ? 0x800 : 0;
    char text[4];
    for (int i = size - 1; i > 0; i--, code >>= 6)
        text[i] = (char)(0x80 | (code & 0x3f));
    text[0] = (char)(size == 1 ? code : 0xf00 >> size | code);
    expect_character((KnByteSpan){text, size}, kn_scope_format("valid, size %d", size));
    for (int cut = 1; cut < size; cut++)
        expect_character((KnByteSpan){text, cut}, kn_scope_format("incomplete, size %d", cut));
    emit_number("size", kn_next_character((KnByteSpan){text, size}).size);
}

// stream

static KnByteSpan ended_by_nul(KnByteSpan text) {
    expect(text.at[text.size] == '\0', "no NUL follows the result");
    return text;
}

static KnByteSpan push(KnTextStream *stream, KnByteSpan bytes) {
    given("push \"%s\"", escaped(bytes));
    return ended_by_nul(kn_stream_push(stream, bare(bytes)));
}

EXAMPLE(stream, "half a character waits for the rest") {
    KnTextStream stream = {0};
    expect_bytes(push(&stream, BYTES("a\0b")), BYTES("a\0b"));
    hint("half-a-character");
    expect_bytes(push(&stream, BYTES("5\xe2")), BYTES("5"));
    expect_bytes(push(&stream, BYTES("")), BYTES(""));
    expect_bytes(push(&stream, BYTES("\x82")), BYTES(""));
    expect_bytes(push(&stream, BYTES("\xac!")), BYTES("€!"));
    expect_bytes(ended_by_nul(kn_stream_finish(&stream)), BYTES(""));
}

EXAMPLE(stream, "bytes that nothing can mend become U+FFFD at once") {
    KnTextStream stream = {0};
    hint("replacement-is-longer");
    expect_bytes(push(&stream, BYTES("\xff\xff\xff\xff")),
                 BYTES(KN_REPLACEMENT KN_REPLACEMENT KN_REPLACEMENT KN_REPLACEMENT));
    hint(NULL);
    expect_bytes(push(&stream, BYTES("\xf0\x9f\x94")), BYTES(""));
    hint("replacement-is-longer");
    expect_bytes(push(&stream, BYTES("\xff")), BYTES(KN_REPLACEMENT KN_REPLACEMENT));
}

EXAMPLE(stream, "finishing gives up what is held, and starts afresh") {
    KnTextStream stream = {0};
    push(&stream, BYTES("\xe2\x82"));
    hint("finish-keeps-bytes");
    expect_bytes(ended_by_nul(kn_stream_finish(&stream)), BYTES(KN_REPLACEMENT));
    expect_bytes(push(&stream, BYTES("x")), BYTES("x"));
    hint(NULL);
    push(&stream, BYTES("\xc3"));
    expect_bytes(ended_by_nul(kn_stream_finish(&stream)), BYTES(KN_REPLACEMENT));
}

SEEDED(stream, "the output does not depend on where the text is cut") {
    KnByteSpan text =
        draw_text(NAMES("a", "é", "€", "🔥", "\xf0\x9f", "\x80", "\xed\xa0", "\xe2"), 10);
    KnTextStream stream = {0};
    KnByteSpan at_once = kn_stream_push(&stream, text), in_parts = kn_span("");
    at_once = joined(at_once, kn_stream_finish(&stream));
    while (text.size > 0) {
        int size = draw_int(0, text.size < 3 ? (int)text.size : 3);
        in_parts = joined(in_parts, push(&stream, (KnByteSpan){text.at, size}));
        text = kn_span_after(text, size);
    }
    in_parts = joined(in_parts, kn_stream_finish(&stream));
    expect_bytes(in_parts, at_once);
    emit("output", as_tensor(in_parts));
}

// decode

// A kind for these tests: each byte is its own id, except that '!' has no token. A 0 marks the end
// of each stretch that is not empty, and something is left in the scope.
static int64_t encode_marked(const KnTokenizer *tokenizer, KnByteSpan text, KnInts *ids) {
    (void)tokenizer;
    int64_t before = ids->count;
    for (int64_t i = 0; i < text.size; i++)
        if (text.at[i] != '!')
            kn_ints_push(ids, (uint8_t)text.at[i]);
    int64_t dropped = text.size - (ids->count - before);
    if (text.size > 0)
        kn_ints_push(ids, 0);
    kn_scope_alloc(10000);
    return dropped;
}

static KnTokenizer *marked(const char *const *specials) {
    KnTokenizer *tokenizer = kn_object_new(sizeof *tokenizer, NULL);
    tokenizer->vocabulary = all_bytes(KN_SPLIT_GPT2);
    tokenizer->encode = encode_marked;
    for (; *specials; specials++)
        kn_add_special(tokenizer->vocabulary, kn_span(*specials));
    given("ids 0 to 255 are bytes; special tokens: %s", listing(tokenizer->vocabulary, 256));
    return tokenizer;
}

EXAMPLE(decode, "decoding sets the tokens' bytes end to end") {
    KnTokenizer *tokenizer = marked(NAMES("<end>"));
    expect_int(kn_vocab_size(tokenizer), 257);
    expect_bytes(kn_token_bytes(tokenizer, 256), BYTES("<end>"));
    expect_bytes(ended_by_nul(kn_decode(tokenizer, IDS(104, 105, 256))), BYTES("hi<end>"));
    expect_bytes(ended_by_nul(kn_decode(tokenizer, IDS(195, 0, 97))), BYTES("\xc3\0a"));
    expect_bytes(ended_by_nul(kn_decode(tokenizer, filled(KN_SHAPE(0), KN_INT64, 0))), BYTES(""));
}

EXAMPLE(decode, "the ids may be one column of a matrix") {
    KnTokenizer *tokenizer = marked(NAMES("<end>"));
    KnTensor *ids = assign(writable(strided(KN_SHAPE(2), KN_INT64, KN_INDEX(2), 1)), IDS(104, 105));
    hint("ids-have-a-stride");
    expect_bytes(kn_decode(tokenizer, shown("ids", ids)), BYTES("hi"));
}

EXAMPLE(decode, "an id with no token fails, and so does anything but an int64 vector on the CPU") {
    KnTokenizer *tokenizer = marked(NAMES("<end>"));
    expect_failure(kn_token_bytes(tokenizer, 257), "257");
    expect_failure(kn_token_bytes(tokenizer, -3), "-3");
    expect_failure(kn_decode(tokenizer, floats(KN_SHAPE(2), 0, 0)), "");
    expect_failure(kn_decode(tokenizer, ints(KN_SHAPE(1, 2), 97, 98)), "");
    use_device(KN_GUARDED);
    expect_failure(kn_decode(tokenizer, IDS(97)), "");
}

EXAMPLE(decode, "an id is checked with all of its 64 bits") {
    KnTokenizer *tokenizer = marked(NAMES("<end>"));
    given("4294967296 is 2^32, which an int would take for 0");
    expect_failure(kn_decode(tokenizer, IDS(97, 4294967296)), "4294967296");
}

SEEDED(decode, "ids may have any stride") {
    KnTokenizer *tokenizer = marked(NAMES("<end>"));
    KnTensor *ids = shown("ids", draw_tensor(.shape = KN_SHAPE(draw_size()), .dtype = KN_INT64,
                                             .low = 250, .high = 256));
    KnByteSpan want = kn_span("");
    for (int64_t i = 0; i < ids->shape.size[0]; i++)
        want = joined(want, token(tokenizer->vocabulary, (int64_t)get(ids, i)));
    hint("ids-have-a-stride");
    KnByteSpan text = kn_decode(tokenizer, ids);
    expect_bytes(text, want);
    emit("text", as_tensor(text));
}

// special

static const char *find(const KnTokenizer *tokenizer, KnByteSpan text) {
    KnSpecialMatch match = kn_find_special(tokenizer->vocabulary, text);
    return kn_scope_format("start %lld, size %lld, id %lld", (long long)match.start,
                           (long long)match.size, (long long)match.id);
}

EXAMPLE(special, "only a special token has a special id") {
    KnTokenizer *tokenizer = marked(NAMES("<a>", "<b>"));
    expect_int(kn_special_id(tokenizer, "<a>"), 256);
    expect_int(kn_special_id(tokenizer, "<b>"), 257);
    expect_int(kn_special_id(tokenizer, "<b"), -1);
    expect_int(kn_special_id(tokenizer, "<b>>"), -1);
    expect_int(kn_special_id(tokenizer, "b"), -1);
}

EXAMPLE(special, "a vocabulary may have no special tokens") {
    KnTokenizer *tokenizer = marked((const char *[]){NULL});
    expect_int(kn_special_id(tokenizer, "a"), -1);
    expect_text(find(tokenizer, TEXT("ab")), "start 2, size 0, id -1");
}

EXAMPLE(special, "the first special token in the text wins, and then the longest") {
    KnTokenizer *tokenizer = marked(NAMES("<a>", "<b>", "<b>>", "<c>>", "<c>", "«»"));
    expect_text(find(tokenizer, TEXT("x<b>y<a>")), "start 1, size 3, id 257");
    expect_text(find(tokenizer, TEXT("\0<<a>")), "start 2, size 3, id 256");
    expect_text(find(tokenizer, TEXT("é«»")), "start 2, size 4, id 261");
    expect_text(find(tokenizer, TEXT("x<a")), "start 3, size 0, id -1");
    expect_text(find(tokenizer, TEXT("")), "start 0, size 0, id -1");
    hint("shorter-name-wins");
    expect_text(find(tokenizer, TEXT("<b>>")), "start 0, size 4, id 258");
    expect_text(find(tokenizer, TEXT("<c>>")), "start 0, size 4, id 259");
}

EXAMPLE(special, "the search stops at the first match") {
    KnTokenizer *tokenizer = marked(NAMES("<never>", "<a>"));
    KnByteSpan text = {memset(kn_scope_alloc(1 << 20), '<', 1 << 20), 1 << 20};
    memcpy((char *)text.at, BYTES("<a>").at, 3);
    given("text = \"<a>\" and a megabyte more, searched 2,000 times");
    for (int i = 0; i < 2000; i++)
        expect_int(kn_find_special(tokenizer->vocabulary, text).id, 257);
}

SEEDED(special, "the match is where strstr finds the earliest name") {
    KnTokenizer *tokenizer = marked(NAMES("<a>", "a<"));
    KnByteSpan text = draw_text(NAMES("<", "a", ">", "<a>", "x"), 12);
    const char *string = joined(text, kn_span("<a>a<")).at;
    int64_t one = strstr(string, "<a>") - string, other = strstr(string, "a<") - string;
    one = one + 3 <= text.size ? one : text.size;
    other = other + 2 <= text.size ? other : text.size;
    KnSpecialMatch match = kn_find_special(tokenizer->vocabulary, text);
    expect_int(match.start, one < other ? one : other);
    expect_int(match.id, one == other ? -1 : one < other ? 256 : 257);
    emit_number("start", (double)match.start);
}

// encode

static KnTokenizer *explained(void) {
    KnTokenizer *tokenizer = marked(NAMES("<>"));
    given("this kind drops '!', and adds a 0 after each stretch that is not empty");
    return tokenizer;
}

EXAMPLE(encode, "a special token's name is plain text unless the caller says otherwise") {
    KnTokenizer *tokenizer = explained();
    expect_tensor(kn_encode(tokenizer, BYTES("ab"), PLAIN), IDS(97, 98, 0));
    expect_tensor(kn_encode(tokenizer, BYTES(""), PLAIN), filled(KN_SHAPE(0), KN_INT64, 0));
    hint("forged-special");
    expect_tensor(kn_encode(tokenizer, BYTES("a<>"), PLAIN), IDS(97, 60, 62, 0));
    hint(NULL);
    expect_tensor(kn_encode(tokenizer, BYTES("a<><>bc"), SPECIAL), IDS(97, 0, 256, 256, 98, 99, 0));
    expect_tensor(kn_encode(tokenizer, BYTES("<>"), SPECIAL), IDS(256));
}

EXAMPLE(encode, "the dropped bytes of all the stretches add up") {
    KnTokenizer *tokenizer = explained();
    int64_t dropped = 99;
    given("dropped is 99 before the call");
    kn_encode(tokenizer, TEXT("!!<>!<>a"), (KnEncodeOptions){true, &dropped});
    hint("last-stretch-only");
    expect_int(dropped, 3);
}

EXAMPLE(encode, "text with no token fails if nobody counts it") {
    KnTokenizer *tokenizer = explained();
    expect_failure(kn_encode(tokenizer, BYTES("a!!!!!!!"), PLAIN), "7");
    expect_failure(kn_encode(tokenizer, BYTES("!!!!!!!<>a"), SPECIAL), "7");
}

SEEDED(encode, "each byte is encoded, dropped or part of a special token") {
    KnTokenizer *tokenizer = explained();
    KnByteSpan text = draw_text(NAMES("a", "!", "<>"), 12);
    int64_t unknown = 0, names = 0, dropped = 99, specials_found = 0, letters_found = 0;
    for (int64_t i = 0; i < text.size; i++) {
        unknown += text.at[i] == '!';
        names += text.at[i] == '<';
    }
    int64_t before = live_bytes();
    KnTensor *ids = kn_encode(tokenizer, text, (KnEncodeOptions){true, &dropped});
    expect(live_bytes() - before < 10000,
           "what tokenizer->encode left in the scope is still there");
    expect_int(dropped, unknown);
    for (int64_t i = 0; i < ids->shape.size[0]; i++) {
        specials_found += get(ids, i) == 256;
        letters_found += get(ids, i) == 'a';
    }
    expect_int(specials_found, names);
    expect_int(letters_found, text.size - unknown - 2 * names);
    emit("ids", ids);
}

// characters

EXAMPLE(characters, "the distinct characters are numbered in order of code point") {
    KnVocabulary *vocabulary = kn_char_vocabulary(TEXT("hello"));
    expect_int(vocabulary->kind, KN_CHARACTERS);
    hint("order-of-first-sight");
    expect_text(listing(vocabulary, 0), "0=e 1=h 2=l 3=o");
    expect_text(listing(kn_char_vocabulary(TEXT("€éz\0è\r")), 0),
                "0=\\x00 1=\\x0d 2=z 3=\\xc3\\xa8 4=\\xc3\\xa9 5=\\xe2\\x82\\xac");
    hint(NULL);
    expect_text(listing(kn_char_vocabulary(TEXT("")), 0), "");
    expect_tensor(kn_encode(kn_char_tokenizer(vocabulary), BYTES("hole"), PLAIN), IDS(1, 3, 2, 0));
}

EXAMPLE(characters, "whatever is not UTF-8 counts as U+FFFD") {
    KnByteSpan text = TEXT("\xffx\xe2\x82");
    KnVocabulary *vocabulary = kn_char_vocabulary(text);
    expect_text(listing(vocabulary, 0), "0=x 1=\\xef\\xbf\\xbd");
    expect_tensor(kn_encode(kn_char_tokenizer(vocabulary), text, PLAIN), IDS(1, 0, 1));
}

EXAMPLE(characters, "an unknown character is dropped, and its bytes are counted") {
    KnTokenizer *tokenizer = kn_char_tokenizer(letters(KN_CHARACTERS, "ab"));
    given("tokens: 0=a 1=b");
    int64_t dropped;
    KnTensor *ids = kn_encode(tokenizer, TEXT("b€\xffza"), (KnEncodeOptions){.dropped = &dropped});
    expect_tensor(ids, IDS(1, 0));
    expect_int(dropped, 5);
    expect_failure(kn_char_tokenizer(letters(KN_BYTE_PAIRS, "ab")), "");
}

SEEDED(characters, "a text survives a round trip, with one id for each character") {
    use_device(KN_CPU);
    KnByteSpan text = draw_text(NAMES("a", "b", "\n", "é", "ü", "語", "🔥", "\xef\xbb\xbf"), 20);
    int64_t characters = 0;
    for (int64_t i = 0; i < text.size; i++)
        characters += (text.at[i] & 0xc0) != 0x80;
    KnScope scope = kn_scope_open();
    KnTokenizer *tokenizer = kn_scope_return(scope, kn_char_tokenizer(kn_char_vocabulary(text)));
    hint("vocabulary-not-retained");
    expect(kn_vocab_size(tokenizer) <= 8, "the text has at most 8 distinct characters");
    hint(NULL);
    KnTensor *ids = emit("ids", kn_encode(tokenizer, text, PLAIN));
    expect_shape(ids->shape, KN_SHAPE(characters));
    expect_bytes(kn_decode(tokenizer, ids), text);
}
