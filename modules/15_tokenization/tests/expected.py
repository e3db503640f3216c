"""Python's and Hugging Face's results for module 15. It needs the `tokenizers` package."""

import json

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from torch_cases import add, save

TEXTS = [
    "the cat's hat",
    "I'll pay 1200 for  12 cafés<|end|>\n\n  naïve 日本語 🔥🔥",
    "if (x == 10) {\n\t\treturn   the_end;  \n}   ",
]
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
LETTERS = [chr(byte if byte in PRINTABLE else 256 + OTHERS.index(byte)) for byte in range(256)]


def first_character(data):
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if error.start == 0:
            return error.end, False
    return len(data.decode(errors="replace")[0].encode()), True


def splitter(digits):
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    lone_digits = pre_tokenizers.Digits(individual_digits=True)
    return pre_tokenizers.Sequence([lone_digits, byte_level]) if digits else byte_level


def trained(size, digits):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter(digits)
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=["<|end|>"], show_progress=False)
    tokenizer.train_from_iterator([text.replace("<|end|>", "") for text in TEXTS], trainer)
    return tokenizer


firsts = [
    0x7F,
    0x80,
    0xC1,
    0xC2,
    0xDF,
    0xE0,
    0xE1,
    0xEC,
    0xED,
    0xEE,
    0xEF,
    0xF0,
    0xF1,
    0xF3,
    0xF4,
    0xF5,
]
starts = [[a, b] for a in firsts for b in [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]]
sizes, valid = zip(*(first_character(bytes([*s, 0x80, 0xBF])) for s in starts), strict=True)
add(
    "utf8",
    starts=torch.tensor(starts),
    out_sizes=torch.tensor(sizes),
    out_valid=torch.tensor(valid),
)

# The tests number the bytes by value, and then each merge's result in turn.
merges = [tuple(pair) for pair in json.loads(trained(110, False).to_str())["model"]["merges"]]
vocab = {name: i for i, name in enumerate(LETTERS + [a + b for a, b in merges])}
pairs = torch.tensor([[vocab[a], vocab[b]] for a, b in merges])
for text, digits in [*((text, False) for text in TEXTS), (TEXTS[1], True)]:
    tokenizer = Tokenizer(models.BPE(vocab, merges))
    tokenizer.pre_tokenizer = splitter(digits)
    tokenizer.add_special_tokens(["<|end|>"])
    add("bpe", text=text, digits=digits, merges=pairs, out=torch.tensor(tokenizer.encode(text).ids))

for digits in [False, True]:
    tokenizer = trained(90, digits)
    ids = torch.tensor(tokenizer.encode(TEXTS[1]).ids)
    add("files", text=TEXTS[1], out_file=tokenizer.to_str(), out=ids)

# Hugging Face also gives a tie to the smaller ids. It numbers its letters in another order, but
# among the printable ones that order is the bytes' own. So these texts have no blank space.
for text, size in [
    ("low,lower,lowest,newer,wider,new,low", 270),
    ("aaaaaaa.abababab.aabbaabb.bbbbb.banana.bandana.aaa", 400),
]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter(False)
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=LETTERS, show_progress=False)
    tokenizer.train_from_iterator([text], trainer)
    merges = [tuple(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]]
    names = LETTERS + [a + b for a, b in merges]
    pairs = torch.tensor([[names.index(name) for name in pair] for pair in merges])
    add("merges", text=text, vocab_size=size, out=pairs)

save(__file__)
