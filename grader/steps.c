#include "steps.h"

#define FENCE "```"

// A line of pseudocode fits 80 columns behind its indent. A short one may match C by chance.
enum { WIDEST_LINE = 74, SHORTEST_COPY = 20 };

static const char *steps_path(const Module *module) {
    return module_file(module, "tests/steps.md");
}

static Strings step_lines(const Module *module) {
    return split_lines(file_exists(steps_path(module)) ? read_text(steps_path(module)) : "");
}

Steps find_steps(const Module *module, const Exercise *exercise) {
    Strings lines = step_lines(module), idea = {0}, code = {0};
    bool inside = false, fenced = false;
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.at[i];
        if (starts_with(line, FENCE))
            fenced = !fenced;
        else if (!fenced && starts_with(line, "## "))
            inside = strcmp(line + strlen("## "), exercise->name) == 0;
        else if (inside)
            push(fenced ? &code : &idea, line);
    }
    const char *prose = trimmed(join(idea, "\n"));
    return (Steps){*prose ? prose : NULL, code.count ? join(code, "\n") : NULL};
}

static int characters_in(const char *line) {
    int count = 0;
    for (; *line; line++)
        count += (*line & 0xc0) != 0x80;
    return count;
}

static void check_pseudocode(const char *pseudocode, const char *solution, Strings *problems) {
    Strings lines = split_lines(pseudocode);
    for (int i = 0; i < lines.count; i++) {
        const char *line = trimmed(lines.at[i]);
        if (ends_with(line, ";") || ends_with(line, "{") ||
            (strlen(line) >= SHORTEST_COPY && strstr(solution, line)))
            push(problems, kn_format("this is C, or is in the solution: %s", line));
        if (characters_in(lines.at[i]) > WIDEST_LINE)
            push(problems, kn_format("this is over %d characters: %s", WIDEST_LINE, line));
    }
}

const char *find_broken_steps(const Module *module) {
    Strings lines = step_lines(module), problems = {0};
    for (int i = 0; i < lines.count; i++)
        if (starts_with(lines.at[i], "## ") && !find_exercise(module, lines.at[i] + strlen("## ")))
            push(&problems, kn_format("steps.md: %s is no exercise", lines.at[i]));
    for (const Exercise *e = module->exercises; e < module->exercises + module->n_exercises; e++) {
        Steps steps = find_steps(module, e);
        if (!steps.idea || !steps.pseudocode)
            push(&problems, kn_format("steps.md lacks the idea or the pseudocode of %s", e->name));
        else
            check_pseudocode(steps.pseudocode, read_text(source_file(SOLUTIONS, module, e->source)),
                             &problems);
    }
    return problems.count ? join(problems, "\n") : NULL;
}
