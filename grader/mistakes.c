#include "mistakes.h"

#include <stdlib.h>

#include "cache.h"

typedef struct {
    const Module *module;
    json_t *files;      // the name of each file that is patched -> its text so far
    const char *source; // the one that the hunk is for
    Strings before, after;
} Patching;

Strings find_mistakes(const Module *module) {
    return find_files(source_file(SOLUTIONS, module, "mistakes/*.patch"));
}

Strings find_variants(const Module *module) {
    return find_files(source_file(SOLUTIONS, module, "variants/*.patch"));
}

// Applies the hunk and empties it. Returns NULL, or what is wrong.
static const char *apply_hunk(Patching *p) {
    const char *before = kn_format("\n%s\n", join(p->before, "\n"));
    const char *after = kn_format(p->after.count ? "\n%s\n" : "\n", join(p->after, "\n"));
    bool empty = p->before.count + p->after.count == 0;
    p->before = p->after = (Strings){0};
    if (empty)
        return NULL;
    if (!has_item(p->module->sources, p->source))
        return kn_format("the module has no file %s", p->source);
    const char *code = json_string_value(json_object_get(p->files, p->source));
    if (!code)
        code = read_text(source_file(SOLUTIONS, p->module, p->source));
    const char *at = strstr(code, before);
    if (!at || strstr(at + 1, before))
        return kn_format("these lines stand %s in %s:%s", at ? "more than once" : "nowhere",
                         p->source, before);
    json_object_set_new(
        p->files, p->source,
        json_sprintf("%.*s%s%s", (int)(at - code), code, after, at + strlen(before)));
    return NULL;
}

static void add_line(Patching *p, const char *line) {
    const char *text = *line ? line + 1 : line;
    if (*line != '+')
        push(&p->before, text);
    if (*line != '-')
        push(&p->after, text);
}

// A folder that is named by its contents, so that the next audit finds its objects in the cache.
static const char *write_files(const Patching *p) {
    const char *folder = cache_path(hash_text(0, json_dumps(p->files, 0)), ".mistake"), *source;
    json_t *code;
    json_object_foreach(p->files, source, code) {
        write_text(source_file(folder, p->module, source), json_string_value(code));
    }
    return folder;
}

Mistake apply_mistake(const Module *module, const char *patch_path) {
    const char *name = file_name(patch_path);
    Mistake mistake = {.name = prefix_of(name, strcspn(name, ".")), .verdict = "wrong"};
    Strings lines = split_lines(read_text(patch_path));
    push(&lines, "@@");
    Patching patching = {.module = module, .files = json_object()};
    for (int i = 0; i < lines.count && !mistake.error; i++) {
        const char *line = lines.at[i];
        if (starts_with(line, "--- ") || starts_with(line, "@@"))
            mistake.error = apply_hunk(&patching);
        else if (patching.source)
            add_line(&patching, line);
        else if (starts_with(line, "verdict: "))
            mistake.verdict = line + strlen("verdict: ");
        else if (starts_with(line, "gpu: "))
            mistake.gpu = (int)strtol(line + strlen("gpu: "), NULL, 10);
        else if (strcmp(line, "needs: OpenMP") == 0)
            mistake.needs_openmp = true;
        if (starts_with(line, "--- "))
            patching.source = line + strlen("--- ");
    }
    mistake.folder = write_files(&patching);
    return mistake;
}
