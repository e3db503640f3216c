/// Small models and runs for this module's tests.
#pragma once

#include "dicts.h"

enum { PAD = KN_IGNORE_INDEX, MOST_CALLS = 16 };

/// Whether to skip this seeded case. A whole run is slow under the sanitizers, and a save waits for
/// the disk, so those tests keep `kept` cases (an even number), spread out and on both devices.
bool skip_case(int kept);

/// What a probe noticed during one forward call.
typedef struct {
    bool training, recording;
    int64_t live_bytes, rows;
    double first; ///< x's first element
} Call;

/// The model w * x, whose one parameter is the scalar "w".
typedef struct {
    KnModule module;
    KnTensor *w;
    int n_calls;
    Call calls[MOST_CALLS];
} Probe;

Probe *probe_new(double w);

/// Plain gradient descent on all of a model.
KnOptimizer *descent(KnModule *model, double lr);

/// A loader, in order, on the test's device.
KnLoader *loader_of(KnTensor *x, KnTensor *y, int64_t batch_size);

/// Options that train a probe on x = 0, 1, 2, ... with y = x, by the MSE. They lack a length.
KnTrainerOptions probe_options(Probe *probe, int64_t examples, int64_t batch_size);

/// Linear(3, 4), tanh, Linear(4, 3), on the test's device.
KnModule *network(void);

/// Classes from 0 to classes - 1, about a quarter of them padding.
KnTensor *draw_targets(KnShape shape, int64_t classes);

/// Any dtype, shape and layout, with drawn bits in a type that `get` cannot read.
KnTensor *draw_any(Layout layout);

/// network(), with the weights of the current TORCH case.
KnModule *torch_network(void);

/// The run that the current TORCH case describes, six steps long.
KnTrainerOptions torch_options(void);

/// Checks the model's parameters, or their gradients, against the case's "out.NAME".
void expect_torch_parameters(KnModule *model, bool gradients);

/// A run on 2 × 2 images with dropout, crops and flips, a buffer and two groups of parameters.
typedef struct {
    int64_t examples, hidden;
    KnLoaderOptions loader;
    int micro_batches;
    KnRecipe recipe;
    double lr;
    KnAdamOptions adam; ///< for group 0
    KnSgdOptions sgd;   ///< for group 1
    bool all_sgd;       ///< group 0 uses `sgd` too
    bool swapped;       ///< two parameters of one shape change places in group 1
} Setup;

Setup usual_setup(void);
Setup draw_setup(void);

/// The data is always the same, and the weights come from the default generator.
KnTrainerOptions options_for(Setup setup, int64_t steps);
