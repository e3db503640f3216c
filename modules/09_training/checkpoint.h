/// Checkpoints: one safetensors file from which a run continues as if it had never stopped. Include
/// training.h. kn_fit saves and loads them for you; to use a trained model, you need only this:
///
///     if (!kn_load_weights(model, "run.safetensors", &error))
///         fprintf(stderr, "%s\n", error.message);
///
/// The names below are a stored format (docs/checkpoints.md): your files open with anyone's code.
/// Each single number is a scalar on the CPU. A bool is an int64 that is 0 or 1, and a uint64_t is
/// the int64 with the same bits. Errors are returned as in state.h, and name the file.
#pragma once

#include "state.h"
#include "trainer.h"

/// A checkpoint's metadata has this version under this key.
#define KN_CHECKPOINT_KEY "kindling.checkpoint"
#define KN_CHECKPOINT_VERSION "1"

// Exercise: settings

/// A new dict, in any order, of the choices that must be the same for a run to continue:
///
///     name                                   dtype    from
///     batch_size, shuffle, drop_last, seed   int64    the loader's options
///     dataset_length                         int64    the loader's dataset
///     micro_batches                          int64    the trainer's options
///     max_grad_norm                          float64  the recipe
///     schedule.warmup_steps                  int64    the recipe's schedule
///     schedule.total_steps                   int64
///     schedule.min_factor                    float64
///     slot.S.group                           int64    each slot S of the optimizer, from 0
///     slot.S.parameter                       int64    its parameter's place in kn_parameters
///     group.G.lr                             float64  each group G, from 0
///
/// A group whose method's `update` is kn_sgd_update or kn_adam_update also has each field of its
/// KnSgdOptions or KnAdamOptions, as group.G.momentum and so on. Their doubles are float64.
KnDict *kn_run_settings(const KnTrainer *trainer);

// Exercise: checkpoint

/// A new dict, in any order, of all that a checkpoint holds:
///
///     model.NAME               each entry of kn_state_dict, itself and not a copy
///     optimizer.NAME           each entry of kn_optimizer_state, likewise
///     settings.NAME            each entry of kn_run_settings
///     step                     int64: trainer->step, which is also the schedule's position
///     data.epoch, data.batch   int64: the loader's position
///     rng.seed, rng.offset     int64: the default generator's state
KnDict *kn_checkpoint_dict(const KnTrainer *trainer);

/// kn_save_file for that dict, with the version as its only metadata. It changes no later step.
bool kn_save_checkpoint(const KnTrainer *trainer, const char *path, KnError *error);

// Exercise: resume

/// Puts the model, the optimizer, the loader, the step and the default generator back as they were
/// when the checkpoint was saved. The trainer may be new or used, on any device, and of any length.
///
/// On an error none of them has changed. Beyond the reader's own errors:
///   - The file has no version, or any other text for one, which is then in the message.
///   - It fails kn_check_state against this trainer's kn_checkpoint_dict.
///   - A setting's bits differ from this trainer's. The message has its name and both values,
///     each in digits that read back as exactly what is stored. So an int64 is as by %lld, and for
///     a float64 %.17g will do.
///   - step, data.epoch or data.batch is negative, or data.batch is above kn_loader_length. The
///     message has that name.
bool kn_load_checkpoint(KnTrainer *trainer, const char *path, KnError *error);

/// Loads the model alone, as kn_load_state_dict does, from either kind of file. One with no version
/// is a plain state dict. From a checkpoint it reads only the entries under "model.", and it
/// refuses another version as kn_load_checkpoint does.
bool kn_load_weights(KnModule *model, const char *path, KnError *error);
