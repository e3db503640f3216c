#include "course.h"

#include <ctype.h>
#include <stdlib.h>

#define EXERCISE_MARK "// Exercise: "

static Module modules[MAX_MODULES];
Homework homework;

ModuleSet all_modules(void) {
    static ModuleSet set;
    Strings manifests = set ? (Strings){0} : find_files("modules/[0-2][0-9]_*/module.json");
    for (int i = 0; i < manifests.count; i++) {
        const char *start = manifests.at[i] + strlen("modules/");
        const char *id = prefix_of(start, strcspn(start, "/"));
        int number = (int)strtol(id, NULL, 10);
        modules[number] = (Module){.number = number, .id = id, .name = id + strlen("07_")};
        set |= 1U << number;
    }
    return set;
}

ModuleSet open_modules(void) {
    return homework.assigned ? homework.assigned : all_modules();
}

void set_exercise(const Module *module, int exercise, double points) {
    modules[module->number].exercises[exercise].stretch = false;
    modules[module->number].exercises[exercise].points = points;
}

json_t *read_json(const char *path) {
    json_error_t error;
    json_t *json = json_loads(read_text(path), JSON_REJECT_DUPLICATES, &error);
    if (!json)
        die("%s:%d: %s", path, error.line, error.text);
    return json;
}

const char *source_file(const char *folder, const Module *module, const char *source) {
    return kn_format("%s/%s/%s", folder, module->id, source);
}

const char *module_file(const Module *module, const char *name) {
    return source_file("modules", module, name);
}

const char *header_of(const char *source) {
    return kn_format("%.*s.h", (int)strcspn(source, "."), source);
}

const Exercise *find_exercise(const Module *module, const char *name) {
    for (int i = 0; i < module->n_exercises; i++)
        if (strcmp(module->exercises[i].name, name) == 0)
            return &module->exercises[i];
    return NULL;
}

const Function *find_function(const Module *module, const char *name) {
    for (int i = 0; i < module->n_functions; i++)
        if (strcmp(module->functions[i].name, name) == 0)
            return &module->functions[i];
    return NULL;
}

// Headers are formatted by clang-format, so a prototype starts in column 0 and nothing else there
// both has a parenthesis and starts like one.
static bool starts_prototype(const char *line) {
    return (isalpha((unsigned char)line[0]) || starts_with(line, "__host__ ")) &&
           strchr(line, '(') && !starts_with(line, "typedef ") && !starts_with(line, "static ") &&
           !starts_with(line, "KN_KERNEL(") && !starts_with(line, "KN_BELOW");
}

static void add_function(Module *module, const char *prototype, const Exercise *exercise) {
    const char *end = strchr(prototype, '('), *start = end;
    while (start > prototype && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    const char *name = prefix_of(start, (size_t)(end - start));
    if (!exercise || module->n_functions == MAX_FUNCTIONS)
        die("%s: %s follows no \"" EXERCISE_MARK "NAME\" line, or is one function too many",
            module->id, name);
    module->functions[module->n_functions++] =
        (Function){name, prefix_of(prototype, strcspn(prototype, ";")), exercise};
}

static const Exercise *place_exercise(Module *module, const char *name, const char *source) {
    Exercise *exercise = (Exercise *)find_exercise(module, name);
    if (!exercise || exercise->source)
        die("%s: the exercise %s is not in module.json, or is marked twice", module->id, name);
    exercise->source = source;
    return exercise;
}

static void read_header(Module *module, const char *source) {
    Strings lines = split_lines(read_text(module_file(module, header_of(source))));
    const Exercise *exercise = NULL;
    for (int i = 0; i < lines.count; i++) {
        const char *text = lines.at[i];
        if (starts_with(text, EXERCISE_MARK))
            exercise = place_exercise(module, text + strlen(EXERCISE_MARK), source);
        if (!starts_prototype(text))
            continue;
        while (!strchr(text, ';') && i + 1 < lines.count)
            text = kn_format("%s\n%s", text, lines.at[++i]);
        add_function(module, text, exercise);
    }
}

static void read_exercises(Module *module, const json_t *list, const char *path) {
    if (json_array_size(list) > MAX_EXERCISES)
        die("%s: a module may have %d exercises", path, MAX_EXERCISES);
    for (size_t i = 0; i < json_array_size(list); i++) {
        Exercise *exercise = &module->exercises[module->n_exercises++];
        int stretch = false;
        json_error_t error;
        if (json_unpack_ex(json_array_get(list, i), &error, JSON_STRICT, "{s:s, s:F, s?b, s?i}",
                           "name", &exercise->name, "points", &exercise->points, "stretch",
                           &stretch, "gpu", &exercise->gpu))
            die("%s: exercise %zu: %s", path, i + 1, error.text);
        exercise->stretch = stretch;
        if (exercise->gpu && !stretch)
            die("%s: %s needs a GPU, so it must be a stretch exercise", path, exercise->name);
    }
}

ModuleSet stack_of(const json_t *ids) {
    ModuleSet set = 0;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        set |= module_named(id ? id : "")->stack;
    }
    return set;
}

static void read_module(Module *module) {
    const char *path = module_file(module, "module.json");
    json_t *needs, *sources, *exercises;
    json_error_t error;
    if (json_unpack_ex(read_json(path), &error, JSON_STRICT, "{s:s, s:o, s:o, s:o, s?o, s?o, s?o}",
                       "summary", &module->summary, "needs", &needs, "sources", &sources,
                       "exercises", &exercises, "kernels", &module->kernels, "replaces",
                       &module->replaces, "cuda", &module->cuda))
        die("%s: %s", path, error.text);
    module->stack = stack_of(needs) | 1U << module->number;
    if (module->stack >> module->number != 1)
        die("%s: a module cannot need a later one", path);
    read_exercises(module, exercises, path);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        push(&module->sources, json_string_value(json_array_get(sources, i)));
        read_header(module, module->sources.at[i]);
    }
    for (int i = 0; i < module->n_exercises; i++)
        if (!module->exercises[i].source)
            die("%s: no header has \"" EXERCISE_MARK "%s\"", path, module->exercises[i].name);
}

const Module *module_numbered(int number) {
    if (in_set(all_modules(), number) && !modules[number].summary)
        read_module(&modules[number]);
    return &modules[number];
}

ModuleSet cuda_modules(ModuleSet among) {
    ModuleSet set = 0;
    for (const Module *module = NULL; (module = next_module(among, module));)
        set |= module->cuda ? 1U << module->number : 0;
    return set;
}

ModuleSet cpu_modules(void) {
    return all_modules() & ~cuda_modules(all_modules());
}

const Module *find_module(const char *name) {
    char *end;
    long wanted = strtol(name, &end, 10);
    for (int number = 0; number < MAX_MODULES; number++) {
        if (!in_set(all_modules(), number))
            continue;
        const Module *module = &modules[number];
        if ((*name && !*end && wanted == number) || strcmp(name, module->name) == 0 ||
            strcmp(name, module->id) == 0)
            return module_numbered(number);
    }
    return NULL;
}

const Module *module_named(const char *name) {
    const Module *found = find_module(name);
    if (found)
        return found;
    Strings choices = {0};
    for (int number = 0; number < MAX_MODULES; number++)
        if (in_set(all_modules(), number))
            push(&choices, modules[number].id);
    die("there is no module \"%s\". The choices, by number, name or both, are:\n  %s\n  all", name,
        join(choices, "\n  "));
}

ModuleSet modules_named(const char *name) {
    if (strcmp(name, "all") == 0)
        return open_modules();
    const Module *module = module_named(name);
    if (homework.own && !in_set(homework.own, module->number))
        die("%s is given in this handout, so it has no work of yours. `make` lists what does.",
            module->id);
    return 1U << module->number;
}

const Module *next_module(ModuleSet set, const Module *previous) {
    for (int number = previous ? previous->number + 1 : 0; number < MAX_MODULES; number++)
        if (in_set(set, number))
            return module_numbered(number);
    return NULL;
}
