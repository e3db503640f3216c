/// Dicts, files and errors for this module's tests.
#pragma once

#include "gradients.h"
#include "training.h"

#define PYTORCH_FILE "modules/09_training/tests/pytorch.safetensors"
#define VERSION_1_FILE "modules/09_training/tests/version-1.safetensors"

/// KnDict *state = dict_of("weight", w, "bias", b). The list ends at a NULL, which the macro adds.
#define dict_of(...) dict_from((const void *[]){__VA_ARGS__, NULL})
KnDict *dict_from(const void *const *pairs);

/// A new dict like this one, but with `t` under `name`, or without `name` if t is NULL.
KnDict *changed(const KnDict *dict, const char *name, KnTensor *t);

/// The names in order, with spaces between them.
const char *names_of(const KnDict *dict);

/// The entry, which must be there.
KnTensor *entry(const KnDict *dict, const char *name);

/// Scalars on the CPU.
KnTensor *int_scalar(int64_t value);
KnTensor *real_scalar(double value);

/// Copies of the tensors, on the CPU.
KnDict *copies_of(const KnDict *dict);

/// Copies of all that a run changes, under their names in a checkpoint.
KnDict *snapshot(const KnTrainer *trainer);

/// The same names in any order, and the same bits under each, wherever they lie.
#define expect_dict(got, want) check_dict(SITE(#got), got, want)
void check_dict(Site site, const KnDict *got, const KnDict *want);

/// The dict that `call` returns, which must be all that the call leaves in its caller's scope.
#define only_result(call) (begin_result(), end_result(SITE(#call), call))
void begin_result(void);
KnDict *end_result(Site site, KnDict *result);

/// Where the tests have errors written. Using it clears it.
KnError *fresh_error(void);

/// The call, which was given fresh_error(), must return true or a pointer.
#define expect_success(call) check_success(SITE(#call), call)
void check_success(Site site, bool succeeded);

/// The call, which was given fresh_error(), must return false or NULL, and mention this. Only the
/// text after "path: " is searched, since a scratch folder's name could hold anything.
#define expect_error(call, mention) (check_refusal(SITE(#call), call), expect_mention(mention))
#define expect_mention(mention) check_mention(SITE("the error"), mention)
void check_refusal(Site site, bool succeeded);
void check_mention(Site site, const char *mention);

/// The error's path must end with `name`, a string literal.
#define expect_error_from(call, name) (check_refusal(SITE(#call), call), expect_path(name))
#define expect_path(name) check_path(SITE("the error"), name ": ")
void check_path(Site site, const char *ending);

/// The text after the error's path must have a number that reads back as exactly `value`.
#define expect_real_mention(value) check_real_mention(SITE("the error"), value)
void check_real_mention(Site site, double value);

/// A safetensors file in the scratch folder, written without waiting for the disk. `version` may be
/// NULL. Returns its path.
const char *file_of(const char *name, const KnDict *tensors, const char *version);

/// Cuts the last byte off a file, and returns its path.
const char *cut_short(const char *path);

/// A file's tensors, read without the code under test.
KnDict *contents_of(const char *path);
