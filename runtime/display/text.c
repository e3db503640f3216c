#include "text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    uint32_t code; ///< 0 for a byte that starts no valid character
    int bytes;
} Character;

static Character decode(const char *text) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const Character stray = {0, 1};
    uint32_t code = (unsigned char)text[0];
    if (code < 0x80)
        return (Character){code, 1};
    if (code < 0xc0 || code > 0xf4)
        return stray;
    int bytes = 2 + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x7fU >> bytes;
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return stray;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[bytes] || code > 0x10ffff || surrogate ? stray
                                                                  : (Character){code, bytes};
}

static bool is_control(uint32_t code) {
    bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < ' ' || (code >= 0x7f && code < 0xa0) || reorders_text;
}

// wcwidth would need the process's locale to be changed, so these are the main ranges: combining
// accents, then Korean, Chinese, Japanese, full-width forms and emoji.
static int columns_of(uint32_t code) {
    static const struct {
        uint32_t first, last;
        int columns;
    } ranges[] = {{0x300, 0x36f, 0},   {0x1100, 0x115f, 2},  {0x2e80, 0xa4cf, 2},
                  {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},  {0xff00, 0xff60, 2},
                  {0xffe0, 0xffe6, 2}, {0x1f300, 0x3ffff, 2}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (code >= ranges[i].first && code <= ranges[i].last)
            return ranges[i].columns;
    return 1;
}

/// Fills `shown` with as much of `text` as fits, and returns whether that was all of it.
static bool take(KnText *shown, const char *text, int columns) {
    *shown = (KnText){.columns = 0};
    for (size_t length = 0; *text;) {
        Character next = decode(text);
        int width = columns_of(next.code);
        if (shown->columns + width > columns || length + next.bytes + sizeof "…" > KN_TEXT_SIZE)
            return false;
        if (is_control(next.code)) {
            shown->text[length++] = strchr("\t\r\n", *text) ? ' ' : '?';
        } else {
            memcpy(shown->text + length, text, next.bytes);
            length += next.bytes;
        }
        shown->columns += width;
        text += next.bytes;
    }
    return true;
}

KnText kn_text(const char *text, int columns) {
    KnText shown;
    text = text ? text : "";
    if (!take(&shown, text, columns) && columns > 0) {
        take(&shown, text, columns - 1);
        memcpy(shown.text + strlen(shown.text), "…", sizeof "…");
        shown.columns++;
    }
    return shown;
}

void kn_print_padded(const char *text, int columns) {
    KnText shown = kn_text(text, columns);
    printf("%s%*s", shown.text, columns - shown.columns, "");
}

int kn_widest(const char *const *texts, int count, int limit) {
    int widest = 0;
    for (int i = 0; texts && i < count; i++) {
        int columns = kn_text(texts[i], limit).columns;
        widest = columns > widest ? columns : widest;
    }
    return widest;
}
