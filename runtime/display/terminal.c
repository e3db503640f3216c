#include "terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool kn_is_terminal(void) {
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(name && strcmp(name, "dumb") == 0);
}

int kn_terminal_width(void) {
    struct winsize size;
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col : 80;
}

const char *kn_style(KnStyle style) {
    static const char *const sequences[] = {
        [KN_PLAIN] = "\033[0m", [KN_BOLD] = "\033[1m",   [KN_DIM] = "\033[2m",
        [KN_RED] = "\033[31m",  [KN_GREEN] = "\033[32m", [KN_YELLOW] = "\033[33m",
        [KN_CYAN] = "\033[36m",
    };
    const char *no_color = getenv("NO_COLOR");
    return kn_is_terminal() && !(no_color && *no_color) ? sequences[style] : "";
}

static int filled_columns(double fraction, int width) {
    if (fraction >= 1)
        return width;
    if (fraction > 0)
        return (int)fmin(fmax(round(fraction * width), 1), width - 1);
    return 0;
}

KnBar kn_bar(double fraction, int width) {
    KnBar bar = {""};
    width = width < KN_MAX_BAR_WIDTH ? width : KN_MAX_BAR_WIDTH;
    int filled = filled_columns(fraction, width);
    char *end = bar.text;
    for (int i = 0; i < width; i++)
        end = stpcpy(end, i < filled ? "█" : "░");
    return bar;
}
