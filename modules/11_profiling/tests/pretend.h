/// A clock that moves only when a test says so, and launches with no kernel behind them.
#pragma once

#include "profiling.h"
#include "test.h"

/// From here on kn_now starts at 1000, and goes up by `tick` at each reading.
void use_fake_clock(double tick);
void pass_time(double seconds);

/// A launch of `kernel`, whose arguments are INPUT("a", a), OUTPUT("out", out) or VALUE("n", &n).
#define LAUNCH(kernel, ...)                                                                        \
    (&(KnLaunch){kernel, (KnArgument[]){__VA_ARGS__},                                              \
                 .n_arguments = KN_COUNT(KnArgument, __VA_ARGS__)})
#define INPUT(name, t) ((KnArgument){name, .tensor = (t)})
#define OUTPUT(name, t) ((KnArgument){name, .tensor = (t), .written = true})
#define VALUE(name, address) ((KnArgument){name, .value = (address)})

/// Shows the observers a launch that takes so long on the fake clock.
void pretend(KnLaunch *launch, double seconds);

/// A row-major float32 tensor of this shape with no storage, so of any size.
KnTensor *hollow(KnShape shape);

/// For results in double, which may differ by rounding alone.
#define PRECISE ((Tolerance){1e-12, 1e-9})
#define expect_precise(got, want) check_number(SITE(#got), got, want, PRECISE)

/// Adds `name` and `count` values to what a failure shows.
void given_values(const char *name, const double *values, int count);
