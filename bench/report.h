/// What `make bench` prints.
#pragma once

#include "fields.h"

/// Adds the rates that follow from a result of run_contest, and prints it.
void report(const json_t *work, json_t *result);

/// Prints the geometric means of the ops' ratios, if any have one. Both arguments go by name.
void report_means(json_t *workloads, const json_t *results);
