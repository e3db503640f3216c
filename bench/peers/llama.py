"""llama.cpp's Q8_0 or Q4_0 as a worker (bench/worker.h). Each turn is one run of llama-bench, which
warms itself up and leaves loading out of its times."""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from convert import convert
from protocol import Turn, Variant, Workload, serve

PROGRAM = os.environ.get("KN_LLAMA_BENCH") or "llama-bench"
FORMATS = {"int8": "Q8_0", "int4": "Q4_0"}


def converted(folder: Path, kind: str) -> Path:
    weights = (folder / "model.safetensors").resolve()
    key = hashlib.sha256(os.fsencode(f"{weights} {weights.stat().st_mtime_ns}")).hexdigest()
    path = Path(f"build/bench-{key[:16]}-{kind}.gguf")
    if not path.exists():
        unfinished = path.with_suffix(f".{os.getpid()}")
        convert(folder, unfinished, kind)
        unfinished.rename(path)
    return path


class Peer:
    def __init__(self) -> None:
        self.command: list[str] = []

    def load(self, work: Workload) -> list[Variant]:
        prompt, written = (work["tokens"], 0) if work["prompt"] else (0, work["tokens"])
        kind = FORMATS[work["weights"]]
        self.command = [PROGRAM, "-m", str(converted(Path(work["folder"]), kind)), "-o", "json"]
        self.command += ["-p", str(prompt), "-n", str(written), "-t", os.environ["OMP_NUM_THREADS"]]
        return [Variant(name=f"llama.cpp {kind}{how}") for how in ("", ", flash attention")]

    def time(self, turn: Turn) -> float:
        # Its own warm-up for decoding is one token, so the first samples are dropped as well.
        runs = turn["warmup"] + turn["samples"]
        command = [*self.command, "-fa", str(turn["variant"]), "-r", str(runs)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{PROGRAM} failed:\n{done.stderr}")
        samples: list[int] = json.loads(done.stdout)[0]["samples_ns"]
        return statistics.median(samples[turn["warmup"] :]) / 1e9


if __name__ == "__main__":
    if not shutil.which(PROGRAM):
        sys.exit(f"There is no {PROGRAM}. Give LLAMA_BENCH=, as docs/performance.md describes.")
    peer = Peer()
    serve(peer.load, peer.time)
