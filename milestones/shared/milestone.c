#include "milestone.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "display/terminal.h"
#include "profile.h"

void exit_with(const KnError *error) {
    cancel_profile();
    fflush(stdout);
    fprintf(stderr, "%s\n", error->message);
    exit(EXIT_FAILURE);
}

KnDevice device_option(void) {
    return strcmp(kn_option("DEVICE", "cpu"), "cpu") == 0 ? KN_CPU : KN_CUDA;
}

const char *output_path(const char *milestone, const char *file) {
    const char *folder = kn_scope_format("%s/%s", kn_option("OUT", "out"), milestone);
    KnError error;
    if (!kn_make_folders(folder, &error))
        exit_with(&error);
    return kn_scope_format("%s/%s", folder, file);
}

const char *fetch(const char *command) {
    fflush(stdout);
    FILE *output = popen(command, "r");
    char line[4096];
    size_t size = output ? fread(line, 1, sizeof line, output) : 0;
    if (!output || pclose(output) != 0 || size == 0)
        exit(EXIT_FAILURE);
    return kn_scope_format("%.*s", (int)size - 1, line);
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

const char *unfinished_path(const char *milestone, const char *settings, const KnBytes *data,
                            int count) {
    const char *run = kn_scope_format("%s %llu %s", kn_option("FRAMEWORK", ""),
                                      (unsigned long long)kn_option_seed(), settings);
    uLong sum = crc32_z(0, (const Bytef *)run, strlen(run));
    for (int i = 0; i < count; i++)
        sum = crc32_z(sum, data[i].data, data[i].bytes);
    return output_path(milestone, kn_scope_format("unfinished-%08lx.safetensors", sum));
}

const char *keep_model(const char *milestone, const char *checkpoint) {
    const char *path = output_path(milestone, "model.safetensors");
    if (rename(checkpoint, path) != 0) {
        KnError error;
        kn_file_error(&error, path, "%s", strerror(errno));
        exit_with(&error);
    }
    return path;
}
