// Building and loading C at run time, and the arithmetic that generated code starts with.
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#include "ir.h"
#include "jit.h"
#include "runtime.h"
#include "unit.h"

#define ANSWER "int answer(void) { return ANSWER; }"

static KnError error;

static void configure(const char *compiler, const char *flags) {
    kn_jit_configure((KnJitOptions){scratch_path("cache"), compiler, flags});
}

static int answer_of(const char *source) {
    void *library = kn_jit_load(source, &error);
    ck_assert_msg(library, "%s", error.message);
    return ((int (*)(void))kn_jit_function(library, "answer"))();
}

static void assert_refused(const char *source, const char *cause) {
    ck_assert_ptr_null(kn_jit_load(source, &error));
    ck_assert_contains(error.message, cause);
}

// The exit status is the number of libraries that the child had to build.
static pid_t start_child(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(answer_of(ANSWER) == 7 ? (int)kn_jit_builds() : 100);
    return child;
}

static int status_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

START_TEST(the_key_has_the_source_and_the_flags) {
    configure("cc", "-DANSWER=7");
    ck_assert_int_eq(answer_of(ANSWER), 7);
    ck_assert_int_eq(answer_of(ANSWER), 7);
    ck_assert_int_eq(kn_jit_builds(), 1);
    ck_assert_int_eq(answer_of("int answer(void) { return -ANSWER; }"), -7);
    configure("cc", " -O0  -DANSWER=8");
    ck_assert_int_eq(answer_of(ANSWER), 8);
    ck_assert(!kn_jit_function(kn_jit_load(ANSWER, &error), "question"));
}

START_TEST(parallel_programs_build_once) {
    configure("cc", "-DANSWER=7");
    pid_t children[4];
    for (int i = 0; i < 4; i++)
        children[i] = start_child();
    int builds = 0;
    for (int i = 0; i < 4; i++)
        builds += status_of(children[i]);
    ck_assert_int_eq(builds, 1);
}

START_TEST(a_kill_during_a_build_does_no_harm) {
    const char *text = "#!/bin/sh\n"
                       "if [ \"$2\" = -pipe ] && mkdir \"$0.once\" 2>/dev/null; then\n"
                       "    echo half >\"$7\"; kill -9 $PPID; exit\n"
                       "fi\n"
                       "exec cc \"$@\"\n";
    const char *compiler = scratch_file("killing-cc", text, strlen(text));
    chmod(compiler, 0700);
    configure(compiler, "-DANSWER=7");
    ck_assert_int_eq(status_of(start_child()), -1);
    ck_assert_int_eq(answer_of(ANSWER), 7);
}

START_TEST(a_damaged_library_is_built_again) {
    configure("cc", "-DANSWER=7");
    ck_assert_int_eq(status_of(start_child()), 1);
    glob_t found;
    ck_assert_int_eq(glob(scratch_path("cache/*.so"), 0, NULL, &found), 0);
    ck_assert_int_eq(truncate(found.gl_pathv[0], 0), 0);
    globfree(&found);
    ck_assert_int_eq(answer_of(ANSWER), 7);
}

// Makes the cache's files of this pattern `days` old, and returns how many there are.
static int age_files(const char *pattern, int days) {
    glob_t found = {0};
    glob(scratch_path(kn_scope_format("cache/%s", pattern)), 0, NULL, &found);
    time_t then = time(NULL) - (time_t)days * 24 * 60 * 60;
    int count = (int)found.gl_pathc;
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(utime(found.gl_pathv[i], &(struct utimbuf){then, then}), 0);
    globfree(&found);
    return count;
}

START_TEST(a_daily_build_removes_only_libraries_unused_for_a_week) {
    configure("cc", "-DANSWER=7");
    answer_of(ANSWER);
    answer_of(ANSWER " // never loaded again");
    scratch_file("cache/mine.c", "", 0);
    scratch_file("cache/0123456789abcdef.txt", "", 0);
    age_files("*", 6);
    answer_of(ANSWER " // 1");
    ck_assert_int_eq(age_files("*.so", 8), 3);
    answer_of(ANSWER " // 2, on the same day");
    ck_assert_int_eq(age_files("*.so", 8), 4);
    age_files("*", 8);
    answer_of(ANSWER);
    answer_of(ANSWER " // 3");
    ck_assert_int_eq(kn_jit_builds(), 5);
    ck_assert_int_eq(age_files("*.so", 0), 2);
    ck_assert_int_eq(age_files("*.c", 0), 3);
    ck_assert_int_eq(age_files("*.txt", 0), 1);
}

START_TEST(the_default_folder_is_private_whatever_its_name) {
    const char *home = scratch_path("my 'home'; $HOME");
    setenv("HOME", home, true);
    unsetenv("XDG_CACHE_HOME");
    kn_jit_configure((KnJitOptions){.compiler = "cc", .flags = "-DANSWER=7"});
    umask(0);
    ck_assert_int_eq(answer_of(ANSWER), 7);
    struct stat status;
    ck_assert_int_eq(stat(kn_scope_format("%s/.cache/kindling", home), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0700);
    char *absolute = realpath(scratch_path("."), NULL);
    setenv("XDG_CACHE_HOME", kn_scope_format("%s/xdg", absolute), true);
    free(absolute);
    ck_assert_int_eq(answer_of(ANSWER), 7);
    ck_assert_int_eq(access(scratch_path("xdg/kindling"), F_OK), 0);
    unsetenv("HOME");
    unsetenv("XDG_CACHE_HOME");
    assert_refused(ANSWER, "HOME");
}

START_TEST(a_folder_that_others_control_is_refused) {
    configure("cc", "-DANSWER=7");
    mkdir(scratch_path("cache"), 0700);
    chmod(scratch_path("cache"), 0770);
    assert_refused(ANSWER, "other users can write");
    if (chown(scratch_path("cache"), geteuid() + 1, (gid_t)-1) == 0) // only root can arrange this
        assert_refused(ANSWER, "another user");
    kn_jit_configure((KnJitOptions){.folder = scratch_file("file", "", 0)});
    assert_refused(ANSWER, "not a folder");
}

START_TEST(failures_name_their_cause) {
    configure("no-such-cc", NULL);
    assert_refused(ANSWER, "no-such-cc: cannot run this C compiler");
    configure("cc", "-O0");
    assert_refused(ANSWER, "ANSWER");
    ck_assert_contains(error.message, ".c: the compiler stopped");
}

static double gelu(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

// Under the default flags, in vectorised loops, over floats of every exponent and both signs.
START_TEST(the_prelude_agrees_with_the_c_library) {
    enum { COUNT = 1 << 16 };
    const struct {
        const char *call;
        double (*exact)(double);
        double absolute;
    } ops[] = {{"op_exp(x[i], 0)", exp, 2e-45},
               {"op_log(x[i], 0)", log, 0},
               {"op_tanh(x[i])", tanh, 0},
               {"op_gelu(x[i])", gelu, 5e-7}};
    KnString *code = kn_string_new();
    kn_ir_prelude(code);
    for (int k = 0; k < 4; k++)
        kn_append(code, "void f%d(float *x) { for (int i = 0; i < %d; i++) x[i] = %s; }\n", k,
                  COUNT, ops[k].call);
    configure(NULL, NULL);
    void *library = kn_jit_load(code->text, &error);
    ck_assert_msg(library, "%s", error.message);
    float *x = kn_scope_alloc(COUNT * sizeof *x), *y = kn_scope_alloc(COUNT * sizeof *y);
    for (uint32_t i = 0; i < COUNT; i++)
        x[i] = (KnElement){.int32 = (int32_t)(i << 16 | (i % 128 ? i * 40503 % 65536 : 0))}.float32;
    for (int k = 0; k < 4; k++) {
        memcpy(y, x, COUNT * sizeof *y);
        ((void (*)(float *))kn_jit_function(library, kn_scope_format("f%d", k)))(y);
        for (int i = 0; i < COUNT; i++) {
            float want = (float)ops[k].exact(x[i]);
            bool close =
                isfinite(want) && fabsf(y[i] - want) <= ops[k].absolute + 1e-6 * fabsf(want);
            if (!close && y[i] != want && !(isnan(want) && isnan(y[i])))
                ck_abort_msg("%s at %.9g is %.9g, not %.9g", ops[k].call, x[i], y[i], want);
        }
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_key_has_the_source_and_the_flags);
    tcase_add_test(tests, parallel_programs_build_once);
    tcase_add_test(tests, a_kill_during_a_build_does_no_harm);
    tcase_add_test(tests, a_damaged_library_is_built_again);
    tcase_add_test(tests, a_daily_build_removes_only_libraries_unused_for_a_week);
    tcase_add_test(tests, the_default_folder_is_private_whatever_its_name);
    tcase_add_test(tests, a_folder_that_others_control_is_refused);
    tcase_add_test(tests, failures_name_their_cause);
    tcase_add_test(tests, the_prelude_agrees_with_the_c_library);
}
