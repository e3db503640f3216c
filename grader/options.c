#include "options.h"

#include <errno.h>
#include <stdlib.h>

#include "text.h"

const char *option(const char *name, const char *fallback) {
    const char *value = getenv(kn_format("KN_%s", name));
    return value && *value ? value : fallback;
}

bool option_is(const char *name, const char *yes, const char *no) {
    const char *value = option(name, no);
    if (strcmp(value, yes) != 0 && strcmp(value, no) != 0)
        die("%s=%s is not a choice. The choices are %s=%s and %s=%s.", name, value, name, yes, name,
            no);
    return strcmp(value, yes) == 0;
}

uint64_t seed_option(void) {
    const char *text = option("SEED", "0");
    errno = 0;
    uint64_t seed = strtoull(text, NULL, 10);
    if (errno || text[strspn(text, "0123456789")])
        die("SEED=%s is not a whole number from 0 to 2^64 - 1", text);
    return seed;
}

const char *source_option(void) {
    const char *folder = option("SRC", "modules");
    while (strlen(folder) > 1 && ends_with(folder, "/"))
        folder = prefix_of(folder, strlen(folder) - 1);
    if (!file_exists(kn_format("%s/.", folder)))
        die("SRC=%s is not a folder. It should be laid out like modules/.", folder);
    return folder;
}
