// What `make debug` needs inside the test program.
#include "internal.h"
#include "option.h"

// The debugger calls this one, and stops in that one.
void print_tensor(const char *name, KnTensor *t);
void a_check_failed(void);

bool is_debugged(void) {
    return kn_option("DEBUG", NULL) != NULL;
}

__attribute__((used)) void print_tensor(const char *name, KnTensor *t) {
    size_t length = strlen(note->given);
    char kept[sizeof note->given];
    memcpy(kept, note->given, length + 1);
    forget_given();
    shown(name, t);
    fputs(note->given, stdout);
    memcpy(note->given, kept, length + 1);
}

__attribute__((noinline)) void a_check_failed(void) {
    __asm__ volatile("");
}

void show_debugger_the_failure(void) {
    if (!is_debugged())
        return;
    printf("\nThe check at %s:%d has failed.\n%s%s\n\n", note->file, note->line, note->given,
           note->message);
    a_check_failed();
}
