/// Three ways to stop.
///
/// A caller's mistake ends the program with one line that names the op and the actual values:
///
///     kn_require(dim < ndim, "sum", "dim %d is out of range for %d dimensions", dim, ndim);
///
/// A bad file is nobody's bug, so it is returned:
///
///     if (size < 4)
///         return kn_file_error(error, path, "ends after %zu bytes, inside the header", size);
///
/// A function that is not written yet calls kn_todo.
#pragma once

#include <stdbool.h>

#define KN_NORETURN __attribute__((noreturn))
#define KN_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { KN_MESSAGE_SIZE = 1024 };

/// Stops with "op: message". `format` is printf's; an int64_t prints with %lld after a cast to
/// long long, and a shape with %s and kn_shape_text(shape).text.
KN_NORETURN KN_PRINTF(2) void kn_fail(const char *op, const char *format, ...);

/// kn_fail(op, format, ...) unless `condition` holds. The rest is evaluated only on failure.
#define kn_require(condition, ...) ((condition) ? (void)0 : kn_fail(__VA_ARGS__))

/// Receives kn_fail's line. It leaves by exit or longjmp; if it returns, the program exits.
typedef void KnFailHandler(const char *message);

/// Replaces the handler and returns the one before. NULL, the default, prints to stderr.
KnFailHandler *kn_set_fail_handler(KnFailHandler *handler);

/// Why a file could not be read or written: one line, "path: cause".
typedef struct {
    char message[KN_MESSAGE_SIZE];
} KnError;

/// Fills `error` and returns false. Control characters become '?', so that text quoted from a
/// file stays one line and cannot steer a terminal.
KN_PRINTF(3) bool kn_file_error(KnError *error, const char *path, const char *format, ...);

/// The body of a stub: prints KN_TODO_PREFIX and the function's name, and exits with
/// KN_TODO_STATUS. It bypasses the handler, so a stub cannot pass a test of errors.
KN_NORETURN void kn_todo(const char *function);

#define KN_TODO_PREFIX "kindling: not written yet: "
enum { KN_TODO_STATUS = 70 };
