// `make install`: puts the library together out of sight, and then moves it under PREFIX.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../commands.h"
#include "../milestone.h"
#include "../options.h"
#include "../request.h"
#include "library.h"

#ifdef __APPLE__
#define SHARED "libkindling.dylib"
#define SHARED_FLAGS "-dynamiclib -install_name @rpath/" SHARED
#else
#define SHARED "libkindling.so"
#define SHARED_FLAGS "-shared -Wl,-soname," SHARED
#endif

// A search path cannot hold ':', nor -Wl ',', and pkg-config leaves the rest for a shell to obey.
#define UNUSABLE ":,$()\\\n\r"

// Absolute, since kindling.pc is read from anywhere.
static const char *prefix_option(void) {
    const char *prefix = kn_option("PREFIX", "");
    if (!*prefix)
        die("say where the library should go, as in: make install PREFIX=~/.local");
    if (*prefix != '/')
        prefix = kn_format("%s/%s", realpath(".", NULL), prefix);
    const char *unusable = strpbrk(prefix, UNUSABLE);
    if (unusable)
        die("PREFIX=%s has '%c' in it, which would not get through pkg-config to the linker. "
            "Choose another folder.",
            prefix, *unusable);
    return prefix;
}

static void run_or_die(Strings command, const char *task) {
    const char *errors = run_tool(command);
    if (errors)
        die("cannot %s:\n%s", task, trimmed(errors));
}

static void require_writable(const char *path) {
    make_folder(path);
    if (access(path, W_OK) != 0)
        die("cannot install in %s: %s. Choose another PREFIX.", path, strerror(errno));
}

static Strings libraries_of(const Library *library) {
    Strings flags = split_words(kn_option("LIBRARIES", ""));
    push_all(&flags, split_words(kn_option("THREAD_FLAGS", "")));
    if (library->recipe.cuda)
        push_all(&flags, cuda_libraries(library->recipe.cuda));
    return flags;
}

// The archive has one member. Of many, the linker would leave out those that act before main.
static void write_libraries(const Library *library, const char *folder) {
    const char *object = build_object(library->recipe);
    Strings link = compiler_command(kn_option("RELEASE_FLAGS", ""));
    push_all(&link, split_words(kn_format(SHARED_FLAGS " %s -o %s/" SHARED, object, folder)));
    push_all(&link, libraries_of(library));
    run_or_die(link, "link the shared library");
    run_or_die(split_words(kn_format("ar rcs %s/libkindling.a %s", folder, object)),
               "make the static library");
}

static const char *escaped(const char *path) {
    Strings parts = {0};
    for (const char *c = path; *c; c++)
        push(&parts, kn_format(strchr(" \t'\"#", *c) ? "\\%c" : "%c", *c));
    return join(parts, "");
}

static void write_package_file(const Library *library, const char *prefix, const char *folder) {
    const char *text = read_text(LIBRARY_TEMPLATES "kindling.pc.in");
    text = replaced(text, "@NATIVE@", kn_option("NATIVE", ""));
    text = replaced(text, "@OWN@", numbers_of(library->own));
    text = replaced(text, "@VERSION@", kn_option("VERSION", ""));
    text = replaced(text, "@LIBRARIES@", join(libraries_of(library), " "));
    text = replaced(text, "@PREFIX@", escaped(prefix));
    write_text(kn_format("%s/pkgconfig/kindling.pc", folder), text);
}

// An old file is removed and not written over, since a running program may have it mapped.
static void deliver(const char *tree, const char *root) {
    Strings files = files_below(tree), copy = split_words("cp -R --");
    for (int i = 0; i < files.count; i++)
        remove(kn_format("%s%s", root, files.at[i] + strlen(tree)));
    push(&copy, kn_format("%s/.", tree));
    push(&copy, root);
    run_or_die(copy, "finish installing");
}

bool install_command(void) {
    const char *prefix = prefix_option(), *tree = temporary_path("");
    const char *root = kn_format("%s%s", kn_option("DESTDIR", ""), prefix);
    Library library = chosen_library();
    printf("Kindling %s\n  %s\n", kn_option("VERSION", ""),
           join(describe_library(&library), "\n  "));
    require_writable(root);
    write_headers(&library, kn_format("%s/include", tree));
    write_package_file(&library, prefix, kn_format("%s/lib", tree));
    write_libraries(&library, kn_format("%s/lib", tree));
    deliver(tree, root);
    printf("Installed in %s. For pkg-config to find it:\n  export PKG_CONFIG_PATH=%s\n", root,
           shell_word(kn_format("%s/lib/pkgconfig", prefix)));
    return true;
}
