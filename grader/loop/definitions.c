#include "definitions.h"

#include <ctype.h>

#include "span.h"

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// Past `closer`, or at the end of the text. A backslash hides the character after it.
static const char *past(const char *at, char closer) {
    for (; *at && *at != closer; at++)
        at += at[0] == '\\' && at[1] ? 1 + (at[1] == '\r' && at[2]) : 0;
    return *at ? at + 1 : at;
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (starts_with(at, "//"))
            at = past(at, '\n');
        else if (starts_with(at, "/*"))
            at = strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : at + strlen(at);
        else
            return at;
    }
}

// A token is a word, a literal or any one character.
static const char *token_end(const char *at) {
    if (*at == '"' || *at == '\'')
        return past(at + 1, *at);
    if (!is_word(*at))
        return at + 1;
    while (is_word(*at))
        at++;
    return at;
}

static const char *next_token(const char *at) {
    return skip_blanks(token_end(at));
}

static const char *token_text(const char *at) {
    return prefix_of(at, (size_t)(token_end(at) - at));
}

// Each returns the end of the definition that starts at `at`, and fills in what it is.

static const char *read_directive(const char *at, Definition *definition) {
    const char *word = next_token(at);
    if (starts_with(word, "define") && *next_token(word))
        definition->name = token_text(next_token(word));
    return past(at, '\n');
}

// The name is the word before the first of ( [ = ; outside any bracket, attributes aside.
static const char *read_declaration(const char *at, Definition *definition) {
    const char *previous = " ";
    for (int depth = 0; *at; previous = at, at = next_token(at)) {
        if (depth == 0 && !*definition->name && strchr("([=;", *at) && is_word(*previous) &&
            !starts_with(previous, "__"))
            definition->name = token_text(previous);
        if (depth == 0 && *at == '{' && *previous == ')')
            definition->is_function = true;
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        if (depth <= 0 && *at == (definition->is_function ? '}' : ';'))
            return at + 1;
    }
    definition->is_function = false; // its body never ends
    return at;
}

Definitions find_definitions(const char *code) {
    Definitions all = {0};
    const char *above = code + kn_byte_order_mark(kn_span(code));
    for (const char *at; *(at = skip_blanks(above));) {
        Definition definition = {.name = "", .start = (size_t)(at - code)};
        const char *end = (*at == '#' ? read_directive : read_declaration)(at, &definition);
        definition.end = (size_t)(end - code);
        definition.text = trimmed(prefix_of(above, (size_t)(end - above)));
        all.at = kn_realloc(all.at, (all.count + 1) * sizeof *all.at);
        all.at[all.count++] = definition;
        above = end;
    }
    return all;
}

const Definition *find_body(Definitions definitions, const char *function) {
    for (int i = 0; i < definitions.count; i++)
        if (definitions.at[i].is_function && strcmp(definitions.at[i].name, function) == 0)
            return &definitions.at[i];
    return NULL;
}

bool uses_name(const char *code, const char *name) {
    for (const char *at = skip_blanks(code); *at; at = next_token(at))
        if (token_end(at) == at + strlen(name) && starts_with(at, name))
            return true;
    return false;
}
