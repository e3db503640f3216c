// `make debug`: the failing case under gdb or lldb, stopped in the student's function.
#include <signal.h>
#include <stdio.h>

#include "../cache.h"
#include "../comparison.h"
#include "../options.h"
#include "../report.h"
#include "../request.h"
#include "loop.h"
#include "process.h"

// A sanitizer that finds something prints its report with names, and then stops in the debugger.
#define STOP_ON_ERROR ":abort_on_error=1:detect_leaks=0"

typedef struct {
    const char *name;
    const char *options;    // before the script's path
    const char *separator;  // before the program's
    const char *breakpoint; // a format, for a function's name
    const char *script; // a format for what follows those, for the name of the function to show at
                        // a failure
} Debugger;

static const Debugger debuggers[] = {
    {"gdb", "-q -x", "--args", "break %s\n",
     "set confirm off\n"
     "set pagination off\n"
     "set print thread-events off\n"
     "define tensor\n"
     "  call print_tensor(\"$arg0\", (KnTensor *)($arg0))\n"
     "end\n"
     "document tensor\n"
     "Prints a tensor's values, shape and strides: tensor out\n"
     "end\n"
     "break a_check_failed\n"
     "set $failed = $bpnum\n"
     "catch signal SIGABRT\n"
     "commands $failed $bpnum\n"
     "  silent\n"
     "  frame function %s\n"
     "end\n"
     "run\n"},
    {"lldb", "-s", "--", "breakpoint set --name %s\n",
     "settings set auto-confirm true\n"
     "command regex tensor 's/(.+)/expression -- (void)print_tensor(\"%%1\", (KnTensor *)(%%1))/'\n"
     "breakpoint set --name a_check_failed\n"
     "run\n"},
};

static bool is_installed(const Debugger *debugger) {
    return kn_run((KnCommand){.argv = KN_ARGV(debugger->name, "--version"),
                              .output = temporary_path(".log")}) == 0;
}

static const Debugger *choose_debugger(void) {
    const char *wanted = kn_option("DEBUGGER", NULL);
    if (wanted && strcmp(wanted, "gdb") != 0 && strcmp(wanted, "lldb") != 0)
        die("DEBUGGER=%s is not a choice. The choices are gdb and lldb.", wanted);
    for (size_t i = 0; i < sizeof debuggers / sizeof *debuggers; i++)
        if ((!wanted || strcmp(wanted, debuggers[i].name) == 0) && is_installed(&debuggers[i]))
            return &debuggers[i];
    die("make debug needs %s: install the package of that name", wanted ? wanted : "gdb or lldb");
}

static const char *write_script(const Debugger *debugger, const Module *module, int exercise,
                                const char *failing) {
    Strings lines = {0};
    for (int i = 0; i < module->n_functions; i++)
        if (module->functions[i].exercise == &module->exercises[exercise])
            push(&lines, kn_format(debugger->breakpoint, module->functions[i].name));
    push(&lines, kn_format(debugger->script, failing));
    return temporary_file(".txt", join(lines, ""));
}

// The student's function that a stack trace starts in, or else the test's own.
static const char *failing_function(const Grade *grade, int exercise, int test) {
    const char *detail = grade->outcomes[exercise].detail;
    const char *frame = detail ? strstr(detail, "\n  at ") : NULL;
    const char *name = frame ? strrchr(split_lines(frame + 1).at[0], ' ') + 1 : "";
    if (*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return name;
    json_t *line = json_object_get(json_array_get(grade->tests, test), "line");
    return kn_format("test_%d", (int)json_integer_value(line));
}

static Strings command_for(const Debugger *debugger, const Grade *grade, int exercise, int test) {
    Strings command = split_words("env KN_DEBUG=1 KN_NAN=0");
    Strings settings = test_environment(grade, true);
    for (int i = 0; i < settings.count; i++)
        push(&command, kn_format(strstr(settings.at[i], "SAN_OPTIONS=") ? "%s" STOP_ON_ERROR : "%s",
                                 settings.at[i]));
    push_all(&command, split_words(kn_format("%s %s", debugger->name, debugger->options)));
    push(&command, write_script(debugger, grade->request.module, exercise,
                                failing_function(grade, exercise, test)));
    push(&command, debugger->separator);
    push(&command, grade->program.path);
    push(&command, temporary_path(".json"));
    push_all(&command, test_arguments(grade, exercise, test));
    return command;
}

static void ignore(int signal) {
    (void)signal;
}

static bool open_debugger(const Debugger *debugger, const Grade *grade, int exercise) {
    const Outcome *outcome = &grade->outcomes[exercise];
    printf("\n  %s stops at each call of this exercise's functions, and where the test fails.\n"
           "    next   one line        step       into a call    continue   to the next stop\n"
           "    p n    a variable      tensor t   a tensor       bt, up     the callers\n"
           "    run    from the start  Ctrl-C     interrupt      quit\n\n",
           debugger->name);
    Grade *one_case = limited_to(grade, failing_case(outcome, grade->request.seed));
    Strings command = command_for(debugger, one_case, exercise, outcome->test);
    signal(SIGINT, ignore); // Ctrl-C is the debugger's, and unlike SIG_IGN this is not inherited
    return kn_run((KnCommand){.argv = command.at, .shares_input = true}) == 0;
}

bool debug_command(void) {
    const Debugger *debugger = choose_debugger();
    Grade *grade = grade_module(single_request());
    int exercise = next_exercise(grade);
    puts(score_line(grade->request.module, score_of(grade)));
    if (score_of(grade).exercises == 0)
        die("%s needs a GPU that this machine lacks", grade->request.only->name);
    if (exercise < 0 && !grade->request.only) {
        puts("\n  Nothing fails. To step through an exercise's first test, name it with ONLY=.\n");
        return true;
    }
    if (exercise < 0) {
        exercise = (int)(grade->request.only - grade->request.module->exercises);
        grade->outcomes[exercise].test = first_test(grade, "exercise", grade->request.only->name);
        return open_debugger(debugger, grade, exercise);
    }
    print_failure(grade, exercise);
    const Outcome *outcome = &grade->outcomes[exercise];
    if (outcome->title && !outcome->stub)
        return open_debugger(debugger, grade, exercise);
    puts("\n  There is no code to step through until that is done.\n");
    return false;
}
