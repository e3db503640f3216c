/// The members of a JSON object, by key. The object may be NULL.
#pragma once

#include <jansson.h>

/// NULL if there is no such text.
static inline const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/// 0 if there is no such number.
static inline double number_in(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}
