/// Published weights: a folder that Hugging Face's `transformers` saved becomes a KnTransformer.
///
///     KnModelFolder folder;
///     if (kn_open_model_folder("models/gpt2", &folder, &error))
///         model = kn_from_pretrained(&folder, KN_FLOAT32, &error);
///
/// What is wrong with a file is returned, never passed to kn_fail: the result is false or NULL, and
/// `error` is filled as by kn_file_error, with folder->weights_path as its path.
#pragma once

#include "compression.h"
#include "model.h"

// Exercise: names

/// Where one parameter is in a file.
typedef struct {
    const char *name; ///< of the tensor that holds it; the innermost scope owns the text
    bool transposed;  ///< that tensor is (in, out), and not (out, in)
    int part, parts;  ///< it holds `parts` parameters one after another along `out`; usually 0, 1
} KnWeightSource;

/// The source of the parameter at `path`, which is a layer's path and then ".weight" or ".bias".
/// That ending carries over unchecked. With N for the number of a block, the layers are:
///
///     ours                        GPT-2                         Llama
///     tokens                      wte                           model.embed_tokens
///     positions                   wpe
///     norm                        ln_f                          model.norm
///     head                        lm_head                       lm_head
///     blocks.N. and then          h.N. and then                 model.layers.N. and then
///       attention_norm              ln_1                          input_layernorm
///       attention.q_proj            attn.c_attn, part 0 of 3 *    self_attn.q_proj
///       attention.k_proj            attn.c_attn, part 1 of 3 *    self_attn.k_proj
///       attention.v_proj            attn.c_attn, part 2 of 3 *    self_attn.v_proj
///       attention.o_proj            attn.c_proj *                 self_attn.o_proj
///       mlp_norm                    ln_2                          post_attention_layernorm
///       mlp.gate                                                  mlp.gate_proj
///       mlp.up                      mlp.c_fc *                    mlp.up_proj
///       mlp.down                    mlp.c_proj *                  mlp.down_proj
///
/// A * marks a Conv1D, whose weight is transposed. A bias never is.
///
/// Fails, with `path` in the message, if the family has no such layer.
KnWeightSource kn_weight_source(KnModelFamily family, const char *path);

// Exercise: check

/// Whether the file holds just what `model`, a KnTransformer of the folder's config, needs. It
/// reads no elements, and finds tensors with kn_find_weight. If not, the error has the name of one
/// tensor that is at fault:
///   - It is missing. A tied head's own tensor may be.
///   - Its dtype is not float32, float16 or bfloat16. The message has the dtype.
///   - Its shape is not what the parameter and its source make it. The message has both shapes, as
///     they would be in the file.
///   - No parameter is in it, and it is not kn_is_spare_weight.
bool kn_check_weights(KnModule *model, const KnModelFolder *folder, KnError *error);

// Exercise: read

/// The parameter at `source`, in a file that has passed that check: float32 and row-major, on the
/// CPU, on a storage of just its size. NULL if the read fails.
///
/// A float32 tensor that is the whole parameter as it lies is read straight into the result.
KnTensor *kn_read_weight(const KnModelFolder *folder, KnWeightSource source, KnError *error);

// Exercise: load

/// The folder's model, in eval mode, or NULL if kn_check_weights or a read fails. Like
/// AutoModelForCausalLM.from_pretrained. A tied head's own tensor, if there is one, must have the
/// embedding's values, or the error names it.
///
///   KN_FLOAT32   It can be trained like any other.
///   KN_INT8      It is what kn_quantize_model with KN_DEFAULT_BLOCK makes of that, head included,
///                and the parameters that remain are frozen.
///
/// It draws no full-size random weights, and beside the model it holds the tensors of one layer at
/// a time. So in int8 the floats of two linear layers are never there together. Fails for another
/// dtype.
KnModule *kn_from_pretrained(const KnModelFolder *folder, KnDType dtype, KnError *error);
