// A thread that waits at a barrier keeps its stack, and switching threads is switching stacks.
// POSIX's swapcontext would do, but makes a system call each time, and a kernel may switch millions
// of times. Here a switch pushes the registers that a call must preserve, and pops another's.
#include <stdlib.h>
#include <sys/mman.h>

#include "internal.h"
#include "sanitizer.h"

#ifdef KN_SANITIZE
// A kernel's variables are told from the host's memory by being on its fiber's stack. Newer
// sanitizers would move them elsewhere by default.
const char *__asan_default_options(void) {
    return "detect_stack_use_after_return=0";
}
#endif

void kn_switch_stacks(void **save, void *next) __asm__("kn_switch_stacks");

// clang-format off
#if defined(__x86_64__)
enum { SAVED_WORDS = 8, RETURN_WORD = 6 };
__asm__(".text\n.p2align 4\n.globl kn_switch_stacks\nkn_switch_stacks:\n"
        "pushq %rbp\n pushq %rbx\n pushq %r12\n pushq %r13\n pushq %r14\n pushq %r15\n"
        "movq %rsp, (%rdi)\n movq %rsi, %rsp\n"
        "popq %r15\n popq %r14\n popq %r13\n popq %r12\n popq %rbx\n popq %rbp\n"
        "ret\n");
#elif defined(__aarch64__)
enum { SAVED_WORDS = 20, RETURN_WORD = 1 };
#define EACH_PAIR(op)                                                                              \
    op " x29, x30, [sp, 0]\n"   op " x19, x20, [sp, 16]\n"  op " x21, x22, [sp, 32]\n"             \
    op " x23, x24, [sp, 48]\n"  op " x25, x26, [sp, 64]\n"  op " x27, x28, [sp, 80]\n"             \
    op " d8, d9, [sp, 96]\n"    op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n"            \
    op " d14, d15, [sp, 144]\n"
__asm__(".text\n.p2align 4\n.globl kn_switch_stacks\nkn_switch_stacks:\n"
        "sub sp, sp, 160\n" EACH_PAIR("stp")
        "mov x9, sp\n str x9, [x0]\n mov sp, x1\n"
        EACH_PAIR("ldp") "add sp, sp, 160\n"
        "mov x9, x30\n mov x30, xzr\n ret x9\n"); // a new fiber's stack trace ends at that 0
#else
#error "the emulator switches stacks on x86-64 and 64-bit Arm only"
#endif
// clang-format on

// Pages are touched only as they are used. Most of the room is for printing a stack trace.
enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10 };

struct KnFiber {
    void *stopped_at;
    const void *stack;
    size_t stack_bytes;
    KnFiber *next_idle;
};

static KnFiber host, *running = &host, *previous, *idle;
static void (*fiber_body)(void);

// AddressSanitizer must be told which stack is in use. In return it says where the host's is.
static void arrive(void *fake_stack) {
    __sanitizer_finish_switch_fiber(fake_stack, &previous->stack, &previous->stack_bytes);
}

static void enter_fiber(void) {
    arrive(NULL);
    fiber_body();
}

static KnFiber *new_fiber(void) {
    static KnFiber fibers[MOST_THREADS];
    static size_t count;
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANON, -1, 0);
    kn_require(guard != MAP_FAILED, "emulator", "out of memory for the threads' stacks");
    mprotect(guard, GUARD_BYTES, PROT_NONE);
    // Staggered, or the tops of all the stacks would compete for the same few lines of the cache.
    char *top = guard + GUARD_BYTES + STACK_BYTES - count % 32 * 64;
    uintptr_t *saved = (uintptr_t *)(void *)top - SAVED_WORDS;
    saved[RETURN_WORD] = (uintptr_t)enter_fiber;
    fibers[count] = (KnFiber){saved, guard + GUARD_BYTES, STACK_BYTES, NULL};
    return &fibers[count++];
}

KnFiber *kn_fiber_take(void (*body)(void)) {
    fiber_body = body;
    KnFiber *fiber = idle ? idle : new_fiber();
    idle = fiber->next_idle;
    return fiber;
}

void kn_fiber_give_back(KnFiber *fiber) {
    fiber->next_idle = idle;
    idle = fiber;
}

void kn_fiber_switch(KnFiber *fiber) {
    KnFiber *next = fiber ? fiber : &host;
    if (next == running)
        return;
    void *fake_stack = NULL;
    previous = running;
    running = next;
    __sanitizer_start_switch_fiber(&fake_stack, next->stack, next->stack_bytes);
    kn_switch_stacks(&previous->stopped_at, next->stopped_at);
    arrive(fake_stack);
}

bool kn_on_fiber_stack(uintptr_t address) {
    return address - (uintptr_t)running->stack < running->stack_bytes;
}
