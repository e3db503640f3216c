// The installed headers. Their names are plain ones such as tensor.h, so they lie in a folder that
// is on nobody's search path, and each includes the others by that folder's name.
#include "../options.h"
#include "library.h"

#define INCLUDE "#include \""

// What kindling.h offers beside the modules' headers.
#define FROM_RUNTIME                                                                               \
    "anomaly.h graph_picture.h threads.h display/plot.h display/progress.h formats/cifar.h "       \
    "formats/csv.h formats/idx.h formats/npy.h formats/safetensors.h"

// Module 19's other headers bring CUDA's own words with them, such as dim3 and min.
#define FROM_CUDA "cuda/stream.h cuda_graph.h"

// The runtime keeps its folders, and the modules' headers all go beside its own.
static const char *installed_name(const char *path) {
    return kn_format("kindling/%s",
                     starts_with(path, "runtime/") ? path + strlen("runtime/") : file_name(path));
}

static const char *installed_line(const char *line, Strings includes) {
    if (!starts_with(line, INCLUDE))
        return line;
    const char *name = line + strlen(INCLUDE), *end = name + strcspn(name, "\"");
    const char *path = find_header(prefix_of(name, (size_t)(end - name)), includes);
    if (!path)
        die("a header has %s, which is not in the library", line);
    return kn_format("#include <%s>%s", installed_name(path), end + 1);
}

static void write_header(const char *path, Strings includes, const char *folder) {
    Strings lines = split_lines(read_text(path));
    for (int i = 0; i < lines.count; i++)
        lines.at[i] = installed_line(lines.at[i], beside(path, includes));
    const char *text = kn_format("%s\n", join(lines, "\n"));
    write_lightly(kn_format("%s/%s", folder, installed_name(path)), text, strlen(text));
}

static Strings all_headers(const Recipe *recipe) {
    Strings paths = {0}, runtime = files_below("runtime");
    for (int i = 0; i < runtime.count; i++)
        if (ends_with(runtime.at[i], ".h") && (recipe->cuda || !strstr(runtime.at[i], "/cuda/")))
            push(&paths, runtime.at[i]);
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));)
        push_all(&paths, find_files(module_file(module, "*.h")));
    return paths;
}

static const char *include_lines(const Recipe *recipe) {
    Strings names = {0};
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));)
        if (!module->cuda)
            push(&names, kn_format("%s.h", module->name));
    push_all(&names, split_words(recipe->cuda ? FROM_RUNTIME " " FROM_CUDA : FROM_RUNTIME));
    return kn_format("#include <kindling/%s>", join(names, ">\n#include <kindling/"));
}

// KN_LANES, as the library's flags make it.
static const char *lanes(const Recipe *recipe) {
    const char *macros = temporary_path(".txt"), *start = "#define KN_LANES ";
    const char *errors = run_tool(
        compiler_command(kn_format("%s -dM -E %s -o %s", kn_option("RELEASE_FLAGS", ""),
                                   find_header("simd.h", includes_for(recipe->modules)), macros)));
    const char *line = errors ? NULL : strstr(read_text(macros), start);
    if (!line)
        die("simd.h gives no KN_LANES:\n%s", errors ? errors : "");
    return prefix_of(line + strlen(start), strcspn(line + strlen(start), "\n"));
}

static const char *vector_functions(const Recipe *recipe) {
    Strings lines = {0};
    for (const Module *module = NULL; (module = next_module(recipe->modules, module));)
        for (int i = 0; i < module->n_functions; i++)
            if (strstr(module->functions[i].prototype, "KnVec "))
                push(&lines, kn_format("#define %s KN_OTHER_LANES", module->functions[i].name));
    return join(lines, "\n");
}

void write_headers(const Library *library, const char *folder) {
    const Recipe *recipe = &library->recipe;
    Strings paths = all_headers(recipe);
    for (int i = 0; i < paths.count; i++)
        write_header(paths.at[i], includes_for(recipe->modules), folder);
    const char *text = read_text(LIBRARY_TEMPLATES "kindling.h.in");
    text = replaced(text, "@ABOUT@", join(describe_library(library), "\n///   "));
    text = replaced(text, "@VERSION@", kn_option("VERSION", ""));
    text = replaced(text, "@CUDA@", recipe->cuda ? "1" : "0");
    text = replaced(text, "@INCLUDES@", include_lines(recipe));
    text = replaced(text, "@LANES@", lanes(recipe));
    text = replaced(text, "@VECTOR_FUNCTIONS@", vector_functions(recipe));
    write_text(kn_format("%s/kindling.h", folder), text);
}
