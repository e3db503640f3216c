#include "option.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "error.h"

const char *kn_option(const char *name, const char *fallback) {
    char variable[64];
    snprintf(variable, sizeof variable, "KN_%s", name);
    const char *value = getenv(variable);
    return value && *value ? value : fallback;
}

int64_t kn_option_number(const char *name, int64_t fallback, int64_t least, int64_t most) {
    const char *text = kn_option(name, NULL);
    if (!text)
        return fallback;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    kn_require(!errno && !*end && number >= least && number <= most, "option",
               "%s=%s is not a whole number from %lld to %lld", name, text, (long long)least,
               (long long)most);
    return number;
}

uint64_t kn_option_seed(void) {
    return (uint64_t)kn_option_number("SEED", 0, 0, INT64_MAX);
}

bool kn_option_stretch(void) {
    return kn_option_number("STRETCH", 0, 0, 1);
}
