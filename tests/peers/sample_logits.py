"""Writes a sample of a model's float64 logits from `transformers`, for a milestone's gate.

python tests/peers/sample_logits.py FOLDER [OUTPUT]

OUTPUT is FOLDER/logits.json unless it is given. milestones/shared/hub.c reads it.
"""

import json
import sys
import zlib
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

PROMPTS = [
    "The capital of France is Paris, and the capital of Japan is",
    "Once upon a time, in a village by the sea, there lived",
    "def fibonacci(n):\n    if n < 2:\n        return n\n",
    "In 1969, 3 astronauts flew 384,400 km. Here's how they did it:",
    "Café, naïve, 東京 and 🙂 are all just bytes, which means",
]


def load(folder: Path) -> tuple[Any, Tokenizer]:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
    return model.eval().requires_grad_(False), Tokenizer.from_file(str(folder / "tokenizer.json"))


def fingerprint(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - (1 << 16)))
        return f"{size}-{zlib.crc32(file.read()):08x}"


def sample(model: Any, tokenizer: Tokenizer, text: str) -> dict[str, object]:
    """At each position, the logits of the likeliest token and of two drawn ones."""
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    logits = model(torch.tensor([ids])).logits[0]
    likeliest = logits.argmax(1).tolist()
    chosen = [
        [position, token, float(f"{logits[position, token]:.9g}")]
        for position, best in enumerate(likeliest)
        for token in [best, *torch.randint(logits.shape[1], (2,)).tolist()]
    ]
    return {"text": text, "ids": ids, "likeliest": likeliest, "logits": chosen}


def main() -> None:
    folder = Path(sys.argv[1])
    output = Path(sys.argv[2]) if len(sys.argv) > 2 else folder / "logits.json"
    model, tokenizer = load(folder)
    torch.manual_seed(0)
    lines = [json.dumps(sample(model, tokenizer, text), separators=(",", ":")) for text in PROMPTS]
    weights, prompts = fingerprint(folder / "model.safetensors"), ",\n".join(lines)
    output.write_text(f'{{"weights": "{weights}", "prompts": [\n{prompts}\n]}}\n')


if __name__ == "__main__":
    main()
