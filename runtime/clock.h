/// The clock for anything that is timed.
///
///     double start = kn_now();
///     work();
///     double seconds = kn_now() - start;
///
/// Tests put a clock of their own in its place, so that no grade depends on a machine's speed.
#pragma once

/// Seconds since some fixed moment. It never goes back.
double kn_now(void);

typedef double KnClock(void);

/// Makes kn_now call `clock`, on every thread. NULL goes back to the real one.
void kn_set_clock(KnClock *clock);
