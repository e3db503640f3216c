// In expected.json a tensor is {"dtype", "shape", "data"}, and JSON's missing numbers are the
// strings "inf", "-inf" and "nan".
#include <jansson.h>
#include <stdlib.h>

#include "internal.h"

static json_t *cases, *current;
static bool drawing_layouts;

int load_torch_cases(const char *path, const char *key) {
    static json_t *file;
    json_error_t error;
    if (!file)
        file = json_load_file(path, 0, &error);
    kn_require(file, path, "%s", error.text);
    cases = json_object_get(file, key);
    kn_require(json_array_size(cases) > 0, path, "has no cases under \"%s\"", key);
    return (int)json_array_size(cases);
}

static void append_setting(char *line, size_t size, const char *name, const json_t *value) {
    char text[200] = "";
    json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(7));
    append(line, size, "%s%s = %s", *line ? ", " : "", name, text);
}

void begin_torch_case(int number, bool drawn_layouts) {
    current = json_array_get(cases, (size_t)number);
    drawing_layouts = drawn_layouts;
    char line[600] = "";
    const char *name;
    json_t *value;
    json_object_foreach(current, name, value) {
        if (!json_is_object(value) && !json_is_null(value) && strncmp(name, "out", 3) != 0)
            append_setting(line, sizeof line, name, value);
    }
    if (*line)
        given("%s", line);
}

static const json_t *field(const char *name) {
    const json_t *value = json_object_get(current, name);
    expect(value, "the case in expected.json has no \"%s\"", name);
    return value;
}

bool torch_has(const char *name) {
    const json_t *value = json_object_get(current, name);
    return value && !json_is_null(value);
}

static double to_number(const json_t *value) {
    if (json_is_string(value))
        return strtod(json_string_value(value), NULL);
    return json_is_boolean(value) ? json_is_true(value) : json_number_value(value);
}

static KnShape to_shape(const json_t *list) {
    KnShape shape = {.ndim = (int)json_array_size(list)};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = json_integer_value(json_array_get(list, (size_t)d));
    return shape;
}

static KnDType to_dtype(const json_t *name) {
    for (KnDType dtype = 0; dtype < (KnDType)KN_DTYPE_COUNT; dtype++)
        if (strcmp(kn_dtype_name(dtype), json_string_value(name)) == 0)
            return dtype;
    fail_at((Site){0}, "expected.json has the unknown dtype %s", json_string_value(name));
}

KnTensor *torch_tensor(const char *name) {
    const json_t *value = field(name), *data = json_object_get(value, "data");
    expect(data, "\"%s\" in expected.json is not a tensor", name);
    KnTensor *t = filled(to_shape(json_object_get(value, "shape")),
                         to_dtype(json_object_get(value, "dtype")), 0);
    for (size_t i = 0; i < json_array_size(data); i++)
        set(t, (int64_t)i, to_number(json_array_get(data, i)));
    return t;
}

KnTensor *torch_input(const char *name) {
    if (json_is_null(field(name)))
        return NULL;
    KnTensor *t = torch_tensor(name);
    return shown(name, drawing_layouts ? draw_layout(t) : t);
}

double torch_number(const char *name) {
    return to_number(field(name));
}

int torch_int(const char *name) {
    return (int)torch_number(name);
}

const char *torch_text(const char *name) {
    return json_string_value(field(name));
}

KnShape torch_shape(const char *name) {
    return to_shape(field(name));
}

KnDims torch_dims(const char *name) {
    KnShape list = torch_shape(name);
    KnDims dims = {.count = list.ndim, .all = !torch_has(name)};
    for (int i = 0; i < list.ndim; i++)
        dims.at[i] = (int)list.size[i];
    return dims;
}
