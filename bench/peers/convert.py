"""Writes a GPT-2 or Llama folder as a Q8_0 or Q4_0 GGUF file. It has no tokenizer: the benchmark's
tokens are random ids."""

import json
import re
from pathlib import Path
from typing import TypedDict

import gguf
from safetensors.torch import load_file
from torch import Tensor

BLOCK = 32


class Config(TypedDict, total=False):
    model_type: str
    vocab_size: int
    n_positions: int
    n_embd: int
    n_inner: int | None
    n_layer: int
    n_head: int
    layer_norm_epsilon: float
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    rope_parameters: dict[str, float]


def describe_gpt2(writer: gguf.GGUFWriter, config: Config) -> int:
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    return config["n_layer"]


def describe_llama(writer: gguf.GGUFWriter, config: Config) -> int:
    heads = config["num_attention_heads"]
    theta = config.get("rope_parameters", {}).get("rope_theta") or config.get("rope_theta", 1e4)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(theta)
    return config["num_hidden_layers"]


def arranged(name: str, weight: Tensor, config: Config) -> Tensor:
    """llama.cpp wants every matrix as (out, in), and rotates neighbours rather than halves."""
    if re.search(r"\.c_(attn|proj|fc)\.weight$", name):
        return weight.T
    if re.search(r"\.[qk]_proj\.weight$", name):
        head_size = config["hidden_size"] // config["num_attention_heads"]
        return weight.reshape(-1, 2, head_size // 2, weight.shape[1]).transpose(1, 2).flatten(0, 2)
    return weight


def add_weight(writer: gguf.GGUFWriter, name: str, weight: Tensor, kind: str) -> None:
    values = weight.float().contiguous().numpy()
    if values.ndim == 2 and values.shape[1] % BLOCK == 0 and name != "position_embd.weight":
        dtype = gguf.GGMLQuantizationType[kind]
        writer.add_tensor(name, gguf.quantize(values, dtype), raw_dtype=dtype)
    else:
        writer.add_tensor(name, values)


def convert(folder: Path, path: Path, kind: str) -> None:
    config: Config = json.loads((folder / "config.json").read_text())
    is_gpt2 = config["model_type"] == "gpt2"
    writer = gguf.GGUFWriter(path, config["model_type"])
    layers = (describe_gpt2 if is_gpt2 else describe_llama)(writer, config)
    writer.add_block_count(layers)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.GPT2 if is_gpt2 else gguf.MODEL_ARCH.LLAMA, layers)
    for name, weight in load_file(folder / "model.safetensors").items():
        if re.search(r"\.attn\.(masked_)?bias$|\.inv_freq$", name):
            continue  # constants that older files carry
        prefix = "transformer." if is_gpt2 and not name.startswith(("transformer.", "lm_")) else ""
        theirs = names.get_name(prefix + name, try_suffixes=(".weight", ".bias"))
        if theirs is None:
            raise ValueError(f"llama.cpp has no name for {name}")
        add_weight(writer, theirs, arranged(name, weight, config), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
