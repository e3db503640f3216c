#include "progress.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "clock.h"
#include "terminal.h"
#include "text.h"

static const double REDRAW_SECONDS = 0.1;
static const char ERASE_TO_END[] = "\033[K";

static double fraction_done(const KnProgress *progress) {
    if (progress->done >= progress->total)
        return 1;
    return progress->done > 0 ? (double)progress->done / (double)progress->total : 0;
}

static KnText duration(const char *format, double seconds) {
    char amount[32];
    char text[64];
    int whole = (int)fmin(round(seconds), 1e9);
    if (whole < 60)
        snprintf(amount, sizeof amount, "%.*f s", whole < 10 ? 1 : 0, seconds);
    else if (whole < 3600)
        snprintf(amount, sizeof amount, "%d min %02d s", whole / 60, whole % 60);
    else
        snprintf(amount, sizeof amount, "%d h %02d min", whole / 3600, whole / 60 % 60);
    snprintf(text, sizeof text, format, amount);
    return kn_text(text, sizeof text);
}

static KnText time_left(const KnProgress *progress, double time) {
    double steps = (double)(progress->done - progress->first);
    double left = (double)(progress->total - progress->done);
    if (steps <= 0 || left <= 0)
        return kn_text("", 0);
    return duration("  %s left", (time - progress->first_at) / steps * left);
}

// The last column stays free, because some terminals wrap as soon as it is written.
static void draw(const KnProgress *progress, KnText time) {
    int width = progress->in_place ? kn_terminal_width() - 1 : KN_TEXT_SIZE;
    double fraction = fraction_done(progress);
    KnBar bar = kn_bar(fraction, width >= 79 ? 20 : width / 6);
    char line[4 * KN_TEXT_SIZE];
    snprintf(line, sizeof line, "%s  %s %3d%%%s%s%s", kn_text(progress->label, width / 3).text,
             bar.text, (int)(100 * fraction), *progress->status ? "  " : "", progress->status,
             time.text);
    if (progress->in_place)
        printf("\r%s%s", kn_text(line, width).text, ERASE_TO_END);
    else
        puts(kn_text(line, width).text);
    fflush(stdout);
}

static bool is_due(KnProgress *progress, double time) {
    if (progress->in_place)
        return time - progress->drawn_at >= REDRAW_SECONDS;
    int before = progress->quarters;
    progress->quarters = (int)fmax(before, 4 * fraction_done(progress));
    return progress->quarters > before && progress->quarters < 4;
}

KnProgress kn_progress_start(const char *label, int64_t total) {
    return (KnProgress){.label = label,
                        .total = total,
                        .first = -1,
                        .started = kn_now(),
                        .drawn_at = -INFINITY,
                        .in_place = kn_is_terminal()};
}

void kn_progress_update(KnProgress *progress, int64_t done, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(progress->status, sizeof progress->status, format, args);
    va_end(args);
    double time = kn_now();
    progress->done = done;
    if (progress->first < 0) {
        progress->first = done;
        progress->first_at = time;
    }
    if (is_due(progress, time)) {
        draw(progress, time_left(progress, time));
        progress->drawn_at = time;
    }
}

void kn_progress_clear(KnProgress *progress) {
    if (progress->in_place)
        printf("\r%s", ERASE_TO_END);
    fflush(stdout);
    progress->drawn_at = -INFINITY;
}

void kn_progress_finish(KnProgress *progress) {
    draw(progress, duration("  in %s", kn_now() - progress->started));
    if (progress->in_place)
        putchar('\n');
}
