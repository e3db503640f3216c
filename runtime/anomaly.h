/// Stops at the first NaN, and names the op that made it. Like torch.autograd.set_detect_anomaly.
///
///     kn_set_detect_anomaly(true);
///     kn_backward(kn_sum(kn_log(x), KN_ALL_DIMS, false));
///
///     kindling: nan: kn_log made the first NaN, in the forward pass. The kernel map wrote it
///     to out[1], from x = -0.5. The calls: main > kn_log > kn_raw_map
///
/// NAN=1 on make's command line turns it on from the start. It reads every float32 tensor of every
/// launch, so it is slow. The names come from the stack: link with -rdynamic, and compile with
/// -fno-optimize-sibling-calls, or some are missing.
#pragma once

#include <stdbool.h>

/// For this thread's launches. It stops through kn_fail, with KN_ANOMALY as the op.
void kn_set_detect_anomaly(bool enabled);

#define KN_ANOMALY "nan"
