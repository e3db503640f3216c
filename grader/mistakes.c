#include "mistakes.h"

#include "cache.h"

typedef struct {
    const char *path; // of the copy that is being patched
    Strings before, after;
} Hunk;

Strings find_mistakes(const Module *module) {
    return find_files(source_file(SOLUTIONS, module, "mistakes/*.patch"));
}

// Applies the hunk and empties it. Returns NULL, or what is wrong.
static const char *apply_hunk(Hunk *hunk) {
    const char *before = kn_format("\n%s\n", join(hunk->before, "\n"));
    const char *after = kn_format(hunk->after.count ? "\n%s\n" : "\n", join(hunk->after, "\n"));
    bool empty = hunk->before.count + hunk->after.count == 0;
    hunk->before = hunk->after = (Strings){0};
    if (empty)
        return NULL;
    if (!file_exists(hunk->path))
        return kn_format("the module has no file %s", file_name(hunk->path));
    const char *code = read_text(hunk->path), *at = strstr(code, before);
    if (!at || strstr(at + 1, before))
        return kn_format("these lines stand %s in %s:%s", at ? "more than once" : "nowhere",
                         file_name(hunk->path), before);
    write_text(hunk->path,
               kn_format("%.*s%s%s", (int)(at - code), code, after, at + strlen(before)));
    return NULL;
}

static void add_line(Hunk *hunk, const char *line) {
    const char *text = *line ? line + 1 : line;
    if (*line != '+')
        push(&hunk->before, text);
    if (*line != '-')
        push(&hunk->after, text);
}

Mistake apply_mistake(const Module *module, const char *patch_path) {
    const char *name = file_name(patch_path);
    Mistake mistake = {prefix_of(name, strcspn(name, ".")), "wrong", temporary_path(""), NULL};
    for (int i = 0; i < module->sources.count; i++)
        write_text(source_file(mistake.folder, module, module->sources.at[i]),
                   read_text(source_file(SOLUTIONS, module, module->sources.at[i])));
    Strings lines = split_lines(read_text(patch_path));
    push(&lines, "@@");
    Hunk hunk = {0};
    for (int i = 0; i < lines.count && !mistake.error; i++) {
        const char *line = lines.at[i];
        if (starts_with(line, "--- ") || starts_with(line, "@@"))
            mistake.error = apply_hunk(&hunk);
        else if (hunk.path)
            add_line(&hunk, line);
        else if (starts_with(line, "verdict: "))
            mistake.verdict = line + strlen("verdict: ");
        if (starts_with(line, "--- "))
            hunk.path = source_file(mistake.folder, module, line + strlen("--- "));
    }
    return mistake;
}
