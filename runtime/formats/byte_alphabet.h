/// How tokenizer.json spells bytes, for its reader and its writer. JSON holds only characters, so
/// each byte has a visible one: 33-126, 161-172 and 174-255 keep their code points, and the other
/// 68 take those from U+0100 on, in order. A space is U+0120, which looks like a G with a dot.
#pragma once

enum { KN_ALPHABET_END = 256 + 68 };

static inline int kn_letter_of_byte(int byte) {
    if (byte <= 32)
        return 256 + byte;
    if (byte >= 127 && byte <= 160)
        return 256 + 33 + (byte - 127);
    return byte == 173 ? KN_ALPHABET_END - 1 : byte;
}
