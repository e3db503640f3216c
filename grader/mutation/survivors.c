#include "survivors.h"

#define HEADING "id\tclass\tmutant\treason"

static const char *const class_names[] = {"equivalent", "outside", "gap", "?"};

static const char *path_of(const Module *module) {
    return source_file(SOLUTIONS, module, "survivors.tsv");
}

static Class class_named(const char *name) {
    Class found = EQUIVALENT;
    while (found < N_CLASSES && strcmp(class_names[found], name) != 0)
        found++;
    return found;
}

static Strings fields_of(const char *row) {
    Strings fields = {0};
    for (const char *at = row; at; at = strchr(at, '\t') ? strchr(at, '\t') + 1 : NULL)
        push(&fields, prefix_of(at, strcspn(at, "\t")));
    return fields;
}

json_t *read_survivors(const Module *module) {
    json_t *survivors = json_object();
    Strings rows = split_lines(file_exists(path_of(module)) ? read_text(path_of(module)) : "");
    for (int i = 1; i < rows.count; i++) {
        if (!*rows.at[i])
            continue;
        Strings fields = fields_of(rows.at[i]);
        Class class = fields.count == 4 ? class_named(fields.at[1]) : N_CLASSES;
        if (class == N_CLASSES || (class != UNCLASSIFIED && !*fields.at[3]))
            die("%s:%d: expected an id, equivalent, outside or gap, the mutant and a reason",
                path_of(module), i + 1);
        json_object_set_new(survivors, fields.at[0], json_pack("[is]", class, fields.at[3]));
    }
    return survivors;
}

Class class_of(const json_t *survivors, const Mutant *mutant) {
    const json_t *row = json_object_get(survivors, mutant->id);
    return row ? (Class)json_integer_value(json_array_get(row, 0)) : UNCLASSIFIED;
}

void note_result(json_t *survivors, const Mutant *mutant, bool survived) {
    if (!survived)
        json_object_del(survivors, mutant->id);
    else if (!json_object_get(survivors, mutant->id))
        json_object_set_new(survivors, mutant->id, json_pack("[is]", UNCLASSIFIED, ""));
}

void write_survivors(const Module *module, const json_t *survivors, Mutants all) {
    Strings rows = {0};
    push(&rows, HEADING);
    for (const Mutant *m = all.at; m < all.at + all.count; m++) {
        const json_t *row = json_object_get(survivors, m->id);
        if (row)
            push(&rows, kn_format("%s\t%s\t%s\t%s", m->id, class_names[class_of(survivors, m)],
                                  m->description, json_string_value(json_array_get(row, 1))));
    }
    write_text(path_of(module), kn_format("%s\n", join(rows, "\n")));
}
