// `make diff`: each exercise as the student wrote it, beside the reference.
#include <stdio.h>

#include "../options.h"
#include "../report.h"
#include "../request.h"
#include "../standing.h"
#include "definitions.h"
#include "loop.h"

enum { NARROWEST_COLUMN = 56, WIDEST_COLUMN = 100, FOLD_INDENT = 12 };

// Marks a definition, and the file's own helpers that it uses.
static void mark_with_helpers(const Module *module, Definitions all, int number, bool *marked) {
    marked[number] = true;
    for (int i = 0; i < all.count; i++)
        if (!marked[i] && *all.at[i].name && !find_function(module, all.at[i].name) &&
            uses_name(all.at[number].text, all.at[i].name))
            mark_with_helpers(module, all, i, marked);
}

static const char *exercise_code(const char *path, const Module *module, const Exercise *exercise) {
    Definitions all = find_definitions(file_exists(path) ? read_text(path) : "");
    bool *marked = kn_alloc_zeroed(all.count * sizeof *marked);
    for (int i = 0; i < all.count; i++) {
        const Function *function = find_function(module, all.at[i].name);
        if (function && function->exercise == exercise && all.at[i].is_function)
            mark_with_helpers(module, all, i, marked);
    }
    Strings texts = {0};
    for (int i = 0; i < all.count; i++)
        if (marked[i])
            push(&texts, all.at[i].text);
    return texts.count ? join(texts, "\n\n") : "(not in this file)";
}

// One character for each column, with spaces for tabs.
static Strings cells_of(const char *line) {
    Strings cells = {0};
    for (size_t length; *line; line += length) {
        for (length = 1; (line[length] & 0xc0) == 0x80;)
            length++;
        push(&cells, *line == '\t' ? " " : printable(line, length));
        while (*line == '\t' && cells.count % 4)
            push(&cells, " ");
    }
    return cells;
}

// A long line folds after a space, where it has one late enough, and goes on further in.
static void push_folded(Strings *rows, Strings cells, int width) {
    int indent = 0;
    do {
        int room = width - indent, taken = cells.count < room ? cells.count : room;
        for (int i = taken; cells.count > room && i > room / 2 && taken == room; i--)
            if (*cells.at[i - 1] == ' ' && i < room)
                taken = i;
        push(rows, kn_format("%*s%s%*s", indent, "", join((Strings){cells.at, taken}, ""),
                             room - taken, ""));
        cells = (Strings){taken ? cells.at + taken : NULL, cells.count - taken};
        indent = FOLD_INDENT;
    } while (cells.count > 0);
}

// Rows of just `width` columns, without the stubs' headings.
static Strings column_of(const char *text, int width) {
    Strings lines = split_lines(text), rows = {0};
    for (int i = 0; i < lines.count; i++)
        if (!starts_with(lines.at[i], "// Exercise: ") && (rows.count || *lines.at[i]))
            push_folded(&rows, cells_of(lines.at[i]), width);
    return rows;
}

static const char *without_padding(const char *row) {
    size_t length = strlen(row);
    while (length > 0 && row[length - 1] == ' ')
        length--;
    return prefix_of(row, length);
}

static void print_beside(const char *left_text, const char *right_text, int width, KnStyle style) {
    Strings left = column_of(left_text, width), right = column_of(right_text, width);
    for (int i = 0; i < left.count || i < right.count; i++)
        printf("%s │ %s\n",
               styled(style, i < left.count ? left.at[i] : kn_format("%*s", width, "")),
               styled(style, i < right.count ? without_padding(right.at[i]) : ""));
}

static void print_alone(const char *path, const char *code) {
    printf("%s\n", styled(KN_DIM, path));
    Strings rows = column_of(code, 2 * WIDEST_COLUMN);
    for (int i = 0; i < rows.count; i++)
        printf("%s\n", without_padding(kn_format("  %s", rows.at[i])));
    putchar('\n');
}

// In a narrow terminal, one goes above the other.
static void print_exercise(const Request *request, const Exercise *exercise) {
    const char *mine = source_file(request->folder, request->module, exercise->source);
    const char *reference = source_file(SOLUTIONS, request->module, exercise->source);
    const char *my_code = exercise_code(mine, request->module, exercise);
    const char *reference_code = exercise_code(reference, request->module, exercise);
    int width = (kn_terminal_width() - 3) / 2;
    width = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
    printf("%s\n", styled(KN_BOLD, exercise->name));
    if (width < NARROWEST_COLUMN) {
        print_alone(mine, my_code);
        print_alone(reference, reference_code);
        return;
    }
    print_beside(mine, reference, width, KN_DIM);
    print_beside(my_code, reference_code, width, KN_PLAIN);
    putchar('\n');
}

bool diff_command(void) {
    Request request = single_request();
    require_reference(request.module);
    const Grade *grade = option_is("SPOIL", "1", "0") ? NULL : grade_and_remember(request);
    Strings hidden = {0};
    for (int i = 0; i < request.module->n_exercises; i++) {
        const Exercise *exercise = &request.module->exercises[i];
        if (!is_graded(&request, exercise))
            continue;
        if (!grade || grade->outcomes[i].verdict == PASSED)
            print_exercise(&request, exercise);
        else
            push(&hidden, exercise->name);
    }
    if (hidden.count)
        printf("%s\n",
               wrapped(kn_format("Hidden until yours passes: %s. SPOIL=1 shows them anyway.",
                                 join(hidden, ", "))));
    return true;
}
