#include "hints.h"

static Strings hint_lines(const Module *module) {
    const char *path = module ? module_file(module, "tests/hints.md") : "grader/hints.md";
    return split_lines(file_exists(path) ? read_text(path) : "");
}

Strings hint_names(const Module *module) {
    Strings lines = hint_lines(module), names = {0};
    for (int i = 0; i < lines.count; i++)
        if (starts_with(lines.at[i], "## "))
            push(&names, lines.at[i] + strlen("## "));
    return names;
}

Hint find_hint(const Module *module, const char *name) {
    Strings lines = hint_lines(starts_with(name, "any-") ? NULL : module), text = {0};
    Hint hint = {0};
    bool inside = false;
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.at[i], *link = line[0] == '[' ? strstr(line, "/book/") : NULL;
        if (starts_with(line, "## "))
            inside = strcmp(line + strlen("## "), name) == 0;
        else if (starts_with(line, "# "))
            inside = false;
        else if (inside && link)
            hint.reading = prefix_of(link + 1, strcspn(link + 1, ")"));
        else if (inside)
            push(&text, line);
    }
    hint.text = text.count ? trimmed(join(text, "\n")) : NULL;
    return hint;
}
