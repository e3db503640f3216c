/// Does a piece of work in a process of its own. The grader frees nothing and dies at any error, so
/// this is what lets it mark a class, whatever one submission makes it read.
#pragma once

#include <jansson.h>

/// Its temporary paths are in `folder`, which is removed afterwards.
typedef json_t *Work(const void *context, const char *folder);

/// What the work returned; or NULL, with the reason in `problem`. Any thread may call it.
json_t *work_apart(Work *work, const void *context, const char **problem);
