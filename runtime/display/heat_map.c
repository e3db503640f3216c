// A heat map. In the terminal it is a table where the numbers fit, and otherwise a field of shades.
#include <math.h>
#include <string.h>

#include "memory.h"
#include "raster.h"
#include "terminal.h"
#include "text.h"

enum { LABEL_COLUMNS = 16, MAX_TABLE_ROWS = 40, MAX_NUMBERED_SIDE = 24, MAX_TICKS = 36 };

typedef struct {
    KnHeatMap map;
    KnRaster raster;
    KnLinePlot overlay;
    KnBox box;
    bool has_box; ///< the axes are the caller's x and y, not the columns and rows
} Picture;

static KnText number_text(const char *format, double value) {
    char text[32];
    snprintf(text, sizeof text, format, value);
    return kn_text(text, sizeof text);
}

static KnText cell_text(double value) {
    if (value == round(value) && fabs(value) < 1e9)
        return number_text("%.0f", value);
    return number_text(fabs(value) < 100 ? "%.2f" : "%.3g", value);
}

static double cell(const KnHeatMap *map, int row, int column) {
    return map->values[(size_t)row * map->columns + column];
}

static int widest_number(const KnHeatMap *map) {
    int widest = cell_text(map->columns - 1).columns;
    for (int r = 0; r < map->rows; r++)
        for (int c = 0; c < map->columns; c++)
            widest = (int)fmax(widest, cell_text(cell(map, r, c)).columns);
    return widest;
}

static void print_right(const char *text, int columns) {
    KnText shown = kn_text(text, columns);
    printf("%*s%s", columns - shown.columns, "", shown.text);
}

static void print_axis_names(const KnHeatMap *map) {
    int half = kn_terminal_width() / 2 - 6;
    if (map->y_label)
        printf("↕ %s   ", kn_text(map->y_label, half).text);
    if (map->x_label)
        printf("↔ %s", kn_text(map->x_label, half).text);
    if (map->x_label || map->y_label)
        putchar('\n');
}

/// The table's layout. Columns whose labels do not fit go by their index, with a key.
typedef struct {
    int label_width, cell_width;
    bool by_index;
    bool key_in_rows; ///< the rows have the columns' labels, so numbering the rows is the key
} Table;

static bool same_labels(const KnHeatMap *map) {
    bool same = map->row_labels && map->column_labels && map->rows == map->columns;
    for (int i = 0; same && i < map->rows; i++)
        same = strcmp(kn_text(map->row_labels[i], KN_TEXT_SIZE).text,
                      kn_text(map->column_labels[i], KN_TEXT_SIZE).text) == 0;
    return same;
}

static bool lay_out_table(const KnHeatMap *map, Table *table) {
    int width = kn_terminal_width() - 1;
    if (!map->numbers || map->n_series > 0 || map->rows > MAX_TABLE_ROWS || map->columns > width)
        return false;
    int labels = map->row_labels ? kn_widest(map->row_labels, map->rows, LABEL_COLUMNS) : 2;
    int headings = kn_widest(map->column_labels, map->columns, width) + 1;
    int numbers = widest_number(map) + 2;
    *table = (Table){.label_width = labels, .cell_width = (int)fmax(numbers, headings)};
    if (labels + 1 + map->columns * table->cell_width > width)
        *table = (Table){labels, numbers, .by_index = true, .key_in_rows = same_labels(map)};
    return labels + 1 + 3 * table->key_in_rows + map->columns * table->cell_width <= width;
}

static void print_table_row(const Picture *picture, Table table, int r) {
    const KnHeatMap *map = &picture->map;
    if (table.key_in_rows)
        printf("%2d ", r);
    kn_print_padded(map->row_labels ? map->row_labels[r] : cell_text(r).text, table.label_width);
    putchar(' ');
    for (int c = 0; c < map->columns; c++) {
        double value = cell(map, r, c);
        print_right(value == 0 ? "·" : cell_text(value).text, table.cell_width - 1);
        printf("%s%s%s", kn_style(KN_CYAN), kn_raster_shade(&picture->raster, value),
               kn_style(KN_PLAIN));
    }
    putchar('\n');
}

static void print_table(const Picture *picture, Table table) {
    const KnHeatMap *map = &picture->map;
    bool named = map->column_labels && !table.by_index;
    printf("%*s", table.label_width + 3 * table.key_in_rows, "");
    for (int c = 0; c < map->columns; c++)
        print_right(named ? map->column_labels[c] : cell_text(c).text, table.cell_width);
    putchar('\n');
    for (int r = 0; r < map->rows; r++)
        print_table_row(picture, table, r);
    for (int c = 0; map->column_labels && !named && !table.key_in_rows && c < map->columns; c++)
        printf("%2d: %s\n", c, kn_text(map->column_labels[c], kn_terminal_width() - 5).text);
}

/// The field of shades, in characters.
typedef struct {
    int rows, columns;
    char *marks; ///< (rows, columns): the mark of the point on each spot, or 0
} Field;

// A whole number of spots for each cell where there is room, so that cells come out alike.
static int spots_for(int cells, int wanted, int room) {
    return cells > room ? room : cells * (int)fmax(1, floor(fmin(wanted, room) / cells));
}

static void place_marks(const Picture *picture, Field field) {
    KnBox box = picture->box;
    double x, y;
    for (int s = 0; s < picture->overlay.n_series; s++) {
        const KnSeries *series = &picture->overlay.series[s];
        for (int i = 0; i < series->count; i++) {
            if (!kn_series_point(&picture->overlay, series, i, &x, &y))
                continue;
            double across = (x - box.left) / (box.right - box.left);
            double down = (y - box.top) / (box.bottom - box.top);
            if (across < 0 || across > 1 || down < 0 || down > 1)
                continue;
            int row = (int)fmin(down * field.rows, field.rows - 1);
            int column = (int)fmin(across * field.columns, field.columns - 1);
            field.marks[row * field.columns + column] = kn_series_mark(s);
        }
    }
}

static KnText row_name(const Picture *picture, int row, int rows) {
    const KnHeatMap *map = &picture->map;
    int index = (int)((int64_t)row * map->rows / rows);
    bool first_spot = row == 0 || index != (int64_t)(row - 1) * map->rows / rows;
    if (map->row_labels)
        return kn_text(first_spot ? map->row_labels[index] : NULL, LABEL_COLUMNS);
    if (row > 0 && row < rows - 1)
        return kn_text(NULL, 0);
    if (picture->has_box)
        return number_text("%.3g", row == 0 ? picture->box.top : picture->box.bottom);
    return cell_text(row == 0 ? 0 : map->rows - 1);
}

static KnText column_name(const Picture *picture, bool last, int columns) {
    int index = last ? picture->map.columns - 1 : 0;
    if (picture->map.column_labels)
        return kn_text(picture->map.column_labels[index], columns);
    if (picture->has_box)
        return number_text("%.3g", last ? picture->box.right : picture->box.left);
    return cell_text(index);
}

static void print_field_row(const Picture *picture, Field field, int r) {
    const char *marks = field.marks + (size_t)r * field.columns;
    for (int c = 0; c < field.columns; c++) {
        double value = kn_raster_at(&picture->raster, r, field.rows, c, field.columns);
        bool beside_mark = (c > 0 && marks[c - 1]) || (c + 1 < field.columns && marks[c + 1]);
        if (marks[c])
            printf("%s%c%s", kn_style(KN_YELLOW), marks[c], kn_style(KN_PLAIN));
        else
            fputs(beside_mark ? " " : kn_raster_shade(&picture->raster, value), stdout);
    }
}

static void print_edge(int margin, const char *left, int columns, const char *right) {
    printf("%*s%s", margin + 1, "", left);
    for (int c = 0; c < columns; c++)
        fputs("─", stdout);
    puts(right);
}

static void print_legend(const Picture *picture, int margin) {
    printf("%*s%.4g [ ░▒▓█] %.4g\n", margin + 1, "", picture->raster.low, picture->raster.high);
    for (int s = 0; s < picture->overlay.n_series; s++)
        if (picture->overlay.series[s].name)
            printf("%*s%c %s\n", margin + 1, "", kn_series_mark(s),
                   kn_text(picture->overlay.series[s].name, kn_terminal_width() - margin - 4).text);
}

static void print_field(const Picture *picture) {
    const KnHeatMap *map = &picture->map;
    int margin = (int)fmax(kn_widest(map->row_labels, map->rows, LABEL_COLUMNS), 6);
    int room = (int)fmax(kn_terminal_width() - margin - 4, 4);
    Field field = {.rows = spots_for(map->rows, 20, picture->has_box ? 20 : 34),
                   .columns = spots_for(map->columns, 48, room)};
    field.marks = kn_alloc_zeroed((size_t)field.rows * field.columns);
    place_marks(picture, field);
    print_edge(margin, "┌", field.columns, "┐");
    for (int r = 0; r < field.rows; r++) {
        print_right(row_name(picture, r, field.rows).text, margin);
        fputs(" │", stdout);
        print_field_row(picture, field, r);
        puts("│");
    }
    print_edge(margin, "└", field.columns, "┘");
    int half = field.columns / 2;
    printf("%*s", margin + 2, "");
    kn_print_padded(column_name(picture, false, half - 1).text, field.columns - half);
    print_right(column_name(picture, true, half).text, half);
    putchar('\n');
    print_legend(picture, margin);
    kn_free(field.marks);
}

static void write_ticks(KnScript *script, KnTicks ticks, double from, double to, bool has_box) {
    ticks.step = (to - from) / ticks.count;
    ticks.first = from + ticks.step / 2;
    ticks.every = (ticks.count + MAX_TICKS - 1) / MAX_TICKS;
    if (ticks.labels)
        kn_script_ticks(script, ticks);
    else if (!has_box && ticks.count <= 12)
        fprintf(script->file, "set %ctics 1\n", ticks.axis);
}

static void write_numbers(KnScript *script, const Picture *picture) {
    const KnHeatMap *map = &picture->map;
    KnBox box = picture->box;
    double points = fmin(11, 640.0 / map->columns / (widest_number(map) + 1));
    for (int r = 0; r < map->rows; r++) {
        for (int c = 0; c < map->columns; c++) {
            double value = cell(map, r, c);
            bool on_dark = isfinite(value) && kn_raster_level(&picture->raster, value) > 0.6;
            char options[80];
            snprintf(options, sizeof options, "center font ',%.1f' textcolor rgb '%s'", points,
                     on_dark ? "white" : (value == 0 ? "gray" : "black"));
            kn_script_label(script, cell_text(value).text,
                            box.left + (c + 0.5) * (box.right - box.left) / map->columns,
                            box.top + (r + 0.5) * (box.bottom - box.top) / map->rows, options);
        }
    }
}

// Under points the colours stay pale, and run from the first series' blue to the second's red.
static const char *palette(const KnHeatMap *map) {
    return map->n_series > 0 ? "0 '#a6cee8', 1 '#fafafa', 2 '#f7c29a'"
                             : "0 '#f7fbff', 1 '#6baed6', 2 '#08306b'";
}

static bool save(const Picture *picture) {
    const KnHeatMap *map = &picture->map;
    KnBox box = picture->box;
    KnScript *script = kn_script_for_file(map->title, 900, 800);
    fprintf(script->file,
            "set xrange [%.17e:%.17e]\nset yrange [%.17e:%.17e]\nset cbrange [%.17e:%.17e]\n"
            "set palette defined (%s)\nset border 15 front\n"
            "set key below Left reverse samplen 1 height 1\nset format '%%g'\n",
            box.left, box.right, box.bottom, box.top, picture->raster.low, picture->raster.high,
            palette(map));
    kn_script_axis_labels(script, map->x_label, map->y_label);
    write_ticks(script, (KnTicks){'x', map->column_labels, .count = map->columns}, box.left,
                box.right, picture->has_box);
    write_ticks(script, (KnTicks){'y', map->row_labels, .count = map->rows}, box.top, box.bottom,
                picture->has_box);
    if (kn_widest(map->column_labels, map->columns, LABEL_COLUMNS) * (int64_t)map->columns > 50)
        fputs("set xtics rotate by 90 right\n", script->file);
    if (map->numbers && map->rows <= MAX_NUMBERED_SIDE && map->columns <= MAX_NUMBERED_SIDE)
        write_numbers(script, picture);
    kn_script_raster_data(script, &picture->raster, 0);
    kn_script_series_data(script, &picture->overlay);
    fputs("plot NaN notitle", script->file);
    kn_script_raster_clause(script, &picture->raster, 0, box);
    kn_script_series_clauses(script, &picture->overlay, true);
    return kn_script_save(script, map->path);
}

static Picture picture_of(KnHeatMap map) {
    Picture picture = {.map = map,
                       .raster = kn_raster(map.values, map.rows, map.columns),
                       .overlay = {.series = map.series, .n_series = map.n_series},
                       .box = {-0.5, map.columns - 0.5, map.rows - 0.5, -0.5}};
    picture.raster.largest = true;
    if (map.low < map.high && isfinite(map.high - map.low)) {
        picture.raster.low = map.low;
        picture.raster.high = map.high;
    }
    picture.has_box = isnormal((map.box.right - map.box.left) * (map.box.top - map.box.bottom));
    if (picture.has_box)
        picture.box = map.box;
    return picture;
}

bool kn_plot_heat_map(KnHeatMap map) {
    if (map.rows <= 0 || map.columns <= 0)
        return kn_plot_lines((KnLinePlot){.title = map.title, .path = map.path});
    Picture picture = picture_of(map);
    Table table;
    kn_print_title(map.title);
    print_axis_names(&map);
    if (lay_out_table(&map, &table))
        print_table(&picture, table);
    else
        print_field(&picture);
    return map.path && save(&picture);
}
