/// Module 20: the transformer. One model is both GPT-2 and Llama. The chapter is
/// book/20_transformer.md.
///
///     KnModule *model = kn_transformer_new((KnTransformerConfig){
///         .vocabulary = 65, .context = 64, .width = 128, .layers = 4, .heads = 4});
///     KnTensor *logits = kn_forward(model, ids);   // (B, T) to (B, T, 65)
///
/// The config says what is computed, the module holds the weights, and the state of a text that is
/// being written is in module 18's session. The rules at the top of layers.h hold, except that a
/// blank parameter is not row-major. Two more let any child be replaced by another kind of layer:
///   - A module calls its children only through kn_forward_with, and hands each the same extras.
///   - A module is the only owner of its children, so one that is replaced is freed.
#pragma once

#include "blank.h"

#include "block.h"

#include "model.h"

#include "language.h"

#include "pretrained.h"

#include "router.h"

#include "mixture.h"

#include "hybrid.h"

#include "lora.h"
