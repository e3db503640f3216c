/// Colour, width and bars for stdout. Off a terminal, the same calls give plain text.
///
///     printf("%s%s%s\n", kn_style(KN_GREEN), kn_bar(0.6, 10).text, kn_style(KN_PLAIN));
#pragma once

#include <stdbool.h>

/// Whether stdout is a terminal that understands escape sequences: TERM is not "dumb".
bool kn_is_terminal(void);

/// The columns of the terminal on stdout, or 80 if there is none.
int kn_terminal_width(void);

typedef enum { KN_PLAIN, KN_BOLD, KN_DIM, KN_RED, KN_GREEN, KN_YELLOW, KN_CYAN } KnStyle;

/// The escape sequence that turns `style` on; KN_PLAIN turns them all off. It is "" unless
/// kn_is_terminal() holds and NO_COLOR is unset or empty.
const char *kn_style(KnStyle style);

enum { KN_MAX_BAR_WIDTH = 100 };

typedef struct {
    char text[KN_MAX_BAR_WIDTH * (sizeof "█" - 1) + 1];
} KnBar;

/// "██████░░░░" in `width` columns, at most KN_MAX_BAR_WIDTH. It is full only when `fraction`
/// reaches 1 and, given two columns, empty only at 0. NaN counts as 0.
KnBar kn_bar(double fraction, int width);
