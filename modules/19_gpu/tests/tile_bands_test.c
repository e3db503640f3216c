#include "test.h"
#include "tile_attention.h"

static KnBand shown_band(KnBand band) {
    given("a band of %d rows and %d columns, with low = %d and high = %d", band.rows, band.columns,
          band.low, band.high);
    return band;
}

static bool sees(KnBand band, int row, int column) {
    return column < band.columns && column - row >= band.low && column - row < band.high;
}

// A multiple of a tile, or one off it, or anything.
static int draw_edge(int low, int high) {
    int edge = draw_int(low, high), near = edge / KN_TILE * KN_TILE + draw_int(-1, 1);
    return near >= low && draw_bool() ? near : edge;
}

static KnBand draw_band(void) {
    KnBand band = {.rows = draw_edge(1, 300)};
    band.columns = draw_edge(1, 300);
    band.high = draw_int(0, 3) ? draw_edge(-200, 200) : KN_FAR;
    band.low = draw_bool() ? -KN_FAR : (band.high == KN_FAR ? 100 : band.high) - draw_edge(1, 300);
    return shown_band(band);
}

// bands

EXAMPLE(bands, "the last query stands at the last key") {
    given("2 queries and 5 keys, with causal and a window of 3");
    KnBand band = kn_band(2, 5, (KnAttentionOptions){.causal = true, .window = 3});
    suspect_number("band-starts-at-first-key", 1);
    expect_number(band.high, 4);
    expect_int(band.low, 1);
}

EXAMPLE(bands, "a window that hides nothing is no window") {
    given("3 queries and 3 keys, with causal and a window of INT64_MAX");
    expect_int(kn_band(3, 3, (KnAttentionOptions){.causal = true, .window = INT64_MAX}).low,
               -KN_FAR);
}

EXAMPLE(bands, "flipped, a causal band lets each key be seen from its own query on") {
    KnBand flipped = kn_flipped_band(shown_band((KnBand){4, 4, -2, 1}));
    suspect_number("flipped-band-off-by-one", -1);
    expect_number(flipped.low, 0);
    expect_int(flipped.high, 3);
}

EXAMPLE(bands, "under a causal mask, a tile of queries stops at the diagonal") {
    KnBand band = shown_band((KnBand){200, 200, -KN_FAR, 1});
    expect_int(kn_band_columns(band, 64).begin, 0);
    expect_int(kn_band_columns(band, 64).end, 128);
    expect_bool(kn_band_covers(band, 64, 0), true);
    expect_bool(kn_band_covers(band, 64, 64), false);
}

EXAMPLE(bands, "a tile that hangs over the last column needs a mask") {
    KnBand band = shown_band((KnBand){100, 100, -KN_FAR, KN_FAR});
    hint("padding-seen");
    expect_bool(kn_band_covers(band, 0, 64), false);
}

SEEDED(bands, "the band and its flip show each query the keys that kn_visible_keys gives") {
    int n_queries = draw_int(1, 12), n_keys = draw_int(1, 12);
    KnAttentionOptions options = {.causal = draw_int(0, 3) > 0};
    options.window = options.causal ? draw_int(0, n_keys + 1) : 0;
    given("%d queries and %d keys, with causal = %d and window = %lld", n_queries, n_keys,
          options.causal, (long long)options.window);
    KnBand band = kn_band(n_queries, n_keys, options), flipped = kn_flipped_band(band);
    expect_shape(KN_SHAPE(band.rows, band.columns, flipped.rows, flipped.columns),
                 KN_SHAPE(n_queries, n_keys, n_keys, n_queries));
    for (int query = 0; query < n_queries; query++) {
        KnRange keys = kn_visible_keys(query, n_queries, n_keys, options);
        for (int key = 0; key < n_keys; key++) {
            bool visible = key >= keys.begin && key < keys.end;
            expect(sees(band, query, key) == visible && sees(flipped, key, query) == visible,
                   "key %d is %s query %d, but not in the band or not in its flip", key,
                   visible ? "visible to" : "hidden from", query);
        }
    }
    expect_bool(band.low == -KN_FAR, options.window == 0 || options.window >= n_keys);
    expect_bool(band.high == KN_FAR, !options.causal);
    emit_number("low", band.low);
    emit_number("high", band.high);
}

static void expect_columns(KnBand band, int row) {
    int first = INT_MAX, last = -1;
    for (int r = row; r < row + KN_TILE && r < band.rows; r++)
        for (int c = 0; c < band.columns; c++)
            if (sees(band, r, c)) {
                first = c < first ? c : first;
                last = c > last ? c : last;
            }
    KnRowRange got = kn_band_columns(band, row);
    expect(last < 0 ? got.end <= got.begin
                    : got.begin == first - first % KN_TILE && got.end == last + 1,
           "the rows from %d see %s, but kn_band_columns gave %d to %d", row,
           last < 0 ? "nothing" : kn_scope_format("columns %d to %d, both included", first, last),
           got.begin, got.end);
}

static void expect_cover(KnBand band, int row, int column) {
    bool all = true;
    for (int i = 0; all && i < KN_TILE * KN_TILE; i++)
        all = sees(band, row + i / KN_TILE, column + i % KN_TILE);
    expect(kn_band_covers(band, row, column) == all, "the tile at (%d, %d) is %sall visible", row,
           column, all ? "" : "not ");
}

SEEDED(bands, "a tile of rows gets just the columns that it sees, and masks only where it must") {
    KnBand band = draw_band();
    for (int row = 0; row < band.rows; row += KN_TILE) {
        expect_columns(band, row);
        for (int column = 0; column < band.columns; column += KN_TILE)
            expect_cover(band, row, column);
    }
    emit_number("covered", kn_band_covers(band, 0, 0));
}

// lane_bits

static void expect_bit(uint32_t bits, int i, bool wanted) {
    expect((bits >> i & 1) == wanted,
           "bit %d of 0x%08x, for %d rows down and %d columns across, should be %d", i,
           (unsigned)bits, kn_sum_row(i), kn_sum_column(i), wanted);
}

EXAMPLE(lane_bits, "row 0 of a causal band sees column 0, and row 8 sees columns 0, 1 and 8") {
    uint32_t bits = kn_visible_bits(shown_band((KnBand){64, 64, -KN_FAR, 1}), 0, 0);
    expect_int(bits, 1 << 0 | 1 << 2 | 1 << 3 | 1 << 6);
}

EXAMPLE(lane_bits, "where all is visible, all 32 bits are set") {
    expect_int(kn_visible_bits(shown_band((KnBand){64, 128, -KN_FAR, KN_FAR}), 3, 6), UINT32_MAX);
}

EXAMPLE(lane_bits, "a draw that equals the threshold is kept") {
    KnRandom random = {.seed = 1};
    uint32_t draw = (uint32_t)(kn_random_bits(random, 5) >> 40);
    given("the top 24 bits of the first sum's draw are %u", (unsigned)draw);
    expect_bit(kn_kept_bits(random, draw, 5, 64, 1), 0, true);
    expect_bit(kn_kept_bits(random, draw + 1, 5, 64, 1), 0, false);
}

SEEDED(lane_bits, "each visible bit is that of its own row and column") {
    KnBand band = draw_band();
    for (int trial = 0; trial < 30; trial++) {
        int row = draw_int(0, band.rows), column = 2 * draw_int(0, band.columns / 2);
        forget_given();
        uint32_t bits = kn_visible_bits(shown_band(band), row, column);
        given("row = %d, column = %d", row, column);
        for (int i = 0; i < KN_LANE_SUMS; i++)
            expect_bit(bits, i, sees(band, row + kn_sum_row(i), column + kn_sum_column(i)));
    }
    emit_number("bits", kn_visible_bits(band, 0, 0));
}

SEEDED(lane_bits, "each kept bit is what kn_dropout decides from the same draw") {
    KnRandom random = {.seed = (uint64_t)draw_int(0, 1000), .offset = 77};
    int keys = draw_int(1, KN_MOST_TOKENS), threshold = draw_int(0, 16) << 20;
    int down = draw_bool() ? keys : 1, across = down == 1 ? keys : 1;
    int64_t first = (int64_t)draw_int(0, 10000) * keys;
    given("threshold = %d, first = %lld, down = %d, across = %d", threshold, (long long)first, down,
          across);
    uint32_t bits = kn_kept_bits(random, (uint32_t)threshold, first, down, across);
    for (int i = 0; i < KN_LANE_SUMS; i++) {
        int64_t number = first + (int64_t)kn_sum_row(i) * down + (int64_t)kn_sum_column(i) * across;
        expect_bit(bits, i, kn_random_uniform(random, number) >= (float)threshold * 0x1p-24F);
    }
    emit_number("bits", bits);
}
