/// The sizes and choices that describe a transformer, and how to get them from a folder that
/// Hugging Face's `transformers` saved:
///
///     KnModelFolder folder;
///     if (kn_open_model_folder("models/gpt2", &folder, &error))
///         printf("%lld layers\n", (long long)folder.config.layers);
#pragma once

#include "formats/safetensors.h"

/// Give the five sizes. With the rest left as zeros, it describes a GPT-2.
typedef struct {
    int64_t vocabulary; ///< V: how many different tokens there are
    int64_t context;    ///< the most tokens in one sequence
    int64_t width;      ///< C: how many numbers stand for one token
    int64_t layers;     ///< how many blocks there are
    int64_t heads;      ///< of attention, in each block

    int64_t kv_heads;   ///< heads of keys and values; 0 stands for `heads`
    int64_t hidden;     ///< the width inside each MLP; 0 stands for 4 × width
    int64_t window;     ///< how many tokens back attention reaches, its own included; 0 for all
    double rope_theta;  ///< rotary positions with this theta; 0 for learned positions
    float eps;          ///< of every norm; 0 stands for 1e-5
    float dropout;      ///< while training
    bool rms_norm;      ///< in place of layer norm
    bool swiglu;        ///< in place of the GELU MLP
    bool no_bias;       ///< in any linear layer or norm
    bool separate_head; ///< the head has a weight of its own, and is not tied to the embedding
} KnTransformerConfig;

/// Whose names and layouts a file's tensors have.
typedef enum { KN_GPT2, KN_LLAMA } KnModelFamily;

typedef struct {
    KnModelFamily family;
    KnTransformerConfig config; ///< with kv_heads, hidden and eps filled in, and no dropout
    int64_t end_token;          ///< what ends a text (the first, if there are several), or -1
    KnSafetensors *weights;     ///< open, with its header checked and nothing else read
    const char *weights_path;   ///< for messages
} KnModelFolder;

/// The largest model that config.json may describe.
enum { KN_MOST_LAYERS = 256, KN_MOST_WIDTH = 1 << 15, KN_MOST_ROWS = 1 << 24 };

/// Fills the family, config and end token from a config.json, and clears the other fields.
///
/// It refuses, by name, any other architecture, and any option under which `transformers` would
/// compute something that the config does not describe. Sizes that it accepts fit together.
bool kn_read_model_config(const char *path, KnModelFolder *folder, KnError *error);

/// Reads `path`/config.json and opens `path`/model.safetensors. The last two fields belong to the
/// innermost scope. Weights that are in several files, or are a pickle, are refused as such.
bool kn_open_model_folder(const char *path, KnModelFolder *folder, KnError *error);

/// The tensor called `name`, or NULL. GPT-2's files come with and without "transformer." in front
/// of their names, and it finds either.
const KnFileEntry *kn_find_weight(const KnModelFolder *folder, const char *name);

/// Whether a tensor is no parameter, but a constant that older files carry: GPT-2's causal masks,
/// or Llama's rotary frequencies.
bool kn_is_spare_weight(const KnModelFolder *folder, const KnFileEntry *entry);
