#include "options.h"

#include <stdlib.h>

#include "text.h"

bool option_is(const char *name, const char *yes, const char *no) {
    const char *value = kn_option(name, no);
    if (strcmp(value, yes) != 0 && strcmp(value, no) != 0)
        die("%s=%s is not a choice. The choices are %s=%s and %s=%s.", name, value, name, yes, name,
            no);
    return strcmp(value, yes) == 0;
}

const char *path_option(const char *name, const char *fallback) {
    const char *path = kn_option(name, fallback), *home = getenv("HOME");
    return home && starts_with(path, "~/") ? kn_format("%s%s", home, path + 1) : path;
}

const char *source_option(void) {
    const char *folder = kn_option("SRC", "modules");
    while (strlen(folder) > 1 && ends_with(folder, "/"))
        folder = prefix_of(folder, strlen(folder) - 1);
    if (!file_exists(kn_format("%s/.", folder)))
        die("SRC=%s is not a folder. It should be laid out like modules/.", folder);
    return folder;
}
