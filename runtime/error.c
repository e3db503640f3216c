#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static KnFailHandler *fail_handler;

static void format_line(char *line, const char *subject, const char *format, va_list args) {
    int length = snprintf(line, KN_MESSAGE_SIZE, "%.600s: ", subject);
    vsnprintf(line + length, (size_t)(KN_MESSAGE_SIZE - length), format, args);
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
}

void kn_fail(const char *op, const char *format, ...) {
    char line[KN_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    format_line(line, op, format, args);
    va_end(args);
    if (fail_handler)
        fail_handler(line);
    fprintf(stderr, "kindling: %s\n", line);
    exit(EXIT_FAILURE);
}

KnFailHandler *kn_set_fail_handler(KnFailHandler *handler) {
    KnFailHandler *before = fail_handler;
    fail_handler = handler;
    return before;
}

bool kn_file_error(KnError *error, const char *path, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_line(error->message, path, format, args);
    va_end(args);
    return false;
}

void kn_todo(const char *function) {
    fflush(stdout);
    fprintf(stderr, KN_TODO_PREFIX "%s\n", function);
    _Exit(KN_TODO_STATUS);
}
