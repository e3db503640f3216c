#include "tokens.h"

#include <ctype.h>

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// The #else or #endif that ends the branch which opens here.
static const char *end_of_branch(const char *at) {
    for (int depth = 1; depth > 0;) {
        at = strstr(at, "\n#") + 1;
        depth += starts_with(at, "#if") - starts_with(at, "#endif");
        depth -= depth == 1 && starts_with(at, "#else");
    }
    return at;
}

static const char *past_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n");
        if (starts_with(at, "#ifdef __CUDA") || starts_with(at, "#if defined(__CUDA"))
            at = end_of_branch(at);
        else if (starts_with(at, "/*"))
            at = strstr(at, "*/") + 2;
        else if (starts_with(at, "//") || *at == '#')
            while (*at && (*at != '\n' || at[-1] == '\\'))
                at++;
        else
            return at;
    }
}

static size_t number_length(const char *at) {
    const char *exponents = starts_with(at, "0x") ? "pP" : "eE";
    size_t n = 1;
    while (is_word_character(at[n]) || at[n] == '.' ||
           ((at[n] == '-' || at[n] == '+') && strchr(exponents, at[n - 1])))
        n++;
    return n;
}

static size_t token_length(const char *at) {
    size_t n = 1;
    if (isdigit((unsigned char)*at))
        return number_length(at);
    if (is_word_character(*at)) {
        while (is_word_character(at[n]))
            n++;
        return n;
    }
    if (*at == '"' || *at == '\'') {
        while (at[n] != *at)
            n += at[n] == '\\' ? 2 : 1;
        return n + 1;
    }
    const char *longer = " <<= >>= << >> <= >= == != && || ++ -- -> += -= *= /= %= &= |= ^= ";
    for (n = 3; n > 1 && !strstr(longer, kn_format(" %.*s ", (int)n, at)); n--) {
    }
    return n;
}

const Token *tokenize(const char *code) {
    Token *tokens = kn_alloc((strlen(code) + 2) * sizeof *tokens), *next = tokens;
    *next++ = (Token){"", code};
    const char *at = past_blanks(code);
    for (; *at; at = past_blanks(end_of(next++)))
        *next = (Token){prefix_of(at, token_length(at)), at};
    *next = (Token){"", at};
    return tokens + 1;
}

bool is_token(const Token *token, const char *text) {
    return strcmp(token->text, text) == 0;
}

bool is_one_of(const Token *token, const char *words) {
    size_t length = strlen(token->text);
    for (const char *at = words; length > 0 && (at = strstr(at + 1, token->text));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool is_identifier(const Token *token) {
    return is_word_character(*token->text) && !isdigit((unsigned char)*token->text);
}

const char *end_of(const Token *token) {
    return token->at + strlen(token->text);
}

static int nesting(const Token *token) {
    return is_one_of(token, " ( [ { ") - is_one_of(token, " ) ] } ");
}

const Token *partner_of(const Token *bracket) {
    int step = nesting(bracket);
    for (int depth = step; depth != 0 && *bracket->text;) {
        bracket += step;
        depth += nesting(bracket);
    }
    return bracket;
}

// A macro that defines kernels has no semicolon after it.
static bool ends_declaration(const Token *t) {
    return is_token(t, ";") || (is_token(t, ")") && *end_of(t) == '\n' && t[1].at[-1] == '\n');
}

FunctionTokens next_function(const Token *from) {
    for (const Token *t = from; *t->text; t++) {
        if (is_token(t, "{") && is_token(t - 1, ")") && t->at[-1] == ' ')
            return (FunctionTokens){from, partner_of(t - 1) - 1, t, partner_of(t)};
        if (nesting(t) > 0)
            t = partner_of(t);
        if (ends_declaration(t))
            from = t + 1;
    }
    return (FunctionTokens){0};
}

// A name is the last word before a comma or a bracket, unless that bracket opens "(*name)".
const char *parameter_names(FunctionTokens function) {
    Strings names = {0};
    const char *name = NULL;
    for (const Token *t = function.name + 2; t < function.open; t++) {
        if (is_identifier(t) && !is_token(t, "void"))
            name = t->text;
        if (is_token(t, "(") && is_token(t + 1, "*"))
            name = (partner_of(t) - 1)->text;
        if (nesting(t) > 0)
            t = partner_of(t);
        else if (name && is_one_of(t, " , ) "))
            push(&names, name);
    }
    return join(names, ", ");
}
