#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "sanitizer.h"

static KnPlaceText place_text(dim3 place) {
    KnPlaceText text;
    snprintf(text.text, sizeof text.text, "(%u, %u, %u)", place.x, place.y, place.z);
    return text;
}

KnPlaceText kn_thread_text(int thread) {
    return place_text(kn_indices_of((uint64_t)thread, kn_emulated.block_size));
}

void kn_emulator_stop(const char *kind, const char *format, ...) {
    fflush(stdout);
    fprintf(stderr, "\n" KN_EMULATOR_PREFIX "%s: ", kind);
    if (kn_running_kernel)
        fprintf(stderr, "in the kernel %s, block %s, thread %s: ", kn_running_kernel->name,
                place_text(kn_emulated.block).text, place_text(kn_emulated.thread).text);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    __sanitizer_print_stack_trace();
    _Exit(EXIT_FAILURE);
}

#ifdef KN_SANITIZE

void __ubsan_on_report(void);
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address);

// UBSan is the first to see a misaligned vector, or a bad index into an array of known size. It
// calls this before it prints, and knows nothing of blocks and threads.
void __ubsan_on_report(void) {
    if (!kn_running_kernel)
        return;
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    kn_emulator_stop(strstr(message, "misaligned")      ? "misaligned"
                     : strstr(message, "out of bounds") ? "array-out-of-bounds"
                                                        : "undefined-in-kernel",
                     "%s", message);
}

#endif
