#include "milestone.h"

#include <stdio.h>
#include <stdlib.h>

#include "display/terminal.h"
#include "formats/file.h"
#include "profile.h"

void exit_with(const KnError *error) {
    cancel_profile();
    fflush(stdout);
    fprintf(stderr, "%s\n", error->message);
    exit(EXIT_FAILURE);
}

const char *output_path(const char *milestone, const char *file) {
    const char *folder = kn_scope_format("%s/%s", kn_option("OUT", "out"), milestone);
    KnError error;
    if (!kn_make_folders(folder, &error))
        exit_with(&error);
    return kn_scope_format("%s/%s", folder, file);
}

int report_gate(bool met, const char *format, ...) {
    va_list args;
    va_start(args, format);
    printf("\n%s%s%s: %s\n", kn_style(met ? KN_GREEN : KN_RED),
           met ? "✓ Gate met" : "✗ Gate missed", kn_style(KN_PLAIN),
           kn_format_list(kn_scope_alloc, format, args));
    va_end(args);
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
