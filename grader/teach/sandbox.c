#include "sandbox.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../cache.h"
#include "../options.h"

// No distribution gives these to a person or a service, and a container has them.
enum { FIRST_USER = 60600, LAST_USER = 61100 };

#define SYSTEM_FILES "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache"

// Root needs no user namespace, and lends the warden what it takes to change user and to clear up.
static Strings bubblewrap_command(const Sandbox *sandbox) {
    Strings command = split_words("bwrap --unshare-ipc --unshare-pid --unshare-net --unshare-uts "
                                  "--as-pid-1 --die-with-parent --new-session --cap-drop ALL");
    push_all(&command, split_words(sandbox->user ? "--cap-add CAP_SETUID --cap-add CAP_SETGID "
                                                   "--cap-add CAP_KILL"
                                                 : "--unshare-user"));
    Strings system = split_words(SYSTEM_FILES);
    push_all(&command, split_words("--perms 0755 --dir /etc"));
    for (int i = 0; i < system.count; i++)
        push_all(&command,
                 split_words(kn_format("--ro-bind-try %s %s", system.at[i], system.at[i])));
    push(&command, "--ro-bind");
    push(&command, sandbox->grader);
    push_all(&command, split_words("/kindling --proc /proc --dev /dev --perms 1777 --tmpfs /tmp "
                                   "--remount-ro /dev --remount-ro / --chdir / /kindling"));
    return command;
}

// The environment goes first of all: that of make may name a secret, or hold one.
static Strings warden_command(const Sandbox *sandbox) {
    Strings command = split_words("env -i TMPDIR=.");
    push(&command, kn_format("PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin"));
    if (sandbox->kind == BUBBLEWRAP)
        push_all(&command, bubblewrap_command(sandbox));
    else
        push(&command, sandbox->grader);
    push(&command, "warden");
    return command;
}

static Rules rules_for(const Sandbox *sandbox, Errand errand) {
    const Limits *limits = &sandbox->limits;
    return (Rules){.user = sandbox->user,
                   .owns_tmp = sandbox->kind == BUBBLEWRAP,
                   .process_seconds = errand.command.cpu_seconds * limits->case_seconds,
                   .seconds = errand.is_test ? limits->exercise_seconds : limits->compile_seconds,
                   .idle_seconds = limits->idle_seconds,
                   .memory_mb = limits->memory_mb,
                   .processes = limits->processes,
                   .disk_mb = limits->disk_mb};
}

static FILE *open_stream(const char *path, const char *mode) {
    FILE *stream = fopen(path, mode);
    if (!stream)
        die("%s: %s", path, strerror(errno));
    return stream;
}

// A file that is to be written is sent too, even if there is none yet, so that it has its folder.
static const char *write_order(const Sandbox *sandbox, Errand errand) {
    Order order = {rules_for(sandbox, errand), .writes = errand.writes};
    for (const char *const *word = errand.command.argv; *word; word++)
        if (!starts_with(*word, "TMPDIR=")) // ours is not in there
            push(&order.argv, *word);
    push_all(&order.reads, errand.reads);
    for (int i = 0; i < errand.writes.count; i++)
        if (!has_item(order.reads, errand.writes.at[i]))
            push(&order.reads, errand.writes.at[i]);
    const char *path = temporary_path(".order");
    FILE *stream = open_stream(path, "wb");
    send_order(stream, order);
    for (int i = 0; i < order.reads.count; i++)
        send_file(stream, order.reads.at[i], INT64_MAX);
    if (fclose(stream) != 0)
        die("%s: %s", path, strerror(errno));
    return path;
}

// Returns NULL, or why the sandbox did not run the errand.
static const char *send_to_warden(const Sandbox *sandbox, Errand errand, Ending *ending) {
    const char *order = write_order(sandbox, errand), *answer = temporary_path(".answer");
    int status =
        kn_run((KnCommand){.argv = warden_command(sandbox).at, .input = order, .output = answer});
    FILE *stream = open_stream(answer, "rb");
    bool answered = status == 0 && receive_ending(stream, ending);
    if (answered)
        receive_file(stream, errand.command.output);
    for (int i = 0; answered && i < errand.writes.count; i++)
        receive_file(stream, errand.writes.at[i]);
    fclose(stream);
    const char *problem =
        answered ? NULL : split_lines(kn_format("%s\n", read_output(answer))).at[0];
    remove(order);
    remove(answer);
    return problem;
}

static const char *describe_limit(const Sandbox *sandbox, int seconds) {
    const Limits *limits = &sandbox->limits;
    switch (sandbox->limit) {
    case TIME_LIMIT:
        return sandbox->seconds > limits->module_seconds
                   ? kn_format("was stopped, the module's %d s of CPU time being used up",
                               limits->module_seconds)
                   : kn_format("took more than %d s of CPU time", seconds);
    case IDLE_LIMIT: return kn_format("slept or waited for more than %d s", limits->idle_seconds);
    case MEMORY_LIMIT: return kn_format("took more than %d MB of memory", limits->memory_mb);
    case PROCESS_LIMIT:
        return kn_format("started more than %d processes and threads", limits->processes);
    case DISK_LIMIT: return kn_format("wrote more than %d MB", limits->disk_mb);
    default: return NULL;
    }
}

const char *limit_text(const Sandbox *sandbox) {
    return describe_limit(sandbox, sandbox->limits.exercise_seconds);
}

static int run_in_sandbox(Jail *jail, Errand errand) {
    Sandbox *sandbox = (Sandbox *)jail;
    if (sandbox->kind == NO_SANDBOX)
        return kn_run(errand.command);
    Ending ending = {.limit = TIME_LIMIT};
    const char *problem = sandbox->seconds > sandbox->limits.module_seconds
                              ? NULL
                              : send_to_warden(sandbox, errand, &ending);
    if (problem)
        die("the sandbox failed: %s", problem);
    sandbox->seconds += ending.seconds;
    sandbox->limit = ending.limit;
    if (ending.limit && !errand.is_test)
        write_text(errand.command.output,
                   kn_format("error: the compiler %s\n",
                             describe_limit(sandbox, sandbox->limits.compile_seconds)));
    return ending.limit ? KN_SIGNALLED + SIGKILL : ending.status;
}

// A name that starts with a zero byte is in no folder, and is free again when its process ends.
static bool claim_user(int user) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "kindling-user-%d", user);
    int claim = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(claim, (struct sockaddr *)&name, sizeof name) == 0)
        return true;
    close(claim);
    return false;
}

void open_sandbox(Sandbox *sandbox) {
    if (sandbox->kind == NO_SANDBOX || geteuid() != 0)
        return;
    for (sandbox->user = FIRST_USER; sandbox->user <= LAST_USER; sandbox->user++)
        if (!getpwuid(sandbox->user) && claim_user(sandbox->user))
            return;
    die("no user from %d to %d is free to run a submission", FIRST_USER, LAST_USER);
}

static SandboxKind chosen_kind(void) {
    const char *name = kn_option("SANDBOX", "bubblewrap");
    Strings names = split_words("bubblewrap user none");
    for (int kind = 0; kind < names.count; kind++)
        if (strcmp(name, names.at[kind]) == 0)
            return kind;
    die("SANDBOX=%s is not a choice. The choices are: %s.", name, join(names, ", "));
}

KN_NORETURN static void refuse(const Sandbox *sandbox, const char *problem) {
    if (sandbox->kind == OTHER_USER)
        die("SANDBOX=user does not work here, so nothing was marked:\n  %s", problem);
    die("there is no sandbox here, so nothing was marked:\n  %s\n"
        "Student code runs inside bubblewrap, on Linux: `make doctor` says how to get it.\n"
        "As root in a container, use SANDBOX=user. For code that you trust, SANDBOX=none.",
        problem);
}

// A folder of secrets is open to anybody who can enter it.
static Strings secret_paths(const Assignment *assignment) {
    Strings paths = split_words("."), found = {0};
    if (assignment->course_file)
        push(&paths, assignment->course_file);
    if (kn_option("SUBMISSIONS", NULL))
        push(&paths, kn_option("SUBMISSIONS", NULL));
    for (int number = 0; number < MAX_MODULES; number++)
        push_all(&paths, assignment->extra_tests[number]);
    push_all(&paths, split_words(SOLUTIONS " build")); // which may be links to somewhere else
    for (int i = 0; i < paths.count; i++) {
        const char *path = realpath(paths.at[i], NULL);
        if (path)
            push(&found, path);
    }
    return found;
}

// Runs a shell in the sandbox, which forks once and names the first secret that it can reach.
static void try_out(const Sandbox *sandbox, Strings secrets) {
    Strings argv = split_words("sh -c");
    push(&argv, "(:) && for p; do if [ -x \"$p/.\" ] || [ -f \"$p\" -a -r \"$p\" ]; then "
                "echo \"$p\"; break; fi; done");
    push(&argv, "sh");
    push_all(&argv, secrets);
    Errand errand = {.command = {argv.at, .output = temporary_path(".log"), .cpu_seconds = 10}};
    Ending ending = {0};
    const char *problem = send_to_warden(sandbox, errand, &ending);
    const char *printed = trimmed(read_output(errand.command.output));
    if (!problem && ending.status == KN_NOT_STARTED && !*printed)
        problem = "it finds no sh. It sees only the system's folders, so PATH must have /usr/bin";
    if (problem || ending.status != 0)
        refuse(sandbox, problem ? problem : printed);
    if (*printed)
        die("student code could read %s, so nothing was marked.\n%s", printed,
            sandbox->kind == OTHER_USER
                ? "Close it, or a folder above it, to other users: chmod go-rwx"
                : "The sandbox shows the system's folders, such as /usr: move it out of them.");
}

Sandbox checked_sandbox(const Assignment *assignment) {
    Sandbox sandbox = {{run_in_sandbox},
                       chosen_kind(),
                       assignment->limits,
                       .grader = realpath("/proc/self/exe", NULL)};
    if (sandbox.kind == NO_SANDBOX)
        return sandbox;
    if (!sandbox.grader)
        refuse(&sandbox, "this system is not Linux");
    if (sandbox.kind == OTHER_USER && geteuid() != 0)
        refuse(&sandbox, "only root can run a program as another user");
    open_sandbox(&sandbox);
    try_out(&sandbox, secret_paths(assignment));
    return sandbox;
}
