/// Counted objects, and the scopes that own them. This is Kindling's one rule of ownership:
///
///   - A new object (tensor, layer, optimizer...) belongs to the innermost open scope.
///   - Functions borrow their arguments.
///   - Whatever stores an object retains it, and releases it in its destructor.
///
///     KnScope scope = kn_scope_open();
///     KnTensor *y = kn_relu(kn_matmul(x, w));
///     return kn_scope_return(scope, y);   // frees the product; y is now the caller's
///
/// Scopes are per thread. With no scope open, a new object lives until the program ends.
#pragma once

#include <stddef.h>

/// Releases what `object` holds. It must not free the object itself.
typedef void KnDestructor(void *object);

/// The first member of every counted struct.
typedef struct KnObject {
    int references;
    KnDestructor *destroy;
    struct KnObject *next_dead;
} KnObject;

/// A zeroed struct of `bytes` that starts with a KnObject. Its one reference is the innermost
/// scope's. `destroy`, if not NULL, runs when the last reference goes.
__attribute__((returns_nonnull)) void *kn_object_new(size_t bytes, KnDestructor *destroy);

/// Adds a reference and returns the object. NULL is allowed.
void *kn_retain(void *object);

/// Drops a reference that kn_retain added. NULL is allowed. A chain of any length is released
/// without recursion.
void kn_release(void *object);

/// How many references there are. With 1, whoever holds it is the only one who can see the object.
int kn_references(const void *object);

/// Gives the innermost scope a new reference to an object, and returns the object.
void *kn_scope_keep(void *object);

/// `bytes` of zeros that go when the innermost scope closes: for a short-lived array or name. It is
/// not an object, so it cannot be retained or returned from its scope.
__attribute__((returns_nonnull)) void *kn_scope_alloc(size_t bytes);

/// A string that goes likewise, formatted as by printf.
__attribute__((returns_nonnull, format(printf, 1, 2))) char *kn_scope_format(const char *format,
                                                                             ...);

typedef struct {
    int depth;
    size_t first;
} KnScope;

KnScope kn_scope_open(void);

/// Releases all that the scope owns. It must be the innermost: close scopes on every path.
void kn_scope_close(KnScope scope);

/// Closes the scope, hands `object` (or NULL) to the scope around it, and returns the object.
void *kn_scope_return(KnScope scope, void *object);

/// Closes the scope and any left open inside it, and returns how many those were. For the code
/// that regains control after a fail handler's longjmp.
int kn_scope_unwind(KnScope scope);
