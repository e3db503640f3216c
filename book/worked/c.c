#include "data.h"
#include "worked.h"

static void arrays(void) {
    float matrix[] = {1, 2, 3, 4, 5, 6}; // (2, 3)
    const float *row = matrix + 3;       // row 1
    float last = row[2];

    says("Here `last` is %g", last);
}

static void numbers(void) {
    int n = 10, size = 4;
    says("-7 / 2 is %d and -7 %% 2 is %d", -7 / 2, -7 % 2);
    says("%d things in groups of %d make %d groups", n, size, (n + size - 1) / size);

    float narrow = 0;
    double wide = 0;
    for (int i = 0; i < 1000000; i++) {
        narrow += 0.1F;
        wide += 0.1F;
    }

    says("`wide` ends at %.0f, and `narrow` at %.0f", wide, narrow);
}

static void structs(void) {
    KnShape shape = KN_SHAPE(2, 3);
    KnShape wider = shape;
    wider.size[1] = 7; // shape is still (2, 3)

    says("shape is still %s", kn_shape_text(shape).text);
    HOLDS(!kn_shape_equal(shape, wider));

    KnTensor *t = kn_tensor((float[]){1, 2, 3}, KN_SHAPE(3), KN_FLOAT32);
    KnLoaderOptions options = {.batch_size = 32, .shuffle = true}; // drop_last is false

    HOLDS(kn_at(t, KN_INDEX(2)) == 3 && !options.drop_last);
}

typedef double Formula(double x, void *context);

static double scale(double x, void *context) {
    const double *factor = context;
    return *factor * x;
}

static double twice(Formula *f, double x, void *context) {
    return f(f(x, context), context);
}

void work(void) {
    arrays();
    numbers();
    structs();
    double factor = 3;
    says("factor of %g, `twice(scale, 2, &factor)` is %g", factor, twice(scale, 2, &factor));
}
