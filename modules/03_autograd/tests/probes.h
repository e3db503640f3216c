// Ops whose rules the tests control, so that the graph can be tested before any real op exists.
#pragma once

#include "gradients.h"

/// How many times a rule of `weighted` has run.
extern int rule_calls;

/// weight * (the sum of the inputs), which have one shape. Its rule makes a new tensor for each.
KnTensor *weighted(double weight, KnTensors inputs);

/// A copy of x, recorded with any rule.
KnTensor *through(KnBackward *rule, KnTensor *x, KnTensors saved);

#define NOTHING_SAVED ((KnTensors){0})

/// A new tensor with each of t's values times `factor`, which may be written.
KnTensor *times(const KnTensor *t, double factor);

/// Two shapes that broadcast together.
void draw_broadcast_pair(KnShape *a, KnShape *b);

/// `shape` with drawn sizes set to 1 and drawn leading dimensions dropped.
KnShape draw_narrower(KnShape shape);
