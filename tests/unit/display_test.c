// Styles, bars, text, progress bars and plots, on a pseudo-terminal and off one.
#include <fcntl.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "display/plot.h"
#include "display/progress.h"
#include "display/terminal.h"
#include "display/text.h"
#include "formats/file.h"
#include "process.h"
#include "runtime.h"
#include "unit.h"

static void redirect_output(int descriptor) {
    ck_assert_int_ge(descriptor, 0);
    fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
    dup2(descriptor, STDERR_FILENO);
    close(descriptor);
}

/// Sends stdout and stderr to an empty file, for captured() to read.
static void capture(void) {
    redirect_output(open(scratch_path("output"), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600));
}

static const char *read_text(const char *path) {
    KnError error;
    KnArray *file = kn_read_file(path, 1 << 24, &error);
    ck_assert_msg(file, "%s", error.message);
    return file->data;
}

static const char *captured(void) {
    fflush(stdout);
    return read_text(scratch_path("output"));
}

/// Makes stdout a terminal, and returns the end at which its text comes out.
static int use_terminal(unsigned short columns) {
    int screen = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    redirect_output(open(ptsname(screen), O_RDWR | O_NOCTTY));
    ioctl(STDOUT_FILENO, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = columns});
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    return screen;
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

/// In characters, without the sequence that erases the rest of a line.
static int longest_line(const char *text) {
    int longest = 0, length = 0;
    for (; *text; text++) {
        if (*text == '\r' || *text == '\n')
            length = 0;
        else if (strncmp(text, "\033[K", 3) == 0)
            text += 2;
        else
            length += (*text & 0xc0) != 0x80;
        longest = length > longest ? length : longest;
    }
    return longest;
}

START_TEST(styles_need_a_willing_terminal) {
    capture();
    ck_assert_str_eq(kn_style(KN_RED), "");
    ck_assert_int_eq(kn_terminal_width(), 80);
    use_terminal(53);
    ck_assert_str_eq(kn_style(KN_RED), "\033[31m");
    ck_assert_int_eq(kn_terminal_width(), 53);
    setenv("NO_COLOR", "1", 1);
    ck_assert_str_eq(kn_style(KN_RED), "");
    unsetenv("NO_COLOR");
    setenv("TERM", "dumb", 1);
    ck_assert_str_eq(kn_style(KN_RED), "");
}

START_TEST(a_bar_is_full_only_at_one_and_empty_only_at_zero) {
    ck_assert_int_eq(strcmp(kn_bar(0.6, 10).text, "██████░░░░"), 0);
    const double fractions[] = {-1, NAN, 0, 1e-9, 0.999, 1, INFINITY};
    const int filled[] = {0, 0, 0, 1, 3, 4, 4};
    for (int i = 0; i < 7; i++)
        ck_assert_int_eq(occurrences(kn_bar(fractions[i], 4).text, "█"), filled[i]);
    ck_assert_int_eq(occurrences(kn_bar(1, 5000).text, "█"), KN_MAX_BAR_WIDTH);
}

START_TEST(text_is_cleaned_and_cut_between_characters) {
    const char *const cases[][2] = {{"naïve", "naïve"},      {"abcdefg", "abcde…"},
                                    {"日本語で", "日本…"},   {"a\nb\033c", "a b?c"},
                                    {"\xff\xe6\x97", "???"}, {"\xc0\xaf\xc2\x9b", "???"},
                                    {"\xed\xa0\x80", "???"}, {NULL, ""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        KnText shown = kn_text(cases[i][0], 6);
        ck_assert_str_eq(shown.text, cases[i][1]);
    }
    ck_assert_int_eq(kn_text("日本語で", 6).columns, 5);
}

START_TEST(random_bytes_become_text_that_needs_no_more_cleaning) {
    char bytes[2000];
    for (int trial = 0; trial < 300; trial++) {
        KnRandom random = {.seed = (uint64_t)trial};
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(1 + kn_random_below(random, (int64_t)i, 255));
        bytes[6 * trial + 1] = '\0';
        KnText once = kn_text(bytes, 3 * trial);
        KnText twice = kn_text(once.text, 3 * trial);
        ck_assert_int_le(once.columns, 3L * trial);
        ck_assert_str_eq(once.text, twice.text);
    }
}

static void run_progress(int64_t from, int64_t total) {
    KnProgress progress = kn_progress_start("training a network", total);
    for (int64_t step = from; step <= total; step++)
        kn_progress_update(&progress, step, "step %lld\n", (long long)step);
    kn_progress_finish(&progress);
}

START_TEST(progress_off_a_terminal_is_four_plain_lines) {
    capture();
    run_progress(1, 10000);
    const char *text = captured();
    ck_assert_int_eq(occurrences(text, "\n"), 4);
    ck_assert_ptr_null(strpbrk(text, "\r\033"));
    ck_assert_contains(text, " 50%  step 5000 ");
    ck_assert_contains(text, "100%  step 10000 ");
    ck_assert_int_eq(occurrences(text, " left\n"), 3);
}

START_TEST(progress_may_be_resumed_or_empty) {
    capture();
    run_progress(80, 100);
    run_progress(1, 0);
    ck_assert_int_eq(occurrences(captured(), "\n"), 3);
    ck_assert_int_eq(occurrences(captured(), "100%"), 2);
}

START_TEST(progress_stays_on_one_line_of_a_narrow_terminal) {
    int screen = use_terminal((unsigned short)(4 + 12 * _i));
    run_progress(1, 3);
    fflush(stdout);
    char text[4096] = "";
    for (size_t length = 0; !strchr(text, '\n'); length++)
        ck_assert_int_eq(read(screen, text + length, 1), 1);
    ck_assert_int_ge(occurrences(text, "\033[K"), 2);
    ck_assert_int_lt(longest_line(text), 4L + 12L * _i);
}

START_TEST(progress_waits_between_redraws) {
    use_terminal(80);
    KnProgress progress = kn_progress_start("x", 10);
    double future = progress.drawn_at = progress.started + 1e6;
    kn_progress_update(&progress, 1, "a");
    ck_assert(progress.drawn_at == future);
    kn_progress_clear(&progress);
    kn_progress_update(&progress, 2, "b");
    ck_assert(progress.drawn_at >= progress.started && progress.drawn_at < future);
}

START_TEST(bars_grow_both_ways_from_zero) {
    capture();
    kn_plot_bars((KnBarPlot){.labels = (const char *[]){"up", "down", "none"},
                             .values = (double[]){3, -1, NAN},
                             .count = 3});
    ck_assert_int_eq(occurrences(captured(), "█"), 68);
    ck_assert_contains(captured(), "\ndown  █████████████████ -1\n");
    ck_assert_contains(captured(), "\nup                     █");
}

START_TEST(a_small_heat_map_is_a_table) {
    capture();
    const char *names[] = {"cat", "dog"};
    kn_plot_heat_map((KnHeatMap){.values = (float[]){40, 0, 10, 30},
                                 .rows = 2,
                                 .columns = 2,
                                 .row_labels = names,
                                 .column_labels = names,
                                 .numbers = true});
    ck_assert_str_eq(captured(), "\n    cat dog\ncat  40█  · \ndog  10░ 30▓\n");
}

START_TEST(points_land_where_the_box_puts_them) {
    capture();
    KnSeries corners[] = {{.x = (double[]){-1, 9}, .y = (double[]){5, 5}, .count = 2},
                          {.x = (double[]){1}, .y = (double[]){3}, .count = 1}};
    kn_plot_heat_map((KnHeatMap){.values = (float[]){1, 0},
                                 .rows = 2,
                                 .columns = 1,
                                 .box = {.left = -1, .right = 1, .bottom = 3, .top = 5},
                                 .series = corners,
                                 .n_series = 2});
    ck_assert_contains(captured(), " 5 │o ██");
    ck_assert_contains(captured(), "  x│\n       └");
    ck_assert_int_eq(occurrences(captured(), "o"), 1);
}

START_TEST(an_image_is_upright_over_its_caption) {
    capture();
    kn_plot_images((KnImageGrid){.pixels = (float[]){0, 4, 8, 16},
                                 .count = 1,
                                 .height = 2,
                                 .width = 2,
                                 .captions = (const char *[]){"four"}});
    ck_assert_str_eq(captured(), "\n\n  ░░\n▒▒██\nfour\n");
}

enum { N_KINDS = 4, MOST = 100 };

typedef struct {
    const char *text, *path;
    double first, step;
    int count;
    bool logarithmic;
} Sample;

/// Draws one kind of picture, with the sample's text in every place that takes text.
static bool draw(int kind, Sample sample) {
    static float cells[MOST * MOST];
    double values[MOST];
    const char *texts[MOST];
    for (int i = 0; i < MOST * MOST; i++) {
        values[i % MOST] = sample.first + sample.step * (i % MOST);
        cells[i] = (float)values[i % MOST];
        texts[i % MOST] = sample.text;
    }
    const char *text = sample.text, *path = sample.path;
    int n = sample.count;
    KnSeries series[] = {{text, values, values, texts, n, KN_LINE_AND_POINTS},
                         {text, NULL, (double[]){NAN}, NULL, 1, KN_LINE}};
    if (kind == 0)
        return kn_plot_lines((KnLinePlot){text, path, text, text, series, 2, sample.logarithmic,
                                          sample.logarithmic});
    if (kind == 1)
        return kn_plot_bars((KnBarPlot){text, path, text, texts, values, n});
    if (kind == 2)
        return kn_plot_heat_map((KnHeatMap){text, path, text, text, cells, n, n, texts, texts,
                                            .numbers = true, .series = series, .n_series = n % 2});
    return kn_plot_images((KnImageGrid){text, path, cells, n, 1 + n % 7, 3, texts, texts});
}

static void expect_picture(int kind, Sample sample) {
    capture();
    sample.path = sample.path ? sample.path : scratch_path("new/folder/picture.png");
    ck_assert_msg(draw(kind, sample), "%.2000s", captured());
    ck_assert_msg(!strstr(captured(), "Note:"), "%.2000s", captured());
    ck_assert_int_eq(strncmp(read_text(sample.path), "\x89PNG", 4), 0);
    ck_assert_int_eq(remove(sample.path), 0);
}

START_TEST(awkward_data_still_gives_a_picture) {
    const Sample samples[] = {{.count = 0},
                              {.count = 1},
                              {.count = 3, .first = NAN},
                              {.count = 2, .first = INFINITY},
                              {.count = 4, .first = 7, .logarithmic = true},
                              {.count = 5, .first = -1, .step = 1, .logarithmic = true},
                              {.count = 4, .first = -FLT_MAX, .step = FLT_MAX / 2},
                              {.count = 4, .first = 1e-30, .step = 1e-31}};
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
        expect_picture(_i, samples[i]);
}

START_TEST(a_hundred_long_names_fit_in_eighty_columns) {
    const char *name = "a name that goes on for a good deal longer than any line has room for, "
                       "and then goes on some more";
    expect_picture(_i, (Sample){.text = name, .count = MOST, .step = 1});
    ck_assert_int_le(longest_line(captured()), 80);
}

// gnuplot would run each of these commands in the current folder.
START_TEST(text_stays_text) {
    char *folder = realpath(scratch_path(""), NULL);
    const char *const texts[] = {"`touch ran`", "\"; system 'touch ran' #", "'\n!touch ran\nEND\\",
                                 "@x %n%s {/_^ \xff\033[2J"};
    int root = open(".", O_RDONLY);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        capture();
        ck_assert_int_eq(chdir(folder), 0);
        Sample sample = {texts[i], i % 2 ? "|touch ran" : "<`touch ran`", .count = 2, .step = 1};
        bool saved = draw(_i, sample) && remove(sample.path) == 0;
        bool ran = access("ran", F_OK) == 0;
        ck_assert_int_eq(fchdir(root), 0);
        ck_assert(saved && !ran);
        ck_assert_int_ge(occurrences(captured(), kn_text(texts[i], 80).text), 2);
        ck_assert_ptr_null(strchr(captured(), '\033'));
    }
    free(folder);
}

START_TEST(a_curve_is_drawn_with_its_axes_and_legend) {
    capture();
    KnSeries series = {.name = "falling", .y = (double[]){400, NAN, 300, 100}, .count = 4};
    kn_plot_lines((KnLinePlot){.x_label = "epoch", .series = &series, .n_series = 1});
    const char *const parts[] = {"falling", "epoch", "400", "***", "off the scale: 1"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        ck_assert_contains(captured(), parts[i]);
}

START_TEST(an_unwritable_path_is_a_note) {
    scratch_file("file", "", 0);
    capture();
    ck_assert(!draw(1, (Sample){.path = scratch_path("file/bars.png"), .count = 2}));
    ck_assert_contains(captured(), "Note: the picture was not saved: ");
}

START_TEST(without_gnuplot_there_is_one_note) {
    setenv("PATH", scratch_path("empty"), 1);
    capture();
    for (int kind = 0; kind < N_KINDS; kind++)
        ck_assert(!draw(kind, (Sample){"name", scratch_path("a.png"), .count = 4, .step = 1}));
    ck_assert_int_eq(occurrences(captured(), "Note:"), 1);
    ck_assert_contains(captured(), "without gnuplot");
    ck_assert_contains(captured(), "█");
}

START_TEST(a_failing_gnuplot_is_quoted_and_spares_the_old_file) {
    const char program[] = "#!/bin/sh\necho 'unknown terminal' >&2\nexit 3\n";
    chmod(scratch_file("gnuplot", program, sizeof program - 1), 0700);
    setenv("PATH", scratch_path(""), 1);
    const char *path = scratch_file("old.png", "old", 3);
    capture();
    ck_assert(!draw(1, (Sample){.path = path, .count = 2}));
    ck_assert_contains(captured(), "exit status 3: unknown terminal");
    ck_assert_str_eq(read_text(path), "old");
}

static void add_gnuplot_tests(TCase *tests) {
    if (kn_run((KnCommand){.argv = KN_ARGV("gnuplot", "--version"), .output = "/dev/null"}) != 0) {
        puts("ok - pictures from gnuplot # SKIP gnuplot is missing");
        fflush(stdout);
        return;
    }
    tcase_add_loop_test(tests, awkward_data_still_gives_a_picture, 0, N_KINDS);
    tcase_add_loop_test(tests, a_hundred_long_names_fit_in_eighty_columns, 0, N_KINDS);
    tcase_add_loop_test(tests, text_stays_text, 0, N_KINDS);
    tcase_add_test(tests, a_curve_is_drawn_with_its_axes_and_legend);
    tcase_add_test(tests, an_unwritable_path_is_a_note);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, styles_need_a_willing_terminal);
    tcase_add_test(tests, a_bar_is_full_only_at_one_and_empty_only_at_zero);
    tcase_add_test(tests, text_is_cleaned_and_cut_between_characters);
    tcase_add_test(tests, random_bytes_become_text_that_needs_no_more_cleaning);
    tcase_add_test(tests, progress_off_a_terminal_is_four_plain_lines);
    tcase_add_test(tests, progress_may_be_resumed_or_empty);
    tcase_add_loop_test(tests, progress_stays_on_one_line_of_a_narrow_terminal, 0, 4);
    tcase_add_test(tests, progress_waits_between_redraws);
    tcase_add_test(tests, bars_grow_both_ways_from_zero);
    tcase_add_test(tests, a_small_heat_map_is_a_table);
    tcase_add_test(tests, points_land_where_the_box_puts_them);
    tcase_add_test(tests, an_image_is_upright_over_its_caption);
    tcase_add_test(tests, without_gnuplot_there_is_one_note);
    tcase_add_test(tests, a_failing_gnuplot_is_quoted_and_spares_the_old_file);
    add_gnuplot_tests(tests);
}
