// A grid of captioned greyscale images.
#include <math.h>

#include "raster.h"
#include "terminal.h"
#include "text.h"

enum { GAP = 2, MAX_COLUMNS = 24, MAX_LINES = 32, CAPTION_COLUMNS = 20, TILE_PIXELS = 170 };

static KnRaster image(const KnImageGrid *grid, int i) {
    return kn_raster(grid->pixels + (size_t)i * grid->height * grid->width, grid->height,
                     grid->width);
}

static int caption_lines(const KnImageGrid *grid) {
    return (grid->captions != NULL) + (grid->subcaptions != NULL);
}

/// One image's place in the terminal, in characters, each about twice as tall as it is wide.
typedef struct {
    int rows, columns;
    int width; ///< with room for the captions
} Tile;

static Tile tile_for(const KnImageGrid *grid) {
    int room = (int)fmax(fmin(MAX_COLUMNS, kn_terminal_width() - 1), 2);
    double scale = fmin(2, room / fmax(grid->width, grid->height));
    Tile tile = {.rows = (int)fmax(1, round(grid->height * scale / 2)),
                 .columns = (int)fmax(1, round(grid->width * scale))};
    tile.width = (int)fmax(tile.columns, fmax(kn_widest(grid->captions, grid->count, room),
                                              kn_widest(grid->subcaptions, grid->count, room)));
    return tile;
}

static void print_captions(const char *const *captions, Tile tile, int first, int end) {
    for (int i = first; captions && i < end; i++) {
        kn_print_padded(captions[i], tile.width);
        printf("%*s", i + 1 < end ? GAP : 0, i + 1 < end ? "" : "\n");
    }
}

static void print_strip(const KnImageGrid *grid, Tile tile, int first, int end) {
    for (int r = 0; r < tile.rows; r++) {
        for (int i = first; i < end; i++) {
            KnRaster raster = image(grid, i);
            for (int c = 0; c < tile.columns; c++) {
                double value = kn_raster_at(&raster, r, tile.rows, c, tile.columns);
                fputs(kn_raster_shade(&raster, value), stdout);
            }
            printf("%*s", i + 1 < end ? tile.width - tile.columns + GAP : 0, "");
        }
        putchar('\n');
    }
    print_captions(grid->captions, tile, first, end);
    print_captions(grid->subcaptions, tile, first, end);
}

/// Returns how many images there was room for.
static int print_images(const KnImageGrid *grid) {
    Tile tile = tile_for(grid);
    int across = (int)fmax(1, (kn_terminal_width() - 1.0 + GAP) / (tile.width + GAP));
    int strips = MAX_LINES / (tile.rows + caption_lines(grid) + 1);
    int shown = (int)fmin(grid->count, across * strips);
    for (int first = 0; first < shown; first += across) {
        putchar('\n');
        print_strip(grid, tile, first, (int)fmin(first + across, shown));
    }
    return shown;
}

/// Where image `i` goes, in pixels from the top left.
static KnBox box_of(const KnImageGrid *grid, int i, int across, int row_pixels) {
    double scale = (TILE_PIXELS - 24) / fmax(grid->width, grid->height);
    int row = i / across;
    double middle = (i % across + 0.5) * TILE_PIXELS;
    double bottom = row * row_pixels + TILE_PIXELS - 20;
    return (KnBox){.left = middle - scale * grid->width / 2,
                   .right = middle + scale * grid->width / 2,
                   .bottom = bottom,
                   .top = bottom - scale * grid->height};
}

static void write_captions(KnScript *script, const KnImageGrid *grid, int i, KnBox box) {
    const char *const *lines[] = {grid->captions, grid->subcaptions};
    for (int line = 0; line < 2; line++)
        if (lines[line])
            kn_script_label(script, kn_text(lines[line][i], CAPTION_COLUMNS).text,
                            (box.left + box.right) / 2, box.bottom + 12 + 18 * line,
                            "center font ',10'");
}

static bool save_images(const KnImageGrid *grid) {
    int across = (int)fmax(4, ceil(sqrt(grid->count)));
    int row_pixels = TILE_PIXELS + 18 * caption_lines(grid);
    int width = across * TILE_PIXELS, height = (grid->count + across - 1) / across * row_pixels;
    KnScript *script = kn_script_for_file(grid->title, width, height + 50);
    fprintf(script->file,
            "unset border\nunset tics\nunset colorbox\nset palette gray\nset cbrange [0:1]\n"
            "set margins 0, 0, 0, at screen %f\nset xrange [0:%d]\nset yrange [%d:0]\n",
            height / (height + 50.0), width, height);
    for (int i = 0; i < grid->count; i++) {
        KnRaster raster = image(grid, i);
        kn_script_raster_data(script, &raster, i);
        write_captions(script, grid, i, box_of(grid, i, across, row_pixels));
    }
    KnRaster unit = {.rows = grid->height, .columns = grid->width, .low = 0, .high = 1};
    fputs("plot NaN notitle", script->file);
    for (int i = 0; i < grid->count; i++)
        kn_script_raster_clause(script, &unit, i, box_of(grid, i, across, row_pixels));
    return kn_script_save(script, grid->path);
}

bool kn_plot_images(KnImageGrid grid) {
    if (grid.count <= 0 || grid.height <= 0 || grid.width <= 0)
        return kn_plot_lines((KnLinePlot){.title = grid.title, .path = grid.path});
    int count = grid.count;
    grid.count = count < KN_MAX_IMAGES ? count : KN_MAX_IMAGES;
    kn_print_title(grid.title);
    kn_print_omitted(count - print_images(&grid), "not shown here");
    return grid.path && save_images(&grid);
}
