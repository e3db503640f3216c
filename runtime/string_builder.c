#include "string_builder.h"

#include <string.h>

#include "memory.h"

static void destroy_text(void *text) {
    kn_free(((KnString *)text)->text);
}

KnString *kn_string_new(void) {
    KnString *text = kn_object_new(sizeof *text, destroy_text);
    text->text = kn_alloc_zeroed(text->capacity = 256);
    return text;
}

void kn_append(KnString *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *part = kn_format_list(kn_alloc, format, args);
    va_end(args);
    size_t length = strlen(part);
    if (text->length + length >= text->capacity)
        text->text = kn_realloc(text->text, text->capacity = 2 * (text->length + length));
    memcpy(text->text + text->length, part, length + 1);
    text->length += length;
    kn_free(part);
}
