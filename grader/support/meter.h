/// Measures the calls that a test makes into a module, and none of the test's own work. The
/// grader puts METER at the top of a wrapper around each of the module's functions.
#pragma once

#include <stdbool.h>

bool start_meter(void);
void stop_meter(const bool *started);

/// Measures from here to the end of the function, unless an outer call is being measured.
#define METER __attribute__((cleanup(stop_meter), unused)) const bool meter_started = start_meter()
