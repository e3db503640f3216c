#include "course_file.h"

#include <stddef.h>
#include <unistd.h>

#include "../support/protocol.h"
#include "entries.h"

enum { MOST_POINTS = 100000 };

static const struct {
    const char *key;
    size_t offset;
    int least, usual, most;
} limit_keys[] = {
    {"case_seconds", offsetof(Limits, case_seconds), 1, LIMIT_CASE_SECONDS, 600},
    {"exercise_seconds", offsetof(Limits, exercise_seconds), 1, 30, 3600},
    {"module_seconds", offsetof(Limits, module_seconds), 1, 200, 36000},
    {"compile_seconds", offsetof(Limits, compile_seconds), 1, 20, 600},
    {"idle_seconds", offsetof(Limits, idle_seconds), 1, 3, 600},
    {"memory_mb", offsetof(Limits, memory_mb), 128, 512, 65536},
    {"processes", offsetof(Limits, processes), 16, 64, 1024},
    {"disk_mb", offsetof(Limits, disk_mb), 16, 64, 4096},
};

enum { N_LIMITS = sizeof limit_keys / sizeof *limit_keys };

static int *limit_in(Limits *limits, int number) {
    return (int *)((char *)limits + limit_keys[number].offset);
}

Assignment default_assignment(ModuleSet modules) {
    Assignment assignment = {.modules = modules};
    for (int i = 0; i < N_LIMITS; i++)
        *limit_in(&assignment.limits, i) = limit_keys[i].usual;
    for (const Module *module = NULL; (module = next_module(all_modules(), module));) {
        for (int i = 0; i < module->n_exercises; i++) {
            assignment.counts[module->number][i] = !module->exercises[i].stretch;
            assignment.points[module->number][i] = module->exercises[i].points;
        }
    }
    return assignment;
}

static void read_limits(Limits *limits, Entries members) {
    Strings keys = {0};
    for (int i = 0; i < N_LIMITS; i++)
        push(&keys, limit_keys[i].key);
    for (int i = 0; i < members.count; i++) {
        int k = key_among(members.at[i], join(keys, " "));
        *limit_in(limits, k) =
            whole_number_of(members.at[i], limit_keys[k].least, limit_keys[k].most);
    }
}

static int exercise_called(const Module *module, Entry entry, const char *name, bool is_stretch) {
    Strings choices = {0};
    for (int i = 0; i < module->n_exercises; i++) {
        if (is_stretch && !module->exercises[i].stretch)
            continue;
        if (strcmp(module->exercises[i].name, name) == 0)
            return i;
        push(&choices, module->exercises[i].name);
    }
    reject(entry, "%s has no %sexercise \"%s\". The choices are: %s", module->id,
           is_stretch ? "stretch " : "", name, choices.count ? join(choices, ", ") : "none");
}

static void read_stretch(bool *counts, const Module *module, Entry entry) {
    if (json_is_boolean(entry.value)) {
        for (int i = 0; i < module->n_exercises; i++)
            counts[i] |= truth_of(entry) && !module->exercises[i].gpu;
        return;
    }
    Entries names = items_of(entry);
    for (int i = 0; i < names.count; i++) {
        int exercise = exercise_called(module, names.at[i], text_of(names.at[i]), true);
        if (module->exercises[exercise].gpu)
            reject(names.at[i], "%s needs a GPU, and marking uses the emulator",
                   module->exercises[exercise].name);
        counts[exercise] = true;
    }
}

static void read_points(Assignment *assignment, const Module *module, Entries members) {
    for (const Entry *entry = members.at; entry < members.at + members.count; entry++) {
        int exercise = exercise_called(module, *entry, entry->key, false);
        if (!assignment->counts[module->number][exercise])
            reject(*entry, "this stretch exercise counts only if \"stretch\" lists it");
        assignment->points[module->number][exercise] = number_of(*entry, 0, MOST_POINTS);
    }
}

static Strings read_extra_tests(Entries names) {
    Strings paths = {0};
    for (const Entry *entry = names.at; entry < names.at + names.count; entry++) {
        const char *name = text_of(*entry);
        const char *path = *name == '/' ? name : kn_format("%s/%s", folder_of(entry->file), name);
        if (!ends_with(path, ".c"))
            reject(*entry, "%s is not a .c file", name);
        if (access(path, R_OK) != 0)
            reject(*entry, "cannot read %s (a path starts from the course file's folder)", path);
        if (has_item(paths, path))
            reject(*entry, "%s is listed twice", name);
        push(&paths, path);
    }
    return paths;
}

// Points are read last, since they may come before the "stretch" that they depend on.
static void read_module(Assignment *assignment, const Module *module, Entries members) {
    Entries points = {0};
    for (const Entry *entry = members.at; entry < members.at + members.count; entry++) {
        enum { POINTS, STRETCH, EXTRA_TESTS } key = key_among(*entry, "points stretch extra_tests");
        if (key == POINTS)
            points = members_of(*entry);
        else if (key == STRETCH)
            read_stretch(assignment->counts[module->number], module, *entry);
        else
            assignment->extra_tests[module->number] = read_extra_tests(items_of(*entry));
    }
    read_points(assignment, module, points);
}

static void read_modules(Assignment *assignment, Entries members) {
    ModuleSet seen = 0;
    for (const Entry *entry = members.at; entry < members.at + members.count; entry++) {
        const Module *module = find_module(entry->key);
        if (!module)
            reject(*entry, "there is no such module. Write its number, its name or both, as in "
                           "\"07\" or \"07_optimizers\"");
        if (in_set(seen, module->number))
            reject(*entry, "%s is here twice", module->id);
        seen |= 1U << module->number;
        read_module(assignment, module, members_of(*entry));
    }
}

static const char *read_phrase(Entry entry) {
    if (!json_is_string(entry.value) || json_string_length(entry.value) < SHORTEST_PHRASE)
        reject(entry,
               "expected %d or more characters in quotes, so that it cannot be guessed. Leave it "
               "out to have one drawn",
               SHORTEST_PHRASE);
    return text_of(entry);
}

static bool read_is_own(Entry entry) {
    if (strcmp(text_of(entry), "own") != 0 && strcmp(text_of(entry), "reference") != 0)
        reject(entry, "expected \"reference\" or \"own\", found \"%s\"", text_of(entry));
    return strcmp(text_of(entry), "own") == 0;
}

void apply_course_file(Assignment *assignment, const char *path) {
    assignment->course_file = path;
    Entries members = members_of(read_entry(path));
    for (const Entry *entry = members.at; entry < members.at + members.count; entry++) {
        enum {
            SEED,
            EARLIER,
            LEADERBOARD,
            LIMITS,
            MODULES
        } key = key_among(*entry, "secret_seed earlier_modules leaderboard limits modules");
        if (key == SEED)
            assignment->seed_phrase = read_phrase(*entry);
        else if (key == EARLIER)
            assignment->own_stack = read_is_own(*entry);
        else if (key == LEADERBOARD)
            assignment->leaderboard = truth_of(*entry);
        else if (key == LIMITS)
            read_limits(&assignment->limits, members_of(*entry));
        else
            read_modules(assignment, members_of(*entry));
    }
}

const char *extra_test_copy(const Assignment *assignment, const Module *module, int number) {
    return kn_format("extra/%s/%d/%s", module->id, number + 1,
                     file_name(assignment->extra_tests[module->number].at[number]));
}

static json_t *module_json(const Assignment *assignment, const Module *module, bool for_students) {
    json_t *points = json_object(), *stretch = json_array(), *extra = json_array();
    for (int i = 0; i < module->n_exercises; i++) {
        const Exercise *exercise = &module->exercises[i];
        if (!is_set(assignment, module, i))
            continue;
        json_object_set_new(points, exercise->name, points_json(points_of(assignment, module, i)));
        if (exercise->stretch)
            json_array_append_new(stretch, json_string(exercise->name));
    }
    for (int i = 0; i < assignment->extra_tests[module->number].count; i++)
        json_array_append_new(extra, json_string(extra_test_copy(assignment, module, i)));
    return json_pack("{s:o, s:o, s:o*}", "points", points, "stretch", stretch, "extra_tests",
                     for_students ? NULL : extra);
}

const char *course_file_text(const Assignment *assignment, bool for_students) {
    json_t *limits = json_object(), *modules = json_object();
    Limits values = assignment->limits;
    for (int i = 0; i < N_LIMITS; i++)
        json_object_set_new(limits, limit_keys[i].key, json_integer(*limit_in(&values, i)));
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        json_object_set_new(modules, module->id, module_json(assignment, module, for_students));
    json_t *file = json_pack("{s:s*, s:s, s:b, s:o, s:o}", "secret_seed",
                             for_students ? NULL : secret_phrase(assignment), "earlier_modules",
                             assignment->own_stack ? "own" : "reference", "leaderboard",
                             assignment->leaderboard, "limits", limits, "modules", modules);
    return kn_format("%s\n", json_dumps(file, JSON_INDENT(2) | JSON_REAL_PRECISION(12)));
}
