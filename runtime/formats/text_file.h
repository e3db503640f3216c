/// A text that somebody wrote, as it would be had any editor saved it.
///
///     KnArray *file = kn_read_text_file("plays.txt", 1 << 30, &error);
///     KnByteSpan text = {file->data, (int64_t)file->bytes};
#pragma once

#include "formats/file.h"

/// kn_read_file, less a byte order mark at the start, and with each CRLF or lone CR as one LF.
///
/// NULL too if the file is not UTF-8 (the error gives the line), or holds a zero byte.
KnArray *kn_read_text_file(const char *path, int64_t limit, KnError *error);
