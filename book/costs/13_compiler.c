#include <dirent.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "13_compiler_stretch.h"
#include "compiler.h"
#include "costs.h"
#include "option.h"

static KnTensor *arithmetic(KnTensors in, void *context) {
    (void)context;
    KnTensor *x = in.at[0], *bias = in.at[1];
    KnTensor *h = kn_relu(kn_add_scalar(kn_mul_scalar(kn_add(x, bias), 0.5F), 1));
    h = kn_maximum(kn_sub(kn_mul(h, x), bias), x);
    return kn_add(kn_mul_scalar(kn_mul(h, h), 0.1F), x);
}

static KnTensor *curves(KnTensors in, void *context) {
    (void)context;
    KnTensor *x = in.at[0], *bias = in.at[1];
    KnTensor *h = kn_gelu(kn_add(kn_mul_scalar(x, 0.5F), bias));
    h = kn_tanh(kn_add_scalar(kn_mul(h, x), 1));
    return kn_add(kn_mul(kn_exp(kn_neg(h)), x), bias);
}

static KnTensor *call(KnTensors in, void *compiled) {
    return kn_call(compiled, in);
}

static void both_passes(KnFunction *f, void *context, KnTensors in, KnTensor *grad) {
    KnTensor *x = kn_set_requires_grad(kn_detach(in.at[0]), true);
    kn_backward_with(f(KN_TENSORS(x, in.at[1]), context), grad);
}

static void compare(const char *name, KnFunction *f, KnShape shape) {
    KnScope scope = kn_scope_open();
    KnTensor *x = kn_randn(shape), *grad = kn_randn(shape);
    KnTensors in = KN_TENSORS(x, kn_randn(KN_SHAPE(shape.size[1])));
    KnCompiled *compiled = kn_compile(f, NULL);
    both_passes(call, compiled, in, grad);
    kn_call(compiled, in);
    printf("%s, %s\n", name, kn_shape_text(shape).text);
    MEASURE("  eager", f(in, NULL));
    MEASURE("  compiled", kn_call(compiled, in));
    MEASURE("  eager, with backward", both_passes(f, NULL, in, grad));
    MEASURE("  compiled, with backward", both_passes(call, compiled, in, grad));
    kn_scope_close(scope);
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void grow(const char *label, KnFunction *f, void *context) {
    KnScope scope = kn_scope_open();
    int64_t builds = kn_jit_builds();
    double start = milliseconds();
    for (int rows = 1; rows <= 20; rows++)
        f(KN_TENSORS(kn_ones(KN_SHAPE(rows, 256)), kn_ones(KN_SHAPE(256))), context);
    printf("1 to 20 rows, %-24s %9.2f ms, %d builds\n", label, milliseconds() - start,
           (int)(kn_jit_builds() - builds));
    kn_scope_close(scope);
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

int main(void) {
    char cache[] = "build/jit-XXXXXX"; // empty, so that the first calls really compile
    kn_require(mkdtemp(cache), "costs", "cannot make %s", cache);
    kn_jit_configure((KnJitOptions){.folder = cache});
    compare("ten ops of arithmetic", arithmetic, KN_SHAPE(2000, 2000));
    compare("ten ops with gelu, tanh and exp", curves, KN_SHAPE(2000, 2000));
    compare("ten ops of arithmetic", arithmetic, KN_SHAPE(4, 4));
    KnCompiled *compiled = kn_compile(curves, NULL);
    grow("eager", curves, NULL);
    grow("compiled, first time", call, compiled);
    grow("compiled, again", call, compiled);
    grow("from the cache folder", call, kn_compile(curves, NULL));
    if (kn_option_stretch())
        measure_stretch();
    remove_folder(cache);
}
