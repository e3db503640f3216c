// What the grader and the warden send each other (warden.h).
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "warden.h"

#define GREETING "kindling warden\n"

enum { NO_FILE = -1, CHUNK = 64 << 10 };

static void put(FILE *stream, const void *data, size_t bytes) {
    if (fwrite(data, 1, bytes, stream) != bytes)
        die("cannot write a file for the sandbox: %s", strerror(errno));
}

static void get(FILE *stream, void *data, size_t bytes) {
    if (fread(data, 1, bytes, stream) != bytes)
        die("a file from the sandbox ends too soon: is the disk full?");
}

static void put_size(FILE *stream, int64_t size) {
    put(stream, &size, sizeof size);
}

static int64_t get_size(FILE *stream) {
    int64_t size;
    get(stream, &size, sizeof size);
    return size;
}

static void put_strings(FILE *stream, Strings list) {
    put_size(stream, list.count);
    for (int i = 0; i < list.count; i++) {
        put_size(stream, (int64_t)strlen(list.at[i]));
        put(stream, list.at[i], strlen(list.at[i]));
    }
}

static Strings get_strings(FILE *stream) {
    Strings list = {0};
    for (int64_t count = get_size(stream); list.count < count;) {
        size_t length = (size_t)get_size(stream);
        char *text = kn_alloc_zeroed(length + 1);
        get(stream, text, length);
        push(&list, text);
    }
    return list;
}

void send_order(FILE *stream, Order order) {
    put(stream, &order.rules, sizeof order.rules);
    put_strings(stream, order.argv);
    put_strings(stream, order.reads);
    put_strings(stream, order.writes);
}

Order receive_order(FILE *stream) {
    Order order;
    get(stream, &order.rules, sizeof order.rules);
    order.argv = get_strings(stream);
    order.reads = get_strings(stream);
    order.writes = get_strings(stream);
    return order;
}

void send_ending(FILE *stream, Ending ending) {
    put(stream, GREETING, sizeof GREETING);
    put(stream, &ending, sizeof ending);
}

bool receive_ending(FILE *stream, Ending *ending) {
    char greeting[sizeof GREETING];
    return fread(greeting, sizeof greeting, 1, stream) == 1 &&
           memcmp(greeting, GREETING, sizeof greeting) == 0 &&
           fread(ending, sizeof *ending, 1, stream) == 1;
}

static void pass_on(FILE *from, FILE *to, int64_t bytes) {
    char chunk[CHUNK];
    for (; bytes > 0; bytes -= CHUNK) {
        size_t size = (size_t)(bytes < CHUNK ? bytes : CHUNK);
        get(from, chunk, size);
        put(to, chunk, size);
    }
}

// A student's code may have left a pipe at the path, which must not block, or a link.
static FILE *open_regular(const char *path, struct stat *status) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 && fstat(file, status) == 0 && S_ISREG(status->st_mode))
        return fdopen(file, "rb");
    if (file >= 0)
        close(file);
    return NULL;
}

void send_file(FILE *stream, const char *path, int64_t most) {
    struct stat status;
    FILE *file = open_regular(path, &status);
    if (!file) {
        put_size(stream, NO_FILE);
        return;
    }
    int64_t size = status.st_size < most ? status.st_size : most;
    fseeko(file, status.st_size - size, SEEK_SET);
    put_size(stream, size);
    pass_on(file, stream, size);
    fclose(file);
}

void receive_file(FILE *stream, const char *path) {
    make_folder(folder_of(path));
    int64_t size = get_size(stream);
    if (size == NO_FILE)
        return;
    FILE *file = fdopen(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRWXU), "wb");
    if (!file)
        die("%s: %s", path, strerror(errno));
    pass_on(stream, file, size);
    if (fclose(file) != 0)
        die("%s: %s", path, strerror(errno));
}
