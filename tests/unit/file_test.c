// Reading whole files, making folders, and replacing a file whatever happens meanwhile.
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "formats/safetensors.h"
#include "readers.h"

enum { NOBODY = 65534, LARGE = 100000 };

static bool read_five(const char *path, KnError *error) {
    return kn_read_file(path, 5, error) != NULL;
}

static bool write_new(const char *path, KnError *error) {
    return kn_write_file(path, BYTES("new"), error);
}

static bool save_checkpoint(const char *path, KnError *error) {
    static const char zeros[LARGE];
    KnFileEntry entry = {.name = "w", .dtype = KN_INT8, .shape = KN_SHAPE(LARGE), .data = zeros};
    return kn_safetensors_write(path, &entry, 1, NULL, 0, error);
}

static int scratch_file_count(void) {
    DIR *folder = opendir(scratch_path(""));
    int count = -2; // . and ..
    while (folder && readdir(folder))
        count++;
    ck_assert(folder && closedir(folder) == 0);
    return count;
}

static int status_of(pid_t child) {
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

static void kill_self(int signal_number) {
    (void)signal_number;
    raise(SIGKILL);
}

// Saves in a child whose files cannot grow past `bytes`; there, `at_limit` handles the signal.
// The child exits with 0 if the save fails for that reason.
static int save_with_room_for(const char *path, int bytes, void (*at_limit)(int)) {
    pid_t child = fork();
    if (child != 0)
        return status_of(child);
    signal(SIGXFSZ, at_limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
    KnError error;
    _exit(save_checkpoint(path, &error) || !strstr(error.message, "cannot write: File too large"));
}

// Root may read and write anything, so the child stops being root first.
static bool is_denied(Reader *action, const char *path) {
    pid_t child = fork();
    if (child != 0)
        return status_of(child) == 0;
    KnError error;
    _exit((geteuid() == 0 && seteuid(NOBODY) != 0) || action(path, &error) ||
          !strstr(error.message, "Permission denied"));
}

START_TEST(a_file_is_read_with_a_nul_after_it) {
    KnArray *bytes = contents(scratch_file("bytes", BYTES("a\0b")));
    ck_assert(bytes->dtype == KN_UINT8 && kn_shape_equal(bytes->shape, KN_SHAPE(3)));
    ck_assert_uint_eq(bytes->bytes, 3);
    ck_assert_mem_eq(bytes->data, "a\0b\0", 4);
    ck_assert_str_eq(contents(scratch_file("empty", BYTES("")))->data, "");
}

START_TEST(reading_refuses_what_is_too_large_or_no_file) {
    ck_assert_str_eq(refusal_of(read_five, BYTES("12345")), "");
    ck_assert_str_eq(refusal_of(read_five, BYTES("123456")),
                     "has 6 bytes, which is over the limit of 5");
    ck_assert_contains(refusal(read_five, scratch_path("missing")), "No such file");
    ck_assert_contains(refusal(read_five, scratch_path("")), "is a folder");
    ck_assert_int_eq(mkfifo(scratch_path("pipe"), 0600), 0);
    ck_assert_contains(refusal(read_five, scratch_path("pipe")), "not a regular file");
}

START_TEST(permissions_are_respected) {
    const char *path = scratch_file("locked", BYTES("old"));
    ck_assert(chmod(scratch_path(""), 0777) == 0 && chmod(path, 0) == 0);
    ck_assert(is_denied(read_five, path));
    ck_assert_int_eq(chmod(path, 0444), 0);
    ck_assert(is_denied(write_new, path));
    ck_assert_str_eq(contents(path)->data, "old");
}

START_TEST(folders_are_made_at_any_depth) {
    ck_assert_str_eq(refusal(kn_make_folders, scratch_path("a/b//c/")), "");
    ck_assert_str_eq(refusal(kn_make_folders, scratch_path("a/b")), "");
    const char *file = scratch_file("a/b/c/file", BYTES(""));
    ck_assert_str_eq(refusal(kn_make_folders, file), "is a file, not a folder");
    KnError error;
    ck_assert(!kn_make_folders(scratch_path("a/b/c/file/d"), &error));
    ck_assert_contains(error.message, "a/b/c/file: is a file");
    ck_assert(!kn_make_folders("", &error));
    ck_assert_contains(error.message, "cannot make this folder");
}

START_TEST(a_replacement_follows_a_link_and_keeps_permissions) {
    const char *path = scratch_file("real", BYTES("older and longer"));
    ck_assert(chmod(path, 0640) == 0 && symlink("real", scratch_path("link")) == 0);
    ck_assert_str_eq(refusal(write_new, scratch_path("link")), "");
    ck_assert_str_eq(contents(path)->data, "new");
    struct stat status;
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
    ck_assert_int_eq(scratch_file_count(), 2);
}

START_TEST(writing_refuses_what_is_no_file) {
    ck_assert_contains(refusal(write_new, scratch_path("missing/file")), "cannot write: No such");
    ck_assert_contains(refusal(write_new, scratch_path("")), "it is a folder");
    ck_assert_int_eq(mkfifo(scratch_path("pipe"), 0600), 0);
    ck_assert_contains(refusal(write_new, scratch_path("pipe")), "a pipe or a device");
}

START_TEST(kills_in_the_middle_of_saves_keep_the_old_file_and_one_temporary) {
    const char *path = scratch_file("checkpoint", BYTES("old"));
    for (int bytes = 0; bytes < LARGE; bytes = 3 * bytes + 1) {
        int status = save_with_room_for(path, bytes, kill_self);
        ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        ck_assert_str_eq(contents(path)->data, "old");
        ck_assert_int_eq(scratch_file_count(), 2);
    }
    ck_assert_str_eq(refusal(write_new, path), "");
    ck_assert_uint_eq(contents(path)->bytes, 3);
    ck_assert_int_eq(scratch_file_count(), 1);
}

START_TEST(running_out_of_room_keeps_the_old_file_and_no_temporary) {
    const char *path = scratch_file("checkpoint", BYTES("old"));
    ck_assert_int_eq(save_with_room_for(path, LARGE / 2, SIG_IGN), 0);
    ck_assert_str_eq(contents(path)->data, "old");
    ck_assert_int_eq(scratch_file_count(), 1);
}

// Writes a file full of one letter, again and again, and each time finds only one letter in it.
static bool write_and_find_whole(const char *path, char letter) {
    static char bytes[LARGE];
    memset(bytes, letter, LARGE);
    KnError error;
    for (int round = 0; round < 20; round++) {
        KnArray *found =
            kn_write_file(path, bytes, LARGE, &error) ? kn_read_file(path, LARGE, &error) : NULL;
        if (!found || found->bytes != LARGE ||
            memcmp(found->data, (char *)found->data + 1, LARGE - 1) != 0)
            return false;
    }
    return true;
}

START_TEST(writers_of_one_file_take_turns) {
    pid_t children[3];
    for (int i = 0; i < 3; i++) {
        children[i] = fork();
        if (children[i] == 0)
            _exit(!write_and_find_whole(scratch_path("shared"), (char)('a' + i)));
    }
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(status_of(children[i]), 0);
    ck_assert_int_eq(scratch_file_count(), 1);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_file_is_read_with_a_nul_after_it);
    tcase_add_test(tests, reading_refuses_what_is_too_large_or_no_file);
    tcase_add_test(tests, permissions_are_respected);
    tcase_add_test(tests, folders_are_made_at_any_depth);
    tcase_add_test(tests, a_replacement_follows_a_link_and_keeps_permissions);
    tcase_add_test(tests, writing_refuses_what_is_no_file);
    tcase_add_test(tests, kills_in_the_middle_of_saves_keep_the_old_file_and_one_temporary);
    tcase_add_test(tests, running_out_of_room_keeps_the_old_file_and_no_temporary);
    tcase_add_test(tests, writers_of_one_file_take_turns);
}
