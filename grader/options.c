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

void expand_homes(void) {
    Strings names = split_words("SRC OUT JSON JUNIT DATA MODEL DRAFT ADAPTERS ENTRY OPENBLAS "
                                "LLAMA_BENCH COURSE SUBMISSIONS ROSTER PREFIX DESTDIR");
    const char *home = getenv("HOME");
    for (int i = 0; home && i < names.count; i++) {
        const char *path = kn_option(names.at[i], "");
        if (starts_with(path, "~/"))
            setenv(kn_format("KN_%s", names.at[i]), kn_format("%s%s", home, path + 1), true);
    }
}

const char *source_option(void) {
    const char *folder = kn_option("SRC", "modules");
    while (strlen(folder) > 1 && ends_with(folder, "/"))
        folder = prefix_of(folder, strlen(folder) - 1);
    if (!file_exists(kn_format("%s/.", folder)))
        die("SRC=%s is not a folder. It should be laid out like modules/.", folder);
    return folder;
}
