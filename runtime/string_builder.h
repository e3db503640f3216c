/// Text that is put together piece by piece, such as generated C.
///
///     KnString *code = kn_string_new();
///     kn_append(code, "float v%d;", 3);
///     puts(code->text);
#pragma once

#include "error.h"
#include "object.h"

/// A string that grows: a counted object.
typedef struct {
    KnObject object;
    char *text;
    size_t length, capacity;
} KnString;

KnString *kn_string_new(void);
KN_PRINTF(2) void kn_append(KnString *text, const char *format, ...);
