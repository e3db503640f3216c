#include "confine.h"

#ifdef __linux__

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE AUDIT_ARCH_X86_64
#endif

// The last two are newer than some systems' headers, and the same on every architecture.
enum { MOST_OPEN_FILES = 128, X32_CALLS = 0x40000000, IO_URING_SETUP = 425, CLONE3 = 435 };

// Ways to the network, to memory that no process owns or that outlives them all, and to a larger
// share of the processor than the warden's. ptrace stays, since LeakSanitizer needs it.
static const int forbidden_calls[] = {SYS_socket,       SYS_socketpair,  IO_URING_SETUP,
                                      SYS_memfd_create, SYS_shmget,      SYS_msgget,
                                      SYS_semget,       SYS_mq_open,     SYS_add_key,
                                      SYS_request_key,  SYS_keyctl,      SYS_bpf,
                                      SYS_unshare,      SYS_setns,       CLONE3,
                                      SYS_setsid,       SYS_setpriority, SYS_sched_setscheduler,
                                      SYS_sched_setattr};

enum { N_FORBIDDEN = sizeof forbidden_calls / sizeof *forbidden_calls };

typedef struct sock_filter Step;

typedef struct {
    Step steps[2 * N_FORBIDDEN + 20];
    unsigned short count;
} Filter;

static void add(Filter *filter, Step step) {
    filter->steps[filter->count++] = step;
}

static void load(Filter *filter, size_t offset) {
    add(filter, (Step)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

// The C library takes ENOSYS from clone3 as a sign to use clone, whose flags a filter can read.
static void refuse_if(Filter *filter, uint16_t test, uint32_t value, bool is) {
    add(filter, (Step)BPF_JUMP((uint16_t)(BPF_JMP | test | BPF_K), value, !is, is));
    add(filter, (Step)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
}

// Refuses a call if its first argument has any of these bits.
static void refuse_with(Filter *filter, uint32_t call, uint32_t bits) {
    load(filter, offsetof(struct seccomp_data, nr));
    add(filter, (Step)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3));
    load(filter, offsetof(struct seccomp_data, args));
    refuse_if(filter, BPF_JSET, bits, true);
}

static bool filter_calls(void) {
    Filter filter = {0};
    load(&filter, offsetof(struct seccomp_data, arch));
    refuse_if(&filter, BPF_JEQ, ARCHITECTURE, false);
    load(&filter, offsetof(struct seccomp_data, nr));
    refuse_if(&filter, BPF_JGE, X32_CALLS, true);
    for (int i = 0; i < N_FORBIDDEN; i++)
        refuse_if(&filter, BPF_JEQ, forbidden_calls[i], true);
    refuse_with(&filter, SYS_clone, CLONE_NEWUSER);
    refuse_with(&filter, SYS_prlimit64, UINT32_MAX); // on another process, such as the warden
    add(&filter, (Step)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){filter.count, filter.steps}) == 0;
}

// A limit that is lower already stays.
static bool limit(int resource, rlim_t soft, rlim_t hard) {
    return setrlimit(resource, &(struct rlimit){soft, hard}) == 0 || errno == EPERM;
}

// The kernel's limit on processes is above the warden's, so that the warden sees it passed.
static bool set_limits(const Rules *rules) {
    rlim_t seconds = rules->process_seconds, bytes = (rlim_t)rules->disk_mb << 20;
    rlim_t processes = (rlim_t)rules->processes + 8;
    return limit(RLIMIT_CPU, seconds, seconds + 1) && limit(RLIMIT_FSIZE, bytes, bytes) &&
           limit(RLIMIT_NPROC, processes, processes) && limit(RLIMIT_CORE, 0, 0) &&
           limit(RLIMIT_NOFILE, MOST_OPEN_FILES, MOST_OPEN_FILES);
}

// If the machine runs out of memory all the same, this is the process to go.
static void volunteer(void) {
    prctl(PR_SET_DUMPABLE, 1); // or else its own /proc is closed to it
    FILE *score = fopen("/proc/self/oom_score_adj", "w");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

bool take_charge(void) {
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, getpid() == 1 ? SIGKILL : SIGTERM) == 0;
}

// The limit on processes does not bind root, which is one reason never to stay root.
bool confine(const Rules *rules) {
    volunteer();
    personality(ADDR_NO_RANDOMIZE); // code that reads a stale pointer then fails alike in each run
    if (setsid() < 0 || !set_limits(rules))
        return false;
    if (rules->user && (setgroups(0, NULL) || setgid(rules->user) || setuid(rules->user)))
        return false;
    return geteuid() != 0 && filter_calls();
}

#else

bool take_charge(void) {
    return false;
}

bool confine(const Rules *rules) {
    (void)rules;
    return false;
}

#endif
