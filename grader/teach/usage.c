#include "usage.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

// This runs a hundred times a second, so unlike the rest of the grader it keeps no text.

// The fields of /proc/PID/stat, numbered as in proc(5).
enum { STATE = 3, USER_TIME = 14, CHILDREN_SYSTEM_TIME = 17, THREADS = 20, RESIDENT = 24 };

// What a file costs even if it is empty.
enum { FILE_BYTES = 4096 };

typedef struct {
    bool is_busy;
    int64_t field[RESIDENT + 1];
} Stat;

// The name before the state is in parentheses, and may hold some of its own.
static Stat read_stat(int folder, const char *id) {
    char path[NAME_MAX + sizeof "/stat"], text[1024] = "";
    snprintf(path, sizeof path, "%s/stat", id);
    int file = openat(folder, path, O_RDONLY);
    char *at = file >= 0 && read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (file >= 0)
        close(file);
    Stat stat = {.is_busy = !at || at[2] == 'R' || at[2] == 'D'};
    at = at ? at + strlen(") R") : NULL;
    for (int i = STATE + 1; at && i <= RESIDENT; i++)
        stat.field[i] = strtoll(at, &at, 10);
    return stat;
}

static const char *next_id(DIR *folder) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0]))
            return entry->d_name;
    return NULL;
}

// A process's own line speaks of its first thread, which shows no memory once it has ended.
static void add_threads(Stat *process, const char *id) {
    char path[NAME_MAX + sizeof "/proc//task"];
    snprintf(path, sizeof path, "/proc/%s/task", id);
    DIR *threads = opendir(path);
    for (const char *thread; (thread = next_id(threads));) {
        Stat stat = read_stat(dirfd(threads), thread);
        process->is_busy |= stat.is_busy;
        if (stat.field[RESIDENT] > process->field[RESIDENT])
            process->field[RESIDENT] = stat.field[RESIDENT];
    }
    if (threads)
        closedir(threads);
}

static bool is_users(DIR *folder, const char *name, const Rules *rules) {
    struct stat status;
    return fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_uid == (uid_t)rules->user;
}

static void add_process(Usage *usage, DIR *proc, const char *id) {
    Stat stat = read_stat(dirfd(proc), id);
    if (stat.field[THREADS] > 1)
        add_threads(&stat, id);
    for (int i = USER_TIME; i <= CHILDREN_SYSTEM_TIME; i++)
        usage->seconds += (double)stat.field[i] / (double)sysconf(_SC_CLK_TCK);
    usage->memory_bytes += stat.field[RESIDENT] * sysconf(_SC_PAGESIZE);
    usage->threads += (int)stat.field[THREADS];
    usage->is_busy |= stat.is_busy;
}

static double seconds_in(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

// Where the command has no user of its own, it has a /proc of its own.
Usage usage_now(const Rules *rules) {
    struct rusage dead;
    getrusage(RUSAGE_CHILDREN, &dead);
    Usage usage = {.seconds = seconds_in(dead.ru_utime) + seconds_in(dead.ru_stime)};
    DIR *proc = opendir("/proc");
    if (!proc)
        die("/proc cannot be read, so no limit could be kept");
    for (const char *id; (id = next_id(proc));)
        if (rules->user ? is_users(proc, id, rules) : strtol(id, NULL, 10) != getpid())
            add_process(&usage, proc, id);
    closedir(proc);
    return usage;
}

Strings leavings(const Rules *rules) {
    static const char *const shared[] = {"/tmp", "/var/tmp", "/dev/shm", "/run/lock"};
    Strings paths = {0};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        DIR *folder = opendir(shared[i]);
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (is_users(folder, entry->d_name, rules))
                push(&paths, kn_format("%s/%s", shared[i], entry->d_name));
        if (folder)
            closedir(folder);
    }
    return paths;
}

static int64_t counted;

static int count_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)path, (void)walk;
    counted += FILE_BYTES + (type == FTW_NS ? 0 : status->st_blocks * 512);
    return 0;
}

static int64_t bytes_in_leavings(const Rules *rules) {
    Strings paths = leavings(rules);
    counted = 0;
    for (int i = 0; i < paths.count; i++) {
        nftw(paths.at[i], count_file, 16, FTW_PHYS);
        kn_free((char *)paths.at[i]);
    }
    kn_free(paths.at);
    return counted;
}

int64_t disk_bytes(const Rules *rules) {
    struct statvfs disk;
    if (!rules->owns_tmp || statvfs("/tmp", &disk) != 0)
        return bytes_in_leavings(rules);
    return (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize +
                     (disk.f_files - disk.f_ffree) * FILE_BYTES);
}
