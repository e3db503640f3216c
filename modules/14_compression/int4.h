/// Stretch: weights of 4 bits. Each row is cut into blocks of KN_INT4_BLOCK. A block has one
/// bfloat16 scale, an element has a code from 0 to 15, and it stands for (code - 8) × scale. That
/// is 4.5 bits a weight, as in llama.cpp's Q4_0. The inputs are quantised to 8 bits.
///
///     kn_int4_model(model);
///
/// To load such a model, call kn_int4_model on a newly built one, and then kn_load_state_dict.
#pragma once

#include "int4_dot.h"
#include "int8_matmul.h"
#include "replace.h"

// Exercise: int4_block

/// Writes the codes of KN_INT4_BLOCK floats, one to a byte, and returns the bits of their scale.
///
/// The *extreme* is the element of largest magnitude, and at a tie the negative one. The scale is
/// extreme / -8, rounded to bfloat16. A code is 8 + x / that rounded scale, where the quotient is
/// rounded to the nearest integer, a tie to the even one, and is 7 at most. You may multiply by
/// 1 / scale instead. Two kinds of block have codes that are all 8:
///   - one that holds a NaN or an infinity, whose scale is NaN;
///   - one whose extreme has a magnitude under 8 × FLT_MIN, whose scale is 0.
uint16_t kn_int4_block(uint8_t *codes, const float *x);

// Exercise: int4_pack

/// A weight whose rows have been padded with zeros to `panels` × KN_PANEL, and its columns to
/// `blocks` × KN_INT4_BLOCK. With code(j, k) for row j of panel p, and column k of block b:
///
///     codes[p][b][s][j][i]   is   code(j, 8 s + i)  +  16 × code(j, 8 s + 4 + i)
typedef struct {
    KnTensor *codes;  ///< uint8 (panels, blocks, 4, KN_PANEL, 4)
    KnTensor *scales; ///< bfloat16 (panels, blocks, KN_PANEL)
} KnInt4Weight;

/// Kernel: fills one panel's part of those, (blocks, 4, KN_PANEL, 4) and (blocks, KN_PANEL), from
/// x, float32 (KN_PANEL, blocks × KN_INT4_BLOCK).
void kn_pack_int4_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x);
KN_KERNEL(pack_int4);

/// The weight, (out, in) of any dtype that kn_convert takes, padded no more than it must be. It
/// never holds a float32 copy of more than a panel.
///
/// Fails, with its shape, unless the weight is a matrix, and as kn_convert does.
KnInt4Weight kn_pack_int4(const KnTensor *weight);

// Exercise: int4_tile

/// All the rows of x, and one panel of a KnInt4Weight. Borrowed memory.
typedef struct {
    float *out;               ///< element (r, j) is out[r * out_stride + j]
    int64_t out_stride;       ///< at least `columns`
    int64_t rows, columns;    ///< rows >= 0; columns is from 1 to KN_PANEL: no others are written
    int64_t blocks;           ///< 1 or more
    const int8_t *x;          ///< (rows, blocks, KN_INT4_BLOCK), from -127 to 127
    const float *x_scales;    ///< (rows, blocks)
    const int32_t *starts;    ///< (rows, blocks): kn_nibble_start of each block of x
    const uint8_t *w;         ///< (blocks, 4, KN_PANEL, 4)
    const uint16_t *w_scales; ///< (blocks, KN_PANEL)
    const float *bias;        ///< (columns), or NULL
} KnInt4Panel;

/// The product at the top of int8_matmul.h, in which w's codes count as 8 less than they are. It
/// reads them where they lie, and allocates nothing. Each block's sum begins at its entry of
/// `starts`, whatever that holds, and is made with kn_nibble_dot.
void kn_int4_panel(const KnInt4Panel *p);

// Exercise: int4_matmul

/// Kernel: the whole product, whose panels are shared as in kn_int8_matmul_cpu, with the same bits
/// on any number of threads. It never unpacks the weight into memory.
///
///   out           float32 (..., out): as many rows as x, perhaps none
///   x, x_scales   a KnQuantized of (rows, blocks × KN_INT4_BLOCK), in blocks of that length
///   w, w_scales   a KnInt4Weight of as many blocks, for `out` >= 1 rows
///   bias          float32 (out), or NULL
void kn_int4_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias);
KN_KERNEL(int4_matmul);

// Exercise: int4_layer

/// A KnFrozenLinear of type "Int4Linear", with the buffers "codes" and "scales" from kn_pack_int4
/// beside any "bias". It quantises x on each call, in blocks of KN_INT4_BLOCK with a range of 0.
///
/// Fails as kn_frozen_linear_new and kn_pack_int4 do, and its forward function as kn_frozen_input.
KnModule *kn_int4_linear_new(const KnTensor *weight, const KnTensor *bias);

/// Replaces every "Linear", as the top of replace.h describes, and returns how many there were.
int kn_int4_model(KnModule *model);
