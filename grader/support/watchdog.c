// The limits on CPU time, memory and output. A timer that ticks with the process's own CPU time
// checks all three, so a busy machine changes no verdict, and the stack at the tick shows where
// the code was.
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "internal.h"
#include "option.h"
#include "protocol.h"
#include "sanitizer.h"

enum { TICKS_PER_SECOND = 100 };

static volatile sig_atomic_t ticks_left;
static volatile sig_atomic_t armed;
static int allowance = 1, case_seconds = LIMIT_CASE_SECONDS;

static void set_timer(int microseconds) {
    struct timeval tick = {.tv_usec = microseconds};
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}

KN_NORETURN static void stop(const char *line) {
    disarm_watchdog();
    if (write(STDERR_FILENO, line, strlen(line)) > 0)
        __sanitizer_print_stack_trace();
    _exit(EXIT_FAILURE);
}

static void on_tick(int signal) {
    (void)signal;
    struct stat output;
    if (kn_peak_resident_bytes() >> 20 > (int64_t)LIMIT_MEMORY_MB * allowance)
        stop("\n" MARK_MEMORY "\n");
    if (fstat(STDOUT_FILENO, &output) == 0 && output.st_size > LIMIT_OUTPUT_MB << 20)
        stop("\n" MARK_OUTPUT "\n");
    if (--ticks_left <= 0)
        stop("\n" MARK_TIME "\n");
}

static void on_exit_call(void) {
    if (armed)
        stop("\n" MARK_EXIT "\n");
}

void allow_seconds(int seconds) {
    ticks_left = (seconds > case_seconds ? seconds : case_seconds) * allowance * TICKS_PER_SECOND;
}

void arm_watchdog(void) {
    allow_seconds(LIMIT_CASE_SECONDS);
    armed = !is_debugged() && !kn_option("CUDA_TOOL", NULL);
    set_timer(armed ? 1000000 / TICKS_PER_SECOND : 0);
}

void disarm_watchdog(void) {
    armed = false;
    set_timer(0);
}

// Ahead of other constructors, which may be the student's.
__attribute__((constructor(101))) static void install_watchdog(void) {
    setvbuf(stdout, NULL, _IONBF, 0); // what was printed before a crash must not be lost
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    atexit(on_exit_call);
    allowance = kn_option("GPU", NULL) ? GPU_ALLOWANCE : 1;
    case_seconds = (int)kn_option_number("CASE_SECONDS", LIMIT_CASE_SECONDS, 1, INT16_MAX);
    arm_watchdog();
}

#ifdef KN_SANITIZE
// A sanitizer's report takes time that is not the student's.
void __asan_on_error(void) {
    disarm_watchdog();
}
#endif
