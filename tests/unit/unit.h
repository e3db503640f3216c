/// What the runtime's unit tests share. Each NAME_test.c defines add_tests and runs from the
/// repository's root, one process a test, inside a scope; bytes left live afterwards fail it.
#pragma once

#include <check.h>
#include <stddef.h>

void add_tests(TCase *tests);

/// `name` inside a folder that is made for this test and removed after it. Valid until then.
const char *scratch_path(const char *name);

/// Writes a file there and returns its path.
const char *scratch_file(const char *name, const void *bytes, size_t size);

#define ck_assert_contains(text, part)                                                             \
    ck_assert_msg(strstr(text, part) != NULL, "\"%s\" lacks \"%s\"", text, part)
