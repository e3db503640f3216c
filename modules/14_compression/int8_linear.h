/// The linear layer on 8-bit integers. Floats go in and come out: it quantises x on each call.
///
///     KnModule *head = kn_quantized_linear_new(embedding_weight, NULL, KN_DEFAULT_BLOCK);
#pragma once

#include "int8_matmul.h"
#include "replace.h"

// Exercise: int8_layer

typedef struct {
    KnFrozenLinear linear;
    bool calibrating; ///< for the next exercise, as is `seen`; use them as you see fit
    float seen;
} KnQuantizedLinear;

/// A KnQuantizedLinear of type "QuantizedLinear", with these buffers beside any "bias":
///
///     "codes", "scales"   from kn_pack_weight, so the weight may be float32, float16 or bfloat16
///     "block"             an int64 scalar: KN_DEFAULT_BLOCK, KN_PER_ROW or any other
///     "input_range"       a float32 scalar, at first 0: the `range` with which x is quantised
///
/// Fails as kn_frozen_linear_new and kn_pack_weight do. Its forward function fails as
/// kn_frozen_input and kn_quantize do, or if "block" no longer fits the shape of "scales".
KnModule *kn_quantized_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t block);

/// See replace.h. Like torch.ao.quantization.quantize_dynamic, in place.
int kn_quantize_model(KnModule *model, int64_t block);

// Exercise: calibrate

/// Runs the model on each batch, and sets the "input_range" of each QuantizedLinear in it (or that
/// it is) to the largest magnitude among all that layer's inputs, or 0 if it had none. Meanwhile
/// the layers quantise with a range of 0, so an earlier calibration has no effect.
///
/// The model runs in the mode that it is in, with recording off and a scope for each batch.
/// Recording is then as it was. Fails if a layer's input has a NaN or an infinity.
void kn_calibrate(KnModule *model, KnTensors batches);
