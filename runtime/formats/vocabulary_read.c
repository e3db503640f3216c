// Reads tokenizer.json: first the settings, then the tokens, then the merges.
#include <jansson.h>

#include "formats/byte_alphabet.h"
#include "formats/file.h"
#include "formats/recognise.h"
#include "formats/vocabulary.h"

enum { LARGEST_FILE = 16 << 20 };

typedef struct {
    const char *path;
    KnError *error;
    json_t *root, *model, *vocab, *added;
    KnVocabulary *vocabulary;
    int64_t count;                       // of tokens
    const char **names;                  // by id, borrowed from the JSON
    bool *special;                       // by id
    int byte_of_letter[KN_ALPHABET_END]; // plus 1, so 0 is none
} Reader;

#define REFUSE(reader, ...) (kn_file_error((reader)->error, (reader)->path, __VA_ARGS__), false)

static bool is_unset(const json_t *value) {
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

static const char *type_of(const json_t *part) {
    const char *type = json_string_value(json_object_get(part, "type"));
    return type ? type : "";
}

static bool has_type(const json_t *part, const char *type) {
    return strcmp(type_of(part), type) == 0;
}

static bool unsupported(const Reader *reader, const char *key, const json_t *value) {
    const char *type = type_of(value);
    return REFUSE(reader, "uses %s%s%s, which is not supported", key, *type ? " " : "", type);
}

// `keys` ends with NULL.
static bool check_unset(const Reader *reader, const json_t *part, const char *const *keys) {
    for (; *keys; keys++)
        if (!is_unset(json_object_get(part, *keys)))
            return unsupported(reader, *keys, json_object_get(part, *keys));
    return true;
}

#define CHECK_UNSET(reader, part, ...)                                                             \
    check_unset(reader, part, (const char *[]){__VA_ARGS__, NULL})

static bool read_pre_tokenizer(const Reader *reader) {
    const json_t *step = json_object_get(reader->root, "pre_tokenizer");
    if (is_unset(step)) {
        reader->vocabulary->kind = KN_CHARACTERS;
        return true;
    }
    const json_t *steps = json_object_get(step, "pretokenizers"), *first = json_array_get(steps, 0);
    if (has_type(step, "Sequence") && json_array_size(steps) == 2 && has_type(first, "Digits")) {
        if (!json_is_true(json_object_get(first, "individual_digits")))
            return unsupported(reader, "Digits without individual_digits", NULL);
        reader->vocabulary->split = KN_SPLIT_DIGITS;
        step = json_array_get(steps, 1);
    } else if (has_type(step, "Sequence") &&
               (json_array_size(steps) == 1 || (first && !has_type(first, "ByteLevel")))) {
        step = first;
    }
    if (!has_type(step, "ByteLevel"))
        return unsupported(reader, "pre_tokenizer", step);
    if (json_is_false(json_object_get(step, "use_regex")))
        return unsupported(reader, "ByteLevel without use_regex", NULL);
    return CHECK_UNSET(reader, step, "add_prefix_space");
}

// ByteLevel changes only offsets, and a template that is just the text adds nothing.
static bool check_post_processor(const Reader *reader) {
    const json_t *step = json_object_get(reader->root, "post_processor");
    const json_t *single = json_object_get(step, "single");
    bool adds_nothing = has_type(step, "TemplateProcessing") && json_array_size(single) == 1 &&
                        json_object_get(json_array_get(single, 0), "Sequence");
    return is_unset(step) || has_type(step, "ByteLevel") || adds_nothing ||
           unsupported(reader, "post_processor", step);
}

static bool read_settings(const Reader *reader) {
    if (!json_is_object(reader->model))
        return REFUSE(reader, "is JSON, but not a tokenizer.json: it has no \"model\"");
    if (*type_of(reader->model) && !has_type(reader->model, "BPE")) // GPT-2's file gives no type
        return unsupported(reader, "model", reader->model);
    if (!json_is_object(reader->vocab) || !json_is_array(json_object_get(reader->model, "merges")))
        return REFUSE(reader, "its model is not BPE: it lacks \"vocab\" or \"merges\"");
    if (!is_unset(reader->added) && !json_is_array(reader->added))
        return REFUSE(reader, "its added_tokens are not a list");
    return CHECK_UNSET(reader, reader->root, "normalizer", "truncation", "padding") &&
           read_pre_tokenizer(reader) && check_post_processor(reader) &&
           CHECK_UNSET(reader, reader->model, "dropout", "unk_token", "continuing_subword_prefix",
                       "end_of_word_suffix", "byte_fallback", "ignore_merges");
}

static int64_t id_in(const json_t *value) {
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static bool read_names(Reader *reader) {
    reader->count = (int64_t)json_object_size(reader->vocab);
    size_t room = reader->count + json_array_size(reader->added);
    reader->names = kn_scope_alloc(room * sizeof *reader->names);
    reader->special = kn_scope_alloc(room * sizeof *reader->special);
    const char *name;
    json_t *value;
    json_object_foreach(reader->vocab, name, value) {
        int64_t id = id_in(value);
        if (id < 0 || id >= reader->count || reader->names[id])
            return REFUSE(reader, "token \"%s\" needs an id of its own from 0 to %lld", name,
                          (long long)reader->count - 1);
        reader->names[id] = name;
    }
    return true;
}

static const char *content_of(const json_t *added) {
    return json_string_value(json_object_get(added, "content"));
}

// Hugging Face ignores the stated id: it takes the one in vocab, or else the next.
static bool read_added_token(Reader *reader, const json_t *token) {
    const char *name = content_of(token);
    if (!name || strlen(name) < 2 || strlen(name) > KN_MAX_SPECIAL_BYTES)
        return REFUSE(reader, "an added token needs a content of 2 to %d bytes",
                      KN_MAX_SPECIAL_BYTES);
    if (!json_is_true(json_object_get(token, "special")))
        return REFUSE(reader, "added token \"%s\" is not special, which is not supported", name);
    int64_t id = id_in(json_object_get(reader->vocab, name));
    if (id < 0)
        id = reader->count++;
    if (id != id_in(json_object_get(token, "id")))
        return REFUSE(reader, "added token \"%s\" should have id %lld", name, (long long)id);
    reader->names[id] = name;
    reader->special[id] = true;
    return CHECK_UNSET(reader, token, "single_word", "lstrip", "rstrip");
}

// Whether `b` can start somewhere inside `a`.
static bool can_start_in(const char *a, const char *b) {
    for (size_t left = strlen(a), size = strlen(b); left > 0; a++, left--)
        if (memcmp(a, b, left < size ? left : size) == 0)
            return true;
    return false;
}

// Hugging Face finds the tokens that are not `normalized` first. That order cannot matter unless
// one of them can start inside one of the others.
static bool check_search_order(const Reader *reader) {
    size_t i, j;
    json_t *late, *early;
    json_array_foreach(reader->added, i, late) {
        json_array_foreach(reader->added, j, early) {
            if (json_is_true(json_object_get(late, "normalized")) &&
                !json_is_true(json_object_get(early, "normalized")) &&
                can_start_in(content_of(late), content_of(early)))
                return REFUSE(reader,
                              "added tokens \"%s\" and \"%s\" overlap and differ in normalized, "
                              "which is not supported",
                              content_of(late), content_of(early));
        }
    }
    return true;
}

static bool read_added_tokens(Reader *reader) {
    size_t count = json_array_size(reader->added);
    if (count > KN_MAX_SPECIALS)
        return REFUSE(reader, "has %zu added tokens, which is over the limit of %d", count,
                      KN_MAX_SPECIALS);
    if (count > 0 && reader->vocabulary->kind == KN_CHARACTERS)
        return unsupported(reader, "added_tokens without a pre_tokenizer", NULL);
    for (size_t i = 0; i < count; i++)
        if (!read_added_token(reader, json_array_get(reader->added, i)))
            return false;
    return check_search_order(reader);
}

// Writes the bytes that a name spells and returns their count, or 0 if it spells none. Jansson
// has checked that it is UTF-8.
static int64_t unspell(const Reader *reader, const char *name, char *bytes) {
    int64_t size = 0;
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        int letter = *at;
        if (letter >= 0x80)
            letter = (letter - 0xc0) << 6 | (*++at & 0x3f); // past the alphabet if it is longer
        if (letter >= KN_ALPHABET_END || !reader->byte_of_letter[letter])
            return 0;
        bytes[size++] = (char)(reader->byte_of_letter[letter] - 1);
    }
    return size;
}

static bool is_one_character(const char *name) {
    int characters = 0;
    for (; *name; name++)
        characters += (*name & 0xc0) != 0x80;
    return characters == 1;
}

// `room` has as many bytes as the name.
static bool read_token(const Reader *reader, int64_t id, char *room) {
    const char *name = reader->names[id];
    KnByteSpan bytes = kn_span(name);
    if (reader->vocabulary->kind == KN_CHARACTERS) {
        if (!is_one_character(name))
            return REFUSE(reader, "has no pre_tokenizer, so token \"%s\" must be one character",
                          name);
    } else if (!reader->special[id]) {
        bytes = (KnByteSpan){room, unspell(reader, name, room)};
        if (bytes.size == 0)
            return REFUSE(reader, "token \"%s\" is not spelled in the byte-level alphabet", name);
    }
    if (kn_interner_find(reader->vocabulary->tokens, bytes) >= 0)
        return REFUSE(reader, "token \"%s\" has the same bytes as an earlier one", name);
    (reader->special[id] ? kn_add_special : kn_add_token)(reader->vocabulary, bytes);
    return true;
}

static bool read_tokens(Reader *reader, char *room) {
    for (int byte = 0; byte < 256; byte++)
        reader->byte_of_letter[kn_letter_of_byte(byte)] = byte + 1;
    for (int64_t id = 0; id < reader->count; id++)
        if (!read_token(reader, id, room))
            return false;
    return true;
}

// A merge is "left right" or ["left", "right"].
static bool split_merge(const json_t *merge, KnByteSpan *left, KnByteSpan *right) {
    const char *first = json_string_value(json_array_get(merge, 0));
    const char *second = json_string_value(json_array_get(merge, 1));
    if (first && second && json_array_size(merge) == 2) {
        *left = kn_span(first);
        *right = kn_span(second);
        return true;
    }
    const char *both = json_string_value(merge), *space = both ? strchr(both, ' ') : NULL;
    if (space) {
        *left = (KnByteSpan){both, space - both};
        *right = kn_span(space + 1);
    }
    return space != NULL;
}

// Sets `id` to the ordinary token whose name is the two parts, end to end.
static bool find_merged(const Reader *reader, KnByteSpan a, KnByteSpan b, char *room, int32_t *id) {
    memcpy(room, a.at, a.size);
    memcpy(room + a.size, b.at, b.size);
    room[a.size + b.size] = '\0';
    *id = (int32_t)id_in(json_object_get(reader->vocab, room));
    return (*id >= 0 && !reader->special[*id]) ||
           REFUSE(reader, "merge %lld needs \"%s\", which is not an ordinary token",
                  (long long)reader->vocabulary->merge_count, room);
}

static bool read_merges(const Reader *reader, char *room) {
    const json_t *merges = json_object_get(reader->model, "merges");
    KnInterner *seen = kn_interner_new();
    for (size_t rank = 0; rank < json_array_size(merges); rank++) {
        KnByteSpan left, right, nothing = kn_span("");
        KnMerge merge;
        if (!split_merge(json_array_get(merges, rank), &left, &right))
            return REFUSE(reader, "merge %zu is not two tokens", rank);
        if (!find_merged(reader, left, nothing, room, &merge.pair.left) ||
            !find_merged(reader, right, nothing, room, &merge.pair.right) ||
            !find_merged(reader, left, right, room, &merge.result))
            return false;
        if (kn_intern(seen, (KnByteSpan){(char *)&merge.pair, sizeof merge.pair}) != (int64_t)rank)
            return REFUSE(reader, "merge %zu repeats an earlier one", rank);
        kn_add_merge(reader->vocabulary, merge);
    }
    return true;
}

static json_t *parse(const char *path, KnByteSpan text, KnError *error) {
    text = kn_span_after(text, kn_byte_order_mark(text));
    if (text.size == 0) {
        kn_file_error(error, path, "is empty");
        return NULL;
    }
    if (text.at[strspn(text.at, " \t\r\n")] != '{') {
        kn_wrong_format(path, "a tokenizer.json", text.at, text.size, error);
        return NULL;
    }
    json_error_t problem;
    json_t *root = json_loadb(text.at, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!root && json_error_code(&problem) == json_error_premature_end_of_input)
        kn_file_error(error, path, "is truncated: its JSON stops at line %d", problem.line);
    else if (!root)
        kn_file_error(error, path, "its JSON is malformed at line %d: %s", problem.line,
                      problem.text);
    return root;
}

KnVocabulary *kn_read_vocabulary(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnArray *file = kn_read_file(path, LARGEST_FILE, error);
    json_t *root = file ? parse(path, (KnByteSpan){file->data, (int64_t)file->bytes}, error) : NULL;
    if (!root)
        return kn_scope_return(scope, NULL);
    json_t *model = json_object_get(root, "model");
    Reader reader = {.path = path,
                     .error = error,
                     .root = root,
                     .model = model,
                     .vocab = json_object_get(model, "vocab"),
                     .added = json_object_get(root, "added_tokens"),
                     .vocabulary = kn_vocabulary_new(KN_BYTE_PAIRS, KN_SPLIT_GPT2)};
    char *room = file->data; // no longer needed, and longer than any name in it
    bool read = read_settings(&reader) && read_names(&reader) && read_added_tokens(&reader) &&
                read_tokens(&reader, room) && read_merges(&reader, room);
    json_decref(root);
    return kn_scope_return(scope, read ? reader.vocabulary : NULL);
}
