#include "assignment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "../options.h"
#include "course_file.h"

static ModuleSet modules_in_range(const char *range) {
    const char *dash = strchr(range, '-');
    if (!dash)
        return modules_named(range);
    int first = module_named(prefix_of(range, (size_t)(dash - range)))->number;
    int last = module_named(dash + 1)->number;
    if (first > last)
        die("MODULE=%s runs backwards: write MODULE=%02d-%02d", range, last, first);
    return all_modules() & ((2U << last) - (1U << first));
}

Assignment read_assignment(void) {
    const char *range = kn_option("MODULE", NULL), *path = kn_option("COURSE", NULL);
    if (!range)
        die("name the assignment: one module, as in MODULE=07, or a range, as in MODULE=05-08");
    Assignment assignment = default_assignment(modules_in_range(range));
    if (path)
        apply_course_file(&assignment, path);
    return assignment;
}

const char *assignment_name(const Assignment *assignment) {
    int first = __builtin_ctz(assignment->modules), last = 31 - __builtin_clz(assignment->modules);
    return first == last ? kn_format("%02d", first) : kn_format("%02d-%02d", first, last);
}

bool is_set(const Assignment *assignment, const Module *module, int exercise) {
    return in_set(assignment->modules, module->number) &&
           assignment->counts[module->number][exercise];
}

double points_of(const Assignment *assignment, const Module *module, int exercise) {
    return is_set(assignment, module, exercise) ? assignment->points[module->number][exercise] : 0;
}

double total_points(const Assignment *assignment) {
    double total = 0;
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        for (int i = 0; i < module->n_exercises; i++)
            total += points_of(assignment, module, i);
    return total;
}

// A sum of weights such as 0.1 gathers rounding errors, which no gradebook should show.
json_t *points_json(double points) {
    double rounded = round(points * 1e6) / 1e6;
    return rounded == floor(rounded) ? json_integer((json_int_t)rounded) : json_real(rounded);
}

ModuleSet needed_modules(const Assignment *assignment) {
    ModuleSet modules = assignment->modules;
    for (const Module *module = NULL; (module = next_module(assignment->modules, module));)
        modules |= module->stack;
    return modules;
}

ModuleSet student_modules(const Assignment *assignment) {
    return assignment->own_stack ? needed_modules(assignment) : assignment->modules;
}

static bool is_needed(const Assignment *assignment, const Module *module, const char *source) {
    for (int i = 0; i < module->n_exercises; i++)
        if (strcmp(module->exercises[i].source, source) == 0 &&
            (!module->exercises[i].stretch || is_set(assignment, module, i)))
            return true;
    return false;
}

Strings student_files(const Assignment *assignment) {
    Strings paths = {0};
    ModuleSet modules = student_modules(assignment);
    for (const Module *module = NULL; (module = next_module(modules, module));)
        for (int i = 0; i < module->sources.count; i++)
            if (is_needed(assignment, module, module->sources.at[i]))
                push(&paths, kn_format("%s/%s", module->id, module->sources.at[i]));
    return paths;
}

Strings extra_test_files(const char *test) {
    Strings files = {0}, headers = find_files(kn_format("%s/*.h", folder_of(test)));
    push(&files, test);
    for (int i = 0; i < files.count; i++) {
        const char *code = read_text(files.at[i]);
        for (int h = 0; h < headers.count; h++)
            if (strstr(code, kn_format("\"%s\"", file_name(headers.at[h]))) &&
                !has_item(files, headers.at[h]))
                push(&files, headers.at[h]);
    }
    return files;
}

// Only its owner can read a file from mkstemp, and of two runs at once only one can link it.
static void draw_seed_file(void) {
    unsigned long long bits[2];
    char draft[] = SEED_FILE ".XXXXXX";
    int file = mkstemp(draft);
    bool written = file >= 0 && getentropy(bits, sizeof bits) == 0 &&
                   dprintf(file, "%016llx%016llx\n", bits[0], bits[1]) > 0 && fsync(file) == 0;
    int cause = written && link(draft, SEED_FILE) == 0 ? 0 : errno;
    close(file);
    unlink(draft);
    if (!file_exists(SEED_FILE))
        die("cannot keep a secret seed in " SEED_FILE ": %s. Put \"secret_seed\" in a course file.",
            strerror(cause));
    fputs("Drew a secret seed. It is in " SEED_FILE ": keep that, and the marks stay the same.\n",
          stderr);
}

const char *secret_phrase(const Assignment *assignment) {
    if (assignment->seed_phrase)
        return assignment->seed_phrase;
    if (!file_exists(SEED_FILE))
        draw_seed_file();
    const char *phrase = trimmed(read_text(SEED_FILE));
    if (strlen(phrase) < SHORTEST_PHRASE)
        die(SEED_FILE " is too short to be a secret. Delete it to have a new one drawn.");
    return phrase;
}

uint64_t secret_seed(const Assignment *assignment) {
    return kn_random_mix(hash_text(0, secret_phrase(assignment)));
}
