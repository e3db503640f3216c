"""Results from PyTorch and `transformers`, and the three small model folders in models/."""

import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content']"
    " + '<|im_end|>\n' }}{% endfor %}{{ '<|im_start|>assistant\n' }}"
)
RENAMED = {
    "transformer.": "", "model.": "", "lm_head": "head", "wte": "tokens", "embed_tokens": "tokens",
    "wpe": "positions", "ln_f": "norm", "h.": "blocks.", "layers.": "blocks.",
    "ln_1": "attention_norm", "input_layernorm": "attention_norm", "ln_2": "mlp_norm",
    "post_attention_layernorm": "mlp_norm", "self_attn": "attention",
    "attn.c_proj": "attention.o_proj", "c_fc": "up", "c_proj": "down", "gate_proj": "gate",
    "up_proj": "up", "down_proj": "down",
}  # fmt: skip


def randomised(model: Any) -> Any:
    """Weights far from their starting values, so that no norm or bias can be left out unseen."""
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        low, high = (0.5, 1.5) if is_gain else (-0.5, 0.5)
        parameter.data = rand(*parameter.shape, low=low, high=high).detach()
    return model.eval()


def gpt2(vocabulary: int, width: int, layers: int, **options: Any) -> Any:
    config = transformers.GPT2Config(
        vocab_size=vocabulary, n_embd=width, n_layer=layers, n_head=2, bos_token_id=0,
        eos_token_id=0, **options,
    )  # fmt: skip
    return randomised(transformers.GPT2LMHeadModel(config))


def llama(vocabulary: int, width: int, layers: int, **options: Any) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=vocabulary, hidden_size=width, num_hidden_layers=layers,
        num_attention_heads=width // 4, num_key_value_heads=width // 8,
        intermediate_size=width + 4, max_position_embeddings=256, rms_norm_eps=0.01,
        rope_parameters={"rope_type": "default", "rope_theta": 50.0}, **options,
    )  # fmt: skip
    return randomised(transformers.LlamaForCausalLM(config))


def under_our_names(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    ours = {}
    for theirs, tensor in tensors.items():
        name, value = theirs, tensor.t() if ".c_" in theirs else tensor
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        if "attn.c_attn" in name:
            for letter, part in zip("qkv", value.chunk(3), strict=True):
                ours[name.replace("attn.c_attn", f"attention.{letter}_proj")] = part
        else:
            ours[name] = value
    return ours


def add_mlps() -> None:
    for shape in [(2,), (2, 3, 2)]:
        x, gate, up, down = rand(*shape), rand(3, 2), rand(3, 2), rand(2, 3)
        first, second = rand(3), rand(2)
        hidden = functional.gelu(functional.linear(x, up, first), approximate="tanh")
        weights = {"up.weight": up, "up.bias": first, "down.weight": down, "down.bias": second}
        out = functional.linear(hidden, down, second)
        add("mlp", x=x, **weights, **differentiated(out, x=x, **weights))
        weights = {"gate.weight": gate, "up.weight": up, "down.weight": down}
        out = (functional.silu(x @ gate.T) * (x @ up.T)) @ down.T
        add("swiglu", x=x, **weights, **differentiated(out, x=x, **weights))


def add_block(family: str, model: Any) -> None:
    x = rand(2, 3, model.config.hidden_size)
    if family == "gpt2":
        block = model.transformer.h[0]
        out = block(x)
    else:
        block = model.model.layers[0]
        out = block(x, position_embeddings=model.model.rotary_emb(x, torch.arange(3)[None]))
    weights = under_our_names(dict(block.named_parameters()))
    add("block", family=family, x=x, **weights, **differentiated(out, x=x))


def add_model(family: str, model: Any) -> None:
    ids, named = torch.randint(5, (2, 4)), dict(model.named_parameters())
    fields = differentiated(model(ids).logits, **named)
    grads = under_our_names({name: fields[f"grad_{name}"] for name in named})
    add(
        "model", family=family, ids=ids, out=fields["out"], upstream=fields["upstream"],
        **under_our_names(named), **{f"grad_{name}": grad for name, grad in grads.items()},
    )  # fmt: skip


def tokenizer() -> Tokenizer:
    """Three special tokens, the bytes, and one merge: 260 in all."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    pieces = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), "th"]
    made = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [("t", "h")]))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(special)
    return made


def add_folder(name: str, model: Any, dtype: torch.dtype) -> None:
    folder = Path(__file__).with_name("models") / name
    shutil.rmtree(folder, ignore_errors=True)
    model.to(dtype).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    if model.config.vocab_size == 260:
        tokenizer().save(str(folder / "tokenizer.json"), pretty=False)
    if name == "llama":
        (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    saved = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
    ids = torch.randint(model.config.vocab_size, (1, 5))
    add("load", folder=name, ids=ids, out=saved(ids).logits[..., :11])


def route(logits: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As Mixtral has it: the largest probabilities, scaled to add up to 1."""
    chances, experts = logits.softmax(1).topk(k)
    return experts, chances / chances.sum(1, keepdim=True)


def add_routers() -> None:
    for tokens, count, k in [(1, 3, 2), (5, 6, 3), (3, 4, 4)]:
        logits = (torch.randperm(tokens * count).view(tokens, count) / 8 - 1).requires_grad_()
        experts, gates = route(logits, k)
        add("route", logits=logits, k=k, experts=experts, **differentiated(gates, logits=logits))
        shares = torch.bincount(experts.flatten(), minlength=count) / experts.numel()
        loss = count * (shares * logits.softmax(1).mean(0)).sum()
        add("balance", logits=logits, experts=experts, **differentiated(loss, logits=logits))


def add_mixtures() -> None:
    """Every expert runs on every token, and those that were not chosen get a gate of 0."""
    for shape in [(1, 2), (2, 3, 2)]:
        x, weights = rand(*shape), {"router.weight": rand(4, 2)}
        rows = x.view(-1, 2)
        logits = rows @ weights["router.weight"].T
        assert logits.sort().values.diff().min() > 1e-3, "rounding could change the choice"
        gates = torch.zeros_like(logits).scatter(1, *route(logits, 2))
        out = torch.zeros_like(rows)
        for e in range(4):
            gate, up, down = rand(3, 2), rand(3, 2), rand(2, 3)
            for name, weight in {"gate": gate, "up": up, "down": down}.items():
                weights[f"experts.{e}.{name}.weight"] = weight
            out = out + gates[:, [e]] * ((functional.silu(rows @ gate.T) * (rows @ up.T)) @ down.T)
        add("mixture", x=x, **weights, **differentiated(out.view(shape), x=x, **weights))


def add_loras() -> None:
    for shape, rank, alpha in [((3,), 1, 2), ((2, 2, 3), 2, 3)]:
        x, weight, bias, a, b = rand(*shape), rand(4, 3), rand(4), rand(rank, 3), rand(4, rank)
        merged = weight + alpha / rank * b @ a
        fields = differentiated(functional.linear(x, merged, bias), x=x, lora_A=a, lora_B=b)
        weights = {"lora_A": a, "lora_B": b, "base.weight": weight, "base.bias": bias}
        add("lora", x=x, rank=rank, alpha=alpha, merged=merged, **weights, **fields)


add_mlps()
for add_case in (add_block, add_model):
    add_case("gpt2", gpt2(5, 4, 1, n_positions=4, n_inner=6))
    add_case("llama", llama(5, 8, 1))
add_folder("gpt2", gpt2(260, 8, 2, n_positions=64), torch.float32)
add_folder("llama", llama(260, 16, 2, tie_word_embeddings=True), torch.bfloat16)
add_folder("untied", llama(11, 8, 1), torch.float16)
add_routers()
add_mixtures()
add_loras()
save(__file__)
