/// A model's state as a dict of tensors, and dicts of tensors as files. Include training.h.
///
///     bool saved = kn_save_file(kn_state_dict(model), "model.safetensors", NULL, 0, &error);
///
///     KnDict *state = kn_load_file("model.safetensors", &error);
///     bool loaded = state && kn_load_state_dict(model, state, &error);
///
/// What is wrong with a file or a dict is returned, never passed to kn_fail: the result is false or
/// NULL, and `error` is filled as by kn_file_error.
#pragma once

#include "metrics.h"

#include "formats/safetensors.h"

// Exercise: compare

/// Whether a and b have one dtype and shape, and the same bits in each element. So a NaN equals its
/// copy, and 0 is not -0. They may have any dtype, and be on different devices.
bool kn_same_bits(const KnTensor *a, const KnTensor *b);

/// Whether the tensors in `found` can be copied into those with the same names in `own`. The order
/// of the entries does not matter, nor do devices and strides.
///
/// If not, the error has `source` for its path, and names one entry that is at fault:
///   - It is in `found` only.
///   - Its shape or its dtype differs. The message has both shapes, or both dtypes.
///   - It is in `own` only. But a *tied* tensor, the same pointer under several of own's names,
///     needs just one of them in `found`: Python's safetensors saves it that way.
///   - It is tied in `own`, but in `found` its bits differ from those under one of its other names.
bool kn_check_state(const KnDict *own, const KnDict *found, const char *source, KnError *error);

// Exercise: state_dict

/// A new dict of the model's own parameters and buffers, with the names and order of PyTorch's
/// Module.state_dict. A tied tensor is there under each of its names. They are not copies.
KnDict *kn_state_dict(KnModule *model);

/// If kn_check_state passes, kn_copy from each tensor in `found` to its namesake in `own`.
/// Otherwise nothing changes, and the error is kn_check_state's.
///
/// A tensor in `found` may be its namesake itself, which is then not written. It shares no other
/// memory with those in `own`.
bool kn_restore_state(const KnDict *own, const KnDict *found, const char *source, KnError *error);

/// kn_restore_state into the model's state dict, with "load_state_dict" as the source. Like
/// Module.load_state_dict, but it converts no dtype and never loads a part.
///
/// Only elements change. So ties, devices, gradients and an optimizer's pointers all hold.
bool kn_load_state_dict(KnModule *model, const KnDict *state, KnError *error);

// Exercise: save_file

/// Writes the tensors, and `n_metadata` strings, with one kn_safetensors_write, whose result and
/// error it passes on. Like safetensors.torch.save_file.
///
/// The tensors may have any dtypes, strides and devices.
/// One that is contiguous and on the CPU is not copied.
bool kn_save_file(const KnDict *tensors, const char *path, const KnMetadata *metadata,
                  int n_metadata, KnError *error);

// Exercise: load_file

/// A new dict of the file's tensors whose names start with `prefix`, under the rest of their names,
/// in the file's order. Each is read straight into a new row-major CPU tensor. The others are not
/// read at all. NULL if a read fails.
KnDict *kn_read_tensors(const KnSafetensors *file, const char *prefix, KnError *error);

/// All the tensors in the file at `path`, which is closed again. NULL, with the reader's error, for
/// a bad file. Like safetensors.torch.load_file.
KnDict *kn_load_file(const char *path, KnError *error);
