#include "upload.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

#include "formats/text_file.h"

// A whole copy of the course, with its build folder, is well inside these.
enum { MOST_ARCHIVES = 16, MOST_NAMED = 6 };
static const Allowance FOR_ONE_UPLOAD = {.bytes = 128 << 20, .items = 50000, .seconds = 10};

typedef struct {
    Strings wanted; // the student_files
    Items sources;  // whatever may be one of them
    Strings others; // the names of all else, for a message
    Allowance allowance;
    int archives; // opened so far
    Upload upload;
} Taking;

bool is_module_folder(const char *name) {
    return isdigit((unsigned char)*name) && file_exists(kn_format("modules/%s/module.json", name));
}

// Where a copy of the course starts: "kindling/" for "kindling/modules/07_optimizers/clip.c".
static json_t *course_roots(Items items) {
    json_t *roots = json_object();
    for (int i = 0; i < items.count; i++) {
        const char *name = kn_format("/%s/", items.at[i].name), *at = strstr(name, "/modules/");
        if (at)
            json_object_set_new_nocheck(roots, prefix_of(name + 1, at - name), json_true());
    }
    return roots;
}

// Hidden folders hold backups, and a copy of the course holds files with the student's names.
static bool is_beside_the_work(const char *name, const json_t *roots) {
    static const char COURSE_FOLDERS[] =
        "/bench/book/build/datasets/docs/grader/milestones/mk/out/runtime/scripts/solutions/tests/";
    Strings parts = parts_of(name);
    size_t start = 0;
    for (int i = 0; i < parts.count; start += strlen(parts.at[i++]) + 1) {
        const char *part = parts.at[i];
        if (*part == '.' || (i > 0 && !strcmp(part, "tests") && is_module_folder(parts.at[i - 1])))
            return true;
        if (json_object_get(roots, prefix_of(name, start)) &&
            strstr(COURSE_FOLDERS, kn_format("/%s/", part)))
            return true;
    }
    return false;
}

static void gather(Taking *taking, Items items, Item container);

static void gather_archive(Taking *taking, Item archive) {
    Items inside = {.problem = "the submission has more than 16 archives"};
    if (++taking->archives <= MOST_ARCHIVES)
        inside = items_inside(archive, &taking->allowance);
    if (!inside.problem)
        gather(taking, inside, archive);
    else
        push(&taking->upload.problems,
             kn_format("%s cannot be opened: %s.", shown(archive.name), inside.problem));
}

// An archive counts as a folder of its name, so 07_optimizers.zip says where its files belong.
static void gather(Taking *taking, Items items, Item container) {
    json_t *roots = course_roots(items);
    for (int i = 0; i < items.count && taking->upload.problems.count == 0; i++) {
        Item item = items.at[i];
        if (item.kind == FOLDER_ITEM || is_beside_the_work(item.name, roots))
            continue;
        if (container.name) {
            item.name = kn_format("%s/%s", container.name, item.name);
            item.upload = container.upload;
        }
        if (is_archive(item.name))
            gather_archive(taking, item);
        else if (is_source(item.name))
            push_item(&taking->sources, item);
        else if (item.path && item.kind != FILE_ITEM)
            push(&taking->others, kn_format("%s (which %s)", item.name, why_unreadable(item)));
        else
            push(&taking->others, item.name);
    }
    json_decref(roots);
}

// The module in whose folder a file is, or NULL.
static const char *module_around(const char *name) {
    Strings parts = parts_of(name);
    for (int i = parts.count - 2; i >= 0; i--)
        if (is_module_folder(without_archive_suffix(parts.at[i])))
            return without_archive_suffix(parts.at[i]);
    return NULL;
}

// Skips what Canvas and browsers add to the name of a second copy: "-1", " (1)", "(1)".
static const char *after_copy_number(const char *text) {
    const char *at = text + strspn(text, " ");
    size_t digits = *at == '-' || *at == '(' ? strspn(at + 1, "0123456789") : 0;
    if (digits == 0 || (*at == '(' && at[digits + 1] != ')'))
        return text;
    return after_copy_number(at + 1 + digits + (*at == '('));
}

// `wanted` is "07_optimizers/clip.c".
static bool could_be(const char *name, const char *wanted) {
    const char *file = file_name(name), *stem = file_name(wanted), *suffix = strrchr(stem, '.');
    if (strncasecmp(file, stem, suffix - stem) != 0)
        return false;
    const char *rest = after_copy_number(file + (suffix - stem)), *module = module_around(name);
    return (!strcasecmp(rest, suffix) || !strcasecmp(rest, kn_format("%s.txt", suffix))) &&
           (!module || strcmp(module, folder_of(wanted)) == 0);
}

static Strings roles_of(const char *name, Strings files) {
    Strings roles = {0};
    for (int i = 0; i < files.count; i++)
        if (could_be(name, files.at[i]))
            push(&roles, files.at[i]);
    return roles;
}

static const char *some_of(Strings names) {
    Strings first = {0};
    for (int i = 0; i < names.count && i < MOST_NAMED; i++)
        push(&first, shown(names.at[i]));
    if (names.count > MOST_NAMED)
        push(&first, kn_format("and %d more", names.count - MOST_NAMED));
    return join(first, ", ");
}

// The text with LF and no byte order mark; or NULL, with the `flaw`. One in an old 8-bit encoding
// stays as it is, since that is what the student's own compiler was given.
static const char *text_of_source(Item item, const char **flaw) {
    struct stat status;
    KnError error;
    *flaw = item.kind == FILE_ITEM ? "is larger than 1 MB" : why_unreadable(item);
    if (item.kind != FILE_ITEM ||
        (stat(item.path, &status) == 0 && status.st_size > LARGEST_SOURCE))
        return NULL;
    const char *path = without_utf16(item.path);
    const KnArray *file = kn_read_text_file(path, LARGEST_ITEM, &error);
    file = file ? file : kn_read_file(path, LARGEST_ITEM, &error);
    *flaw = file ? "is not text: it holds zero bytes. Save it as UTF-8" : "cannot be read";
    return file && strlen(file->data) == file->bytes ? file->data : NULL;
}

// Those of the latest upload that has any.
static Items candidates_for(Taking *taking, const char *wanted) {
    Items all = {0}, latest = {0};
    long long last = 0;
    for (int i = 0; i < taking->sources.count; i++)
        if (could_be(taking->sources.at[i].name, wanted))
            push_item(&all, taking->sources.at[i]);
    for (int i = 0; i < all.count; i++)
        last = all.at[i].upload > last ? all.at[i].upload : last;
    Strings earlier = {0};
    for (int i = 0; i < all.count; i++)
        if (all.at[i].upload == last)
            push_item(&latest, all.at[i]);
        else
            push(&earlier, all.at[i].name);
    if (earlier.count > 0)
        push(&taking->upload.notes, kn_format("%s was taken, since it was uploaded after %s.",
                                              shown(latest.at[0].name), some_of(earlier)));
    return latest;
}

// Returns NULL, or why the candidates do not come to one text.
static const char *agree(const Taking *taking, Items candidates, const char *wanted,
                         const char **text) {
    *text = NULL;
    for (int i = 0; i < candidates.count; i++) {
        const char *name = shown(candidates.at[i].name), *flaw;
        const char *next = text_of_source(candidates.at[i], &flaw);
        Strings roles = roles_of(candidates.at[i].name, taking->wanted);
        if (!next)
            return kn_format("%s %s.", name, flaw);
        if (roles.count > 1)
            return kn_format("%s could be %s. Put it in its module's folder.", name,
                             join(roles, " or "));
        if (*text && strcmp(*text, next) != 0)
            return kn_format("%s and %s differ, and either could be %s. Keep one.",
                             shown(candidates.at[0].name), name, wanted);
        *text = next;
    }
    return NULL;
}

static void take_file(Taking *taking, const char *wanted, const char *folder) {
    const char *text, *problem = agree(taking, candidates_for(taking, wanted), wanted, &text);
    if (problem && !has_item(taking->upload.problems, problem))
        push(&taking->upload.problems, problem);
    else if (!problem && text)
        write_text(kn_format("%s/%s", folder, wanted), text);
    else if (!problem)
        taking->upload.missing++;
}

// The sources that no module has. The work may be in one, under a name of the student's own.
static Strings strays_of(const Taking *taking) {
    Strings strays = {0}, known = find_files("modules/*/*.c*");
    for (int i = 0; i < known.count; i++)
        known.at[i] += strlen("modules/");
    push_all(&known, taking->wanted);
    for (int i = 0; i < taking->sources.count; i++)
        if (roles_of(taking->sources.at[i].name, known).count == 0)
            push(&strays, taking->sources.at[i].name);
    return strays;
}

static void explain_nothing_found(Taking *taking) {
    Strings names = {0};
    for (int i = 0; i < taking->sources.count; i++)
        push(&names, taking->sources.at[i].name);
    push_all(&names, taking->others);
    push(&taking->upload.problems,
         names.count == 0
             ? "The submission has no files."
             : kn_format("None of the assignment's files, such as %s, is here. It has %s.",
                         file_name(taking->wanted.at[0]), some_of(names)));
}

Upload take_items(const Assignment *assignment, Items items, const char *folder) {
    Taking taking = {.wanted = student_files(assignment), .allowance = FOR_ONE_UPLOAD};
    if (items.problem)
        push(&taking.upload.problems,
             kn_format("The submission cannot be read: %s.", items.problem));
    gather(&taking, items, (Item){0});
    if (taking.upload.problems.count > 0)
        return taking.upload;
    for (int i = 0; i < taking.wanted.count; i++)
        take_file(&taking, taking.wanted.at[i], folder);
    Strings strays = strays_of(&taking);
    if (taking.upload.missing == taking.wanted.count)
        explain_nothing_found(&taking);
    else if (strays.count > 0)
        push(&taking.upload.notes,
             kn_format("Left out, as no file of the assignment has such a name: %s.",
                       some_of(strays)));
    return taking.upload;
}

Upload take_upload(const Assignment *assignment, const char *path, const char *folder) {
    Allowance allowance = FOR_ONE_UPLOAD;
    return take_items(assignment, items_at(path, &allowance), folder);
}
