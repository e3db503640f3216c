#include "openblas.h"

#include <dlfcn.h>

#include "error.h"
#include "option.h"

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

static void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                     const float *a, int a_stride, const float *b, int b_stride, float beta,
                     float *c, int c_stride);
static void (*set_threads)(int count);

static bool load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return false;
    *(void **)&sgemm = dlsym(library, "cblas_sgemm");
    *(void **)&set_threads = dlsym(library, "openblas_set_num_threads");
    return sgemm && set_threads;
}

bool load_openblas(void) {
    const char *path = kn_option("OPENBLAS", NULL);
    if (!path)
        return load("libopenblas.so.0") || load("libopenblas.dylib");
    if (load(path))
        return true;
    const char *cause = dlerror();
    kn_fail("speedrun", "OPENBLAS=%s is not an OpenBLAS library: %s", path,
            cause ? cause : "it has no cblas_sgemm");
}

void set_openblas_threads(int count) {
    set_threads(count);
}

static int form_of(KnMatrix m) {
    return m.across == 1 && m.down >= m.columns ? AS_IT_IS : TRANSPOSED;
}

static int stride_of(KnMatrix m) {
    return (int)(form_of(m) == AS_IT_IS ? m.down : m.across);
}

void openblas_multiply(const KnProduct *p) {
    sgemm(ROW_MAJOR, form_of(p->a), form_of(p->b), (int)p->c.rows, (int)p->c.columns,
          (int)p->a.columns, p->alpha, p->a.data, stride_of(p->a), p->b.data, stride_of(p->b),
          p->accumulate ? 1 : 0, p->c.data, (int)p->c.down);
}
