#include "pretend.h"

static double fake_time, fake_tick;

static double read_fake_clock(void) {
    return fake_time += fake_tick;
}

void use_fake_clock(double tick) {
    fake_time = 1000;
    fake_tick = tick;
    kn_set_clock(read_fake_clock);
}

void pass_time(double seconds) {
    fake_time += seconds;
}

void pretend(KnLaunch *launch, double seconds) {
    kn_launch_begin(launch);
    pass_time(seconds);
    kn_launch_end(launch);
}

KnTensor *hollow(KnShape shape) {
    KnTensor *t = kn_scope_alloc(sizeof *t);
    t->shape = shape;
    kn_contiguous_strides(shape, t->strides);
    return t;
}

void given_values(const char *name, const double *values, int count) {
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = kn_scope_format("%s%s%.12g", text, i ? ", " : "", values[i]);
    given("%s = [%s]", name, text);
}
