/// The workloads: those of workloads.json, one for each case of ops.json, and the published models.
///
/// Each has a "name", a "group" and a "kind". A name may have parts, as add/large/strided/forward.
#pragma once

#include "fields.h"

/// The workloads that `words` asks for, by name. Words are separated by commas or spaces, and
/// each is a group, a name, or the first parts of some names. Fails on one that matches nothing.
json_t *choose_workloads(const char *words);
