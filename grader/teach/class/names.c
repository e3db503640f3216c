#include "names.h"

#include <stdlib.h>
#include <utf8proc.h>

static char *mapped(const char *name, int options) {
    utf8proc_uint8_t *text = NULL;
    if (utf8proc_map((const utf8proc_uint8_t *)name, 0, &text,
                     (utf8proc_option_t)(options | UTF8PROC_NULLTERM | UTF8PROC_COMPOSE)) < 0)
        return kn_strdup("");
    char *copy = kn_strdup((const char *)text);
    free(text);
    return copy;
}

const char *tidy_name(const char *name) {
    return mapped(trimmed(shown(name)), 0);
}

const char *plain_form(const char *text) {
    return mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT);
}

// Overwrites all but letters, their marks and digits with spaces. The caller frees it.
static char *folded(const char *name, Strictness strictness) {
    char *text = mapped(name, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_IGNORE |
                                  (strictness == LOOSELY ? UTF8PROC_STRIPMARK : 0));
    for (char *at = text; *at;) {
        utf8proc_int32_t letter;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &letter);
        if (!strchr("LMN", utf8proc_category_string(letter)[0]))
            memset(at, ' ', size);
        at += size;
    }
    return text;
}

Strings words_of(const char *name, Strictness strictness) {
    return split_words(folded(name, strictness));
}

static bool is_spelled_from(const char *words, size_t start, const char *other) {
    for (size_t i = 0, length = strlen(words); i < length; i++) {
        char next = words[(start + i) % length];
        other += strspn(other, " ");
        if (next != ' ' && next != *other++)
            return false;
    }
    return other[strspn(other, " ")] == '\0';
}

// It frees what it makes, since it runs for every pair of a submission and a student.
bool names_agree(const char *name, const char *other, Strictness strictness) {
    char *words = folded(name, strictness), *spelling = folded(other, strictness);
    bool agree = false;
    for (size_t i = 0; words[i] && !agree; i++)
        if (words[i] != ' ' && (i == 0 || words[i - 1] == ' '))
            agree = is_spelled_from(words, i, spelling);
    kn_free(words);
    kn_free(spelling);
    return agree;
}
