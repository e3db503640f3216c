#include "diagnostics.h"

#include <stdlib.h>

enum { MESSAGE_LINES = 10, MESSAGE_WIDTH = 200, MOST_FRAMES = 3 };

static bool starts_message(const char *line, const char *kind) {
    return line[0] != ' ' && strstr(line, kn_format(" %s: ", kind));
}

static bool ends_message(const char *line) {
    return starts_message(line, "error") || starts_message(line, "warning") ||
           strstr(line, ": In function") || strstr(line, ": At top level") ||
           ends_with(line, " generated.");
}

const char *compiler_summary(const char *messages, const char *kind) {
    Strings lines = split_lines(messages), kept = {0};
    int found = 0;
    bool inside = false;
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.at[i];
        if (ends_message(line))
            inside = starts_message(line, kind) && ++found == 1;
        if (inside && kept.count < MESSAGE_LINES && !strstr(line, " from build/tmp/") &&
            !strstr(line, "reported only once"))
            push(&kept, shortened(line, MESSAGE_WIDTH));
    }
    if (found > 1)
        push(&kept, kn_format("(and %d more, which may follow from this one)", found - 1));
    if (kept.count == 0)
        return strcmp(kind, "error") == 0 ? shortened(trimmed(messages), 1000) : NULL;
    return join(kept, "\n");
}

// The linker shows the parameters of a function that C++ declared.
static const char *why_missing(const char *line) {
    return strchr(line, '(') ? "is its header included between KN_C_BEGIN and KN_C_END?"
                             : "is it misspelt, or from a later module?";
}

const char *linker_summary(const char *messages) {
    Strings lines = split_lines(messages), kept = {0};
    for (int i = 0; i < lines.count && kept.count < MESSAGE_LINES; i++) {
        const char *missing = strstr(lines.at[i], "undefined reference to ");
        const char *twice = strstr(lines.at[i], "multiple definition of ");
        const char *line =
            missing ? kn_format("%s: %s", missing, why_missing(missing))
            : twice ? kn_format("%.*s: should it be static?", (int)strcspn(twice, ";"), twice)
                    : NULL;
        if (line && !has_item(kept, line))
            push(&kept, line);
    }
    return kept.count ? join(kept, "\n") : shortened(trimmed(messages), 1000);
}

const char *find_sanitizer_report(const char *output) {
    static const char *const marks[] = {"AddressSanitizer", "LeakSanitizer", ": runtime error: ",
                                        "=========================================="};
    const char *report = output + strlen(output);
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        const char *mark = strstr(output, marks[i]);
        if (mark && mark < report)
            report = mark;
    }
    while (*report && report > output && report[-1] != '\n')
        report--;
    return report;
}

const char *cuda_tool_summary(const char *output) {
    const char *mark = "========= ";
    Strings lines = split_lines(output), kept = {0};
    for (int i = 0; i < lines.count && kept.count < MESSAGE_LINES; i++)
        if (starts_with(lines.at[i], mark) && !strstr(lines.at[i], "Host Frame") &&
            !strstr(lines.at[i], "host backtrace"))
            push(&kept, shortened(lines.at[i] + strlen(mark), MESSAGE_WIDTH));
    return join(kept, "\n");
}

static const char *rest_of_line(const char *text, const char *after) {
    const char *start = strstr(text, after);
    return start ? prefix_of(start + strlen(after), strcspn(start + strlen(after), "\n")) : NULL;
}

static const char *meaning_of(const char *kind) {
    static const char *const meanings[][2] = {
        {"heap-buffer-overflow", "memory outside a block"},
        {"stack-buffer-", "outside a local array"},
        {"global-buffer-overflow", "outside a global array"},
        {"heap-use-after-free", "memory that was freed: did its scope close, with no kn_retain?"},
        {"stack-use-after-", "a local variable that is gone"},
        {"use-after-poison",
         "a tensor's elements on the guarded or CUDA device, outside any kernel.\n"
         "On a GPU that would crash: use a kn_launch_ function, or "
         "kn_device_copy"},
        {"stack-overflow", "overflowed the stack: is there recursion that goes too deep?"},
        {"SEGV", "used a pointer that is NULL or wild"},
        {"FPE", "divided an integer by zero"},
        {"ABRT", "called abort, or failed an assert"},
        {"attempting double-free", "freed the same block twice"},
        {"attempting free", "freed a pointer that did not come from the allocator"},
        {"requested allocation size", "asked for an impossible amount of memory"},
        {"allocator is out of memory", "ran out of memory"},
        {"negative-size-param", "passed a negative size to memcpy or memset"},
        {"memcpy-param-overlap", "called memcpy on ranges that overlap"},
    };
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
        if (starts_with(kind, meanings[i][0]))
            return meanings[i][1];
    return kind;
}

const char *sanitizer_summary(const char *report) {
    const char *undefined = rest_of_line(report, ": runtime error: ");
    const char *kind = rest_of_line(report, "ERROR: AddressSanitizer: ");
    if (undefined)
        return kn_format("undefined behaviour: %s", undefined);
    if (!kind)
        return shortened(trimmed(report), MESSAGE_WIDTH);
    const char *verb = strstr(report, "\nWRITE of size")  ? "wrote "
                       : strstr(report, "\nREAD of size") ? "read "
                                                          : "";
    const char *where = rest_of_line(report, " is located ");
    if (where && starts_with(kind, "heap-buffer-overflow"))
        return kn_format("%s%s: %.*s", verb, meaning_of(kind), (int)strcspn(where, "[") - 1, where);
    return kn_format("%s%s", verb, meaning_of(kind));
}

// A frame reads "#1 0x55d0 in kn_at /any/folder/modules/01_tensor/tensor.c:91:5". Returns
// "modules/01_tensor/tensor.c:91, in kn_at", or NULL if the file is not the student's.
static const char *student_frame(const char *line, const char *folder) {
    const char *function = strstr(line, " in ");
    const char *start = kn_format("%s/", folder), *path = NULL;
    for (const char *at = line; (at = strstr(at, start)); at++)
        path = at;
    if (!function || !path || strstr(path + strlen(start), "/tests/"))
        return NULL;
    function += strlen(" in ");
    size_t length = strlen(start) + strcspn(path + strlen(start), ": ");
    // A timer may stop on an instruction that the sanitizer added, which has no line.
    long number = path[length] == ':' ? strtol(path + length + 1, NULL, 10) : 0;
    return kn_format("%.*s%s, in %.*s", (int)length, path, number ? kn_format(":%ld", number) : "",
                     (int)strcspn(function, " "), function);
}

const char *student_frames(const char *report, const char *folder) {
    Strings lines = split_lines(report), kept = {0};
    const char *lead = "at";
    int room = MOST_FRAMES;
    for (int i = 0; i < lines.count; i++) {
        const char *line = trimmed(lines.at[i]);
        bool freed = starts_with(line, "freed by");
        if (freed || strstr(line, "allocated by") || strstr(line, "allocated from")) {
            lead = freed ? "the block was freed at" : "the block was allocated at";
            room = 1;
        }
        const char *frame = line[0] == '#' && room > 0 ? student_frame(line, folder) : NULL;
        const char *entry = frame ? kn_format("\n  %s %s", lead, frame) : NULL;
        if (entry && !has_item(kept, entry) && kept.count < 2 * MOST_FRAMES) {
            push(&kept, entry);
            lead = "called from";
            room--;
        }
    }
    return join(kept, "");
}
