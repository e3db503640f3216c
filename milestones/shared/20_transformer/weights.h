/// A published model with its linear layers in the format that WEIGHTS= names.
///
///     KnModule *model = load_weights(&folder, weights_option());
#pragma once

#include "milestone.h"
#include "transformer.h"

typedef enum { FLOAT32_WEIGHTS, INT8_WEIGHTS, INT4_WEIGHTS, WEIGHTS_COUNT } Weights;

/// "float32", "int8" or "int4".
const char *weights_name(Weights weights);

/// Fails unless `name` is one of those.
Weights weights_named(const char *name);

/// WEIGHTS=, or float32. Fails if this build or this device cannot run it.
Weights weights_option(void);

/// The folder's model, on the CPU. Exits if it cannot be read.
///
/// In int8 and int4 the embedding stays in float32. So do a few columns of the head, if the last
/// norm makes those inputs far larger than the rest.
KnModule *load_weights(const KnModelFolder *folder, Weights weights);

/// What one token reads whole. Of an embedding it reads one row, and a tied head counts as "head".
int64_t streamed_bytes(KnModule *model);
