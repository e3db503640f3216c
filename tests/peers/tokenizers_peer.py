"""Compares module 15 with Hugging Face's `tokenizers`, on one thread.

    python tests/peers/tokenizers_peer.py MODEL_FOLDER...

Each folder holds a tokenizer.json. SRC=modules takes your module 15 in place of the reference.
The exit status is 0 only if every comparison agrees.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
import unicodedata
from pathlib import Path

from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
SHAKESPEARE = (ROOT / "datasets/tinyshakespeare.txt").read_text()
PARTS = [
    *" \t\n\r\x0b\x1c\x85\xa0\u180e\u2003\u2028\u3000\ufeff\0\x04'.,<|>-_aZé0189²½Ⅷ٣",
    *[
        "  ",
        "\r\n",
        "'s",
        "'ll",
        "'S",
        "the",
        "e\u0301",
        "naïve",
        "日本語",
        "한국어",
        "привет",
        "مرحبا",
    ],
    *["नमस्ते", "🔥", "👩\u200d💻", "🇬🇧", "2024", "<|endoftext|>", "<|im_start|>", "<|im_end|>"],
]


def build(folder):
    patterns = ["runtime/*.c", "runtime/formats/*.c", "solutions/01_tensor/*.c"]
    patterns += [f"{os.environ.get('SRC', 'solutions')}/15_tokenization/*.c"]
    sources = [str(path) for pattern in patterns for path in ROOT.glob(pattern)]
    includes = [
        f"-iquote{name}" for name in ["runtime", "modules/01_tensor", "modules/15_tokenization"]
    ]
    packages = ["pkg-config", "--cflags", "--libs", "jansson", "zlib", "libpcre2-8"]
    libraries = [*subprocess.check_output(packages, text=True).split(), "-lcsv", "-ldl", "-lm"]
    program = folder / "tokenizer_ids"
    command = [os.environ.get("CC", "cc"), "-O3", "-pthread", *includes, *sources]
    subprocess.run(
        [*command, "tests/peers/tokenizer_ids.c", *libraries, "-o", program], cwd=ROOT, check=True
    )
    return program


def kindling(program, path, data, mode):
    text = program.with_name("text")
    text.write_bytes(data)
    return [float(line) for line in subprocess.check_output([program, path, text, mode]).split()]


def report(claim, holds):
    print("  ok  " if holds else "  FAIL", claim, flush=True)
    return holds


def same_ids(program, path, name, text, special=True):
    peer = Tokenizer.from_file(str(path))
    peer.encode_special_tokens = not special
    start = time.process_time()
    want = peer.encode_batch_fast([text])[0].ids  # its quickest call: no offsets are kept
    theirs = time.process_time() - start
    ours, _, *got = kindling(program, path, text.encode(), "special" if special else "plain")
    timing = f"{ours * 1e3:.0f} ms against {theirs * 1e3:.0f} ms"
    return report(f"{name}: {len(want):,} ids, {timing}", got == want)


def texts():
    draw = random.Random(0)
    mixed = "".join(draw.choices(PARTS, k=100_000))
    yield "tiny Shakespeare", SHAKESPEARE, True
    yield "C code", "".join(path.read_text() for path in sorted(ROOT.glob("runtime/*.c"))), True
    yield "accents, CJK, emoji, digits, blank space, special tokens", mixed, True
    yield "the same, special tokens as text", mixed, False
    yield "a 100 kB word", "".join(draw.choices("etaoinshr", k=100_000)), True
    yield "a 1 MB word", "".join(draw.choices("etaoinshr", k=1_000_000)), True
    yield "200 kB of spaces", " " * 200_000 + "x", True


def any_bytes(program, path):
    if len([name for name in Tokenizer.from_file(str(path)).get_vocab() if len(name) == 1]) < 256:
        print("       some bytes have no token, so not all can make a round trip")
        return True
    data = random.Random(0).randbytes(1_000_000)
    return report("1 MB of random bytes comes back", kindling(program, path, data, "plain")[1] == 1)


def classes(program, path):
    """Cuts every character among letters, digits and marks. Newer ones may be unknown to PCRE2."""
    peer = Tokenizer.from_file(str(path)).pre_tokenizer
    codes = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    codes = [code for code in codes if code < 0x40000 or 0xE0000 <= code < 0xE1000]
    probes = [f"a{chr(code)}1{chr(code)}!{chr(code)}\n" for code in codes]
    sizes = iter(kindling(program, path, "".join(probes).encode(), "pieces"))
    differing = []
    for code, probe in zip(codes, probes, strict=True):
        got = []
        while sum(got) < len(probe.encode()):
            got.append(next(sizes))
        if got != [len(piece) for piece, _ in peer.pre_tokenize_str(probe + "a")][:-1]:
            differing.append(chr(code))
    known = [c for c in differing if unicodedata.category(c) != "Cn"]
    claim = f"{len(differing):,} characters are cut differently, {len(known)} of them in Unicode"
    return report(f"{claim} {unicodedata.unidata_version}", not known)


def main():
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch))
        for folder in sys.argv[1:]:
            print(folder)
            path = Path(folder) / "tokenizer.json"
            results += [same_ids(program, path, *text) for text in texts()]
            results += [any_bytes(program, path), classes(program, path)]
        print("learned here, and opened by Hugging Face")
        text = SHAKESPEARE[:200_000] + "".join(PARTS).replace("\0", "")
        for kind in ["bpe", "characters"]:
            path = Path(scratch) / f"{kind}.json"
            kindling(program, path, text.encode(), kind)
            peer = Tokenizer.from_file(str(path))
            back = peer.decode(peer.encode(text).ids, skip_special_tokens=False)
            results += [same_ids(program, path, kind, text), report("it decodes", back == text)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
