"""Hugging Face's trainer, on the work that `make costs MODULE=15 DATA=file` times.

python book/costs/15_tokenization.py FILE
"""

import sys
import time
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

text = Path(sys.argv[1]).read_bytes()
for part in [text[: len(text) // 10], text]:
    lines = part.decode(errors="replace").splitlines(keepends=True)
    # Its threads share out the strings that it is given.
    blocks = ["".join(lines[i : i + 200]) for i in range(0, len(lines), 200)]
    for size in [1024, 4096, 32768]:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=size, initial_alphabet=alphabet, show_progress=False
        )
        start = time.perf_counter()
        tokenizer.train_from_iterator(blocks, trainer)
        ms = 1e3 * (time.perf_counter() - start)
        print(f"{len(part):9} bytes, {tokenizer.get_vocab_size() - 256:6} merges: {ms:.0f} ms")
