"""Compares the reference framework with `transformers` in float64, on a published model.

python tests/peers/transformers_peer.py FOLDER

On five prompts, every logit must be within 1e-3 + 2e-5 |logit|, and each of 100 greedy tokens must
be the one that `transformers` picks after the same text, unless its top two are closer than that.
A model with a chat template must also give the same answers in a conversation. Last, the
perplexity milestone's figure for float32 must be within 0.01% of theirs, on the same tokens.
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from sample_logits import PROMPTS, load
from tokenizers import Tokenizer

ROOT = Path(__file__).parents[2]
TEXT = ROOT / "datasets/tinyshakespeare.txt"
TOKENS, WINDOW = 4096, 1024
QUESTIONS = ["What is the capital of Italy?", "Name one thing to see there."]


def milestone(name: str, folder: Path, *options: str, typed: str = "") -> str:
    command = ["make", "milestone", f"NAME={name}", "SRC=solutions", f"MODEL={folder}"]
    command += ["TEMPERATURE=0", *options]
    done = subprocess.run(command, cwd=ROOT, input=typed, text=True, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(done.stdout)
    return done.stdout


def continuation(folder: Path, prompt: str, *options: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Kindling's tokens, prompt and all, and its logits for the prompt."""
    with tempfile.TemporaryDirectory() as out:
        milestone("gpt2", folder, f"PROMPT={prompt}", "LOGITS=1", f"OUT={out}", *options)
        saved = load_file(Path(out) / "gpt2" / "logits.safetensors")
    return saved["tokens"], saved["logits"].double()


def tolerance(logits: torch.Tensor) -> torch.Tensor:
    return 1e-3 + 2e-5 * logits.abs()


def check_prompt(model: Any, tokenizer: Tokenizer, folder: Path, prompt: str) -> bool:
    tokens, ours = continuation(folder, prompt, "TOKENS=100")
    n = len(ours)
    theirs = model(tokens[None]).logits[0]
    share = ((ours - theirs[:n]).abs() / tolerance(theirs[:n])).max().item()
    best = theirs[n - 1 : -1].max(1).values
    behind = best - theirs[n - 1 : -1].gather(1, tokens[n:, None])[:, 0]
    whole = len(behind) == 100 or tokens[-1] == model.config.eos_token_id
    print(
        f"{ours.numel():>9,} logits use {share:5.1%} of the tolerance at most; "
        f"{int((behind == 0).sum())} of {len(behind)} greedy tokens are the same"
    )
    same_ids = tokens[:n].tolist() == tokenizer.encode(prompt, add_special_tokens=False).ids
    return bool(same_ids and whole and share <= 1 and (behind <= tolerance(best)).all())


def check_chat(model: Any, folder: Path) -> bool:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if not tokenizer.chat_template:
        return True
    shown = milestone("chat", folder, "TOKENS=40", typed="\n".join(QUESTIONS))
    ours, messages = re.findall(r"model> (.*?)\n\[read ", shown, re.DOTALL), []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        made = model.generate(**inputs, max_new_tokens=40, do_sample=False)[0]
        answer = tokenizer.decode(made[inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})
    same = ours == [message["content"] for message in messages[1::2]]
    print(f"The answers in a conversation of two turns are {'the same' if same else 'different'}.")
    return same


def check_perplexity(model: Any, tokenizer: Tokenizer, folder: Path) -> bool:
    shown = milestone("perplexity", folder, f"DATA={TEXT}", f"TOKENS={TOKENS}")
    ours = float(re.findall(r"^float32 +(\S+)", shown, re.MULTILINE)[0])
    ids = torch.tensor(tokenizer.encode(TEXT.read_text(), add_special_tokens=False).ids)
    window, loss = min(WINDOW, model.config.max_position_embeddings), 0.0
    for start in range(0, TOKENS, window):
        piece = ids[start : min(start + window, TOKENS) + 1]
        logits = model(piece[None, :-1]).logits[0]
        loss += torch.nn.functional.cross_entropy(logits, piece[1:], reduction="sum").item()
    theirs = math.exp(loss / TOKENS)
    print(f"The perplexity of {TOKENS} tokens is {ours:.4f}, and in transformers {theirs:.4f}.")
    return abs(ours / theirs - 1) <= 1e-4


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    model, tokenizer = load(folder)
    passed = [check_prompt(model, tokenizer, folder, prompt) for prompt in PROMPTS]
    passed.append(check_chat(model, folder))
    passed.append(check_perplexity(model, tokenizer, folder))
    sys.exit(0 if all(passed) else "Kindling and transformers disagree.")


if __name__ == "__main__":
    main()
