#include "models.h"

typedef struct {
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
    int fraction_bits, bias;
    uint16_t infinity;
} Format;

static const Format BFLOAT16 = {kn_bfloat16_to_float, kn_float_to_bfloat16, 7, 127, 0x7f80};
static const Format FLOAT16 = {kn_float16_to_float, kn_float_to_float16, 10, 15, 0x7c00};

// What bits without a sign stand for, if the exponent had no end.
static double defined_value(Format format, int bits) {
    int exponent = bits >> format.fraction_bits, one = 1 << format.fraction_bits;
    return ldexp(bits % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - format.bias - format.fraction_bits);
}

static void expect_widened(Format format, int bits, float want) {
    float got = format.widen((uint16_t)bits);
    expect(isnan(want) ? isnan(got) : kn_bits_of(got) == kn_bits_of(want),
           "0x%04x widens to %.9g, expected %.9g", bits, got, want);
}

static void expect_narrowed(Format format, float x, int want) {
    int got = format.narrow(x), negated = format.narrow(-x);
    expect(got == want, "%.9g (0x%08x) narrows to 0x%04x, expected 0x%04x", x, kn_bits_of(x), got,
           want);
    expect(negated == (want | 0x8000), "%.9g narrows to 0x%04x, expected 0x%04x", -x, negated,
           want | 0x8000);
}

static void expect_nans_kept(Format format) {
    hint("nan-becomes-a-number");
    for (int i = 0; i < 48; i++) {
        uint32_t fraction = i % 24 == 23 ? 0x7fffff : 1U << i % 24;
        uint32_t bits = (i < 24 ? 0x7f800000 : 0xff800000) | fraction;
        int got = format.narrow(kn_float_of(bits));
        expect((got & 0x7fff) > format.infinity,
               "the NaN 0x%08x narrows to 0x%04x, which is no NaN", bits, got);
    }
}

// Between them, the cases try every pattern, and both sides of the midpoint that follows it.
static void expect_patterns(Format format) {
    for (int bits = case_number(); bits < 0x8000; bits += SEEDED_CASES) {
        double value = defined_value(format, bits);
        float want = bits < format.infinity   ? (float)value
                     : bits > format.infinity ? NAN
                                              : INFINITY;
        expect_widened(format, bits, want);
        expect_widened(format, bits | 0x8000, -want);
        if (bits >= format.infinity)
            continue;
        float middle = (float)((value + defined_value(format, bits + 1)) / 2);
        expect_narrowed(format, want, bits);
        expect_narrowed(format, kn_float_of(kn_bits_of(middle) - 1), bits);
        expect_narrowed(format, middle, bits + bits % 2);
        expect_narrowed(format, kn_float_of(kn_bits_of(middle) + 1), bits + 1);
    }
    emit_number("bits", format.narrow((float)draw_real(-100, 100)));
}

EXAMPLE(bfloat16, "a bfloat16 is the top half of a float") {
    expect_widened(BFLOAT16, 0x4049, 3.140625F);
    expect_narrowed(BFLOAT16, 3.140625F, 0x4049);
    expect_narrowed(BFLOAT16, INFINITY, 0x7f80);
}

EXAMPLE(bfloat16, "it rounds to the nearest, and a tie to the even one") {
    hint("truncated");
    expect_narrowed(BFLOAT16, 1.007F, 0x3f81);
    hint("ties-go-up");
    expect_narrowed(BFLOAT16, 1 + 0x1p-8F, 0x3f80);
    expect_narrowed(BFLOAT16, 1 + 0x3p-8F, 0x3f82);
}

EXAMPLE(bfloat16, "every NaN stays a NaN") {
    expect_nans_kept(BFLOAT16);
}

SEEDED(bfloat16, "all 65,536 patterns are exact, and so is the rounding between them") {
    expect_patterns(BFLOAT16);
}

EXAMPLE(float16, "1.5 is 0x3e00, and the largest value is 65504") {
    expect_widened(FLOAT16, 0x3e00, 1.5F);
    expect_narrowed(FLOAT16, 1.5F, 0x3e00);
    expect_narrowed(FLOAT16, 65504, 0x7bff);
}

EXAMPLE(float16, "subnormal numbers go down to 2^-24") {
    hint("subnormals-lost");
    expect_widened(FLOAT16, 0x0001, 0x1p-24F);
    expect_narrowed(FLOAT16, 0x3p-24F, 0x0003);
    for (int power = -149; power <= -25; power++)
        expect_narrowed(FLOAT16, ldexpf(1, power), 0);
}

EXAMPLE(float16, "from 65520 up, everything is infinite") {
    hint("overflow-wraps");
    expect_narrowed(FLOAT16, 65520, 0x7c00);
    for (int power = 16; power <= 128; power++)
        expect_narrowed(FLOAT16, ldexpf(1.25F, power), 0x7c00);
}

EXAMPLE(float16, "every NaN stays a NaN") {
    expect_nans_kept(FLOAT16);
}

SEEDED(float16, "all 65,536 patterns are exact, and so is the rounding between them") {
    expect_patterns(FLOAT16);
}

EXAMPLE(convert, "the kernel rounds 257 to 256 in bfloat16, and keeps it in float16") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 257, -0.5)), *back = kn_empty_like(x);
    for (KnDType dtype = KN_FLOAT16; dtype <= KN_BFLOAT16; dtype++) {
        KnTensor *half = kn_empty(x->shape, dtype, KN_CPU);
        kn_convert_cpu(half, x);
        kn_convert_cpu(back, half);
        expect_tensor(back, floats(x->shape, dtype == KN_FLOAT16 ? 257 : 256, -0.5));
    }
}

EXAMPLE(convert, "the same dtype is not copied, and no temporary is left") {
    KnTensor *x = column_major(counting(KN_SHAPE(50, 50)));
    int64_t before = live_bytes();
    KnTensor *half = kn_convert(x, KN_FLOAT16);
    expect_no_leftovers(before, 5000);
    expect(kn_convert(half, KN_FLOAT16)->storage == half->storage, "float16 was copied to float16");
    expect_bool(is_row_major(kn_convert(x, KN_FLOAT32)), true);
}

EXAMPLE(convert, "other dtypes fail") {
    expect_failure(kn_convert(ints(KN_SHAPE(1), 1), KN_FLOAT32), "int64");
    expect_failure(kn_convert(scalar(1), KN_INT8), "int8");
}

TORCH(convert, "convert", "there and back matches Tensor.to") {
    KnDType dtype = strcmp(torch_text("dtype"), "float16") == 0 ? KN_FLOAT16 : KN_BFLOAT16;
    KnTensor *back = kn_convert(kn_convert(torch_input("x"), dtype), KN_FLOAT32);
    expect_tensor_within(back, torch_tensor("out"), EXACT);
}

SEEDED(convert, "any layout goes from float32 to one half type, to the other, and back") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 4)));
    use_threads(case_number() == 20 ? 2 : 1);
    bool brain_first = draw_bool();
    Format first = brain_first ? BFLOAT16 : FLOAT16, second = brain_first ? FLOAT16 : BFLOAT16;
    KnTensor *want = writable(copy_of(x));
    for (int64_t i = 0; i < elements(x->shape); i++)
        set(want, i, second.widen(second.narrow(first.widen(first.narrow((float)get(x, i))))));
    KnTensor *half = kn_convert(x, brain_first ? KN_BFLOAT16 : KN_FLOAT16);
    if (x->shape.ndim >= 2) {
        half = kn_raw_transpose(half, 0, 1);
        want = kn_raw_transpose(want, 0, 1);
    }
    KnTensor *back =
        kn_convert(kn_convert(half, brain_first ? KN_FLOAT16 : KN_BFLOAT16), KN_FLOAT32);
    expect_tensor_within(emit("back", back), want, EXACT);
}
