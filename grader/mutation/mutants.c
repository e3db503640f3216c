#include "mutants.h"

#include <ctype.h>
#include <stdlib.h>

#include "../cuda.h"

// clang-format puts a space on each side of a binary operator, and of no other * & + or -.
static const char *other_operator(const Token *t) {
    static const char *const swaps[][2] = {
        {"<", "<="},  {"<=", "<"},  {">", ">="},  {">=", ">"}, {"==", "!="}, {"!=", "=="},
        {"&&", "||"}, {"||", "&&"}, {"+", "-"},   {"-", "+"},  {"*", "/"},   {"/", "*"},
        {"%", "/"},   {"<<", ">>"}, {">>", "<<"}, {"&", "|"},  {"|", "&"},   {"+=", "="},
        {"-=", "+="}, {"*=", "="},  {"/=", "*="}, {"|=", "="}, {"&=", "="},
    };
    if (!isspace((unsigned char)t->at[-1]) || !isspace((unsigned char)*end_of(t)))
        return NULL;
    for (size_t i = 0; i < sizeof swaps / sizeof *swaps; i++)
        if (is_token(t, swaps[i][0]))
            return swaps[i][1];
    return NULL;
}

static const char *other_constant(const Token *t) {
    if (is_one_of(t, " true false "))
        return is_token(t, "true") ? "false" : "true";
    if (!isdigit((unsigned char)*t->text) || (is_token(t - 1, "{") && is_token(t + 1, "}")))
        return NULL;
    char *rest;
    unsigned long long value = strtoull(t->text, &rest, 0);
    if (strpbrk(rest, ".eEp"))
        return kn_format("(2 * %s)", t->text);
    return kn_format("%llu%s", value == 1 ? 0 : value + 1, rest);
}

static const char *other_token(const Token *t) {
    if (is_token(t, "!"))
        return "";
    if (is_token(t - 1, "[") && is_token(t + 1, "]") && islower((unsigned char)*t->text))
        return "0";
    const char *swapped = other_operator(t);
    return swapped ? swapped : other_constant(t);
}

static const char *line_start(const char *at) {
    while (at[-1] != '\n')
        at--;
    return at + strspn(at, " ");
}

static bool opens_block(const Token *t) {
    return is_token(t, "{") && t->at[-1] == ' ' && is_one_of(t - 1, " ) else do : ; ");
}

// The semicolon of the statement that starts here, unless it declares, branches or returns a value.
static const Token *droppable_until(const Token *t) {
    bool starts =
        t->at == line_start(t->at) && (is_one_of(t - 1, " ; } ) else : ") || opens_block(t - 1));
    bool declares = is_identifier(t) && (is_identifier(t + 1) || is_token(t + 1, "*"));
    if (!starts || declares || is_token(t + 1, "void") ||
        is_one_of(t, " if else for while do switch case default enum { } : ? ") ||
        (is_token(t, "return") && !is_token(t + 1, ";")))
        return NULL;
    for (; !is_token(t, ";"); t++) {
        if (opens_block(t) || is_one_of(t, " ) ] } "))
            return NULL;
        if (is_one_of(t, " ( [ { "))
            t = partner_of(t);
    }
    return t;
}

void add_mutant(Mutants *list, Mutant mutant) {
    list->at = kn_realloc(list->at, (list->count + 1) * sizeof mutant);
    list->at[list->count++] = mutant;
}

static const char *describe(Mutant m) {
    const char *line = line_start(m.start), *line_end = strchr(m.start, '\n');
    const char *end = m.end < line_end ? m.end : line_end;
    return kn_format("%s %s: %.*s«%.*s → %s»%.*s", m.source, m.function.name->text,
                     (int)(m.start - line), line, (int)(end - m.start), m.start, m.replacement,
                     (int)(line_end - end), end);
}

static void add_change(Mutants *list, Mutant m, const Token *first, const Token *last,
                       const char *replacement) {
    m.start = first->at;
    m.end = end_of(last);
    m.replacement = replacement;
    m.description = describe(m);
    uint64_t hash = hash_text(0, m.description);
    for (int i = list->count - 1; i >= 0 && list->at[i].function.name == m.function.name; i--)
        if (strcmp(list->at[i].description, m.description) == 0)
            hash = hash_text(hash, "again");
    m.id = kn_format("%08x", (unsigned)(kn_random_mix(hash) >> 32));
    add_mutant(list, m);
}

// The first token of a failure's message, whose wording is free.
static const Token *message_of(const Token *call) {
    if (!is_token(call, "kn_require"))
        return call + 2;
    const Token *t = call + 2;
    for (; !is_token(t, ","); t++)
        if (is_one_of(t, " ( [ { "))
            t = partner_of(t);
    return t;
}

static void mutate_function(Mutants *list, Mutant base) {
    const Token *message = NULL, *message_end = NULL;
    for (const Token *t = base.function.open + 1; t < base.function.close; t++) {
        if (message && t == message)
            t = message_end;
        if (is_token(t + 1, "(") && is_one_of(t, " kn_require kn_fail kn_file_error ")) {
            message = message_of(t);
            message_end = partner_of(t + 1);
        }
        const Token *semicolon = droppable_until(t);
        if (semicolon)
            add_change(list, base, t, semicolon, ";");
        if (other_token(t))
            add_change(list, base, t, t, other_token(t));
    }
}

Mutants find_mutants(const Module *module) {
    Mutants list = {0};
    for (int i = 0; i < module->sources.count; i++) {
        const char *source = module->sources.at[i];
        if (is_for_gpu_only(module, source))
            continue;
        const Token *tokens = tokenize(read_text(source_file(SOLUTIONS, module, source)));
        for (FunctionTokens f = next_function(tokens); f.first; f = next_function(f.close + 1))
            mutate_function(&list, (Mutant){source, .function = f});
    }
    return list;
}
