#!/usr/bin/env python3
"""Time generating on a CPU in dsc and in llama.cpp, turn and turn about, after checking that their logits agree.

Each figure is a median of the rounds, and each ratio the median of the rounds' ratios. llama.cpp runs with flash
attention or without, whichever was faster in the warm-up round. Prints one JSON line for each measure.
"""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open

GGUF = {"bf16": "BF16.gguf", "fp8": "Q8_0.gguf"}
# Relative L2 of centred logits. Rounding reroutes some tokens of an MoE, and unrelated logits are 1.4 apart.
LOGITS_LIMIT = {"bf16": 0.1, "fp8": 0.4}
TEXT = "The compiler reads a description of the model, and writes a kernel for each group of its operations. " * 2
CONTEXT = 4352
NEW_TOKENS = 128


@dataclass
class Finished:
    stdout: bytes
    stderr: str
    seconds: float
    peak_bytes: int


def run(*words: object) -> Finished:
    # GNU time starts the program, because a child of this process would inherit its peak memory.
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, words)]
        done = subprocess.run(command, capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{words[0]} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
        return Finished(done.stdout, done.stderr.decode(errors="replace"), seconds, int(peak.read()) * 1024)


@dataclass
class Benchmark:
    build: Path
    llama: Path
    model: Path
    gguf: Path
    rounds: int
    threads: int

    def check_logits(self, precision: str) -> dict[str, object]:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-m", self.gguf / GGUF[precision], "-t", self.threads, "-c", 512, "-p", TEXT]
            run(self.llama / "llama-debug", *flags, "--save-logits", "--logits-output-dir", folder)
            stem = f"{folder}/llamacpp-{Path(GGUF[precision]).stem}"
            ids, theirs = np.fromfile(f"{stem}-tokens.bin", np.int32), np.fromfile(f"{stem}.bin", np.float32)
        ours = np.frombuffer(run(self.build / "tests/bench_logits", self.model, precision, *ids).stdout, np.float32)
        ours, theirs = ours - ours.mean(), theirs - theirs.mean()
        distance = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        if not distance <= LOGITS_LIMIT[precision]:
            raise SystemExit(f"the logits in {precision} are {distance} apart, so the two do not run the same model")
        return {"distance": round(distance, 4), "same_token": bool(ours.argmax() == theirs.argmax())}

    def ids(self, count: int, seed: int = 0) -> str:
        draw, vocab = random.Random(seed), self.config()["vocab_size"]
        return " ".join(str(draw.randrange(vocab)) for _ in range(count))

    def generate(self, precision: str, prompt: int, new: int, *more: object) -> Finished:
        flags = ["--target", "cpu", "--precision", precision, "--seq-len", CONTEXT, "--max-tokens", new, "--no-stop"]
        return run(self.build / "dsc", "generate", self.model, *flags, "--prompt-ids", self.ids(prompt), *more)

    def dsc_speed(self, precision: str, prompt: int) -> float:
        found = re.search(r"at ([0-9.]+) tokens/s", self.generate(precision, prompt, NEW_TOKENS).stderr)
        assert found
        return float(found[1])

    def llama_bench(self, precision: str, flash: str, *flags: object) -> Finished:
        model = ["-m", self.gguf / GGUF[precision], "-t", self.threads, "-fa", flash]
        return run(self.llama / "llama-bench", *model, "-r", 1, "-o", "json", *flags)

    def llama_speed(self, precision: str, flash: str, prompt: int, new: int, depth: int = 0) -> float:
        finished = self.llama_bench(precision, flash, "-p", prompt, "-n", new, "-d", depth)
        return float(json.loads(finished.stdout)[0]["avg_ts"])

    def alternate(
        self, ours: Callable[[], float], theirs: Callable[[str], float], best: Callable[..., str] = max
    ) -> dict[str, object]:
        ours()
        flash = best(["on", "off"], key=theirs)
        pairs = [(ours(), theirs(flash)) for _ in range(self.rounds)]
        ratios = sorted(round(a / b, 2) for a, b in pairs)
        dsc, llama = (round(statistics.median(side), 3) for side in zip(*pairs))
        ratio = round(statistics.median(ratios), 2)
        return {"dsc": dsc, "llama.cpp": llama, "ratio": ratio, "ratios": ratios, "flash": flash}

    def decode(self, precision: str, depth: int = 0) -> dict[str, object]:
        return self.alternate(
            lambda: self.dsc_speed(precision, depth + 1),
            lambda flash: self.llama_speed(precision, flash, 0, NEW_TOKENS, depth),
        )

    def prompt(self, precision: str) -> dict[str, object]:
        """llama-bench reads its prompt once before it times it, so dsc's second prompt is the one that counts."""

        def ours() -> float:
            with tempfile.TemporaryDirectory() as folder:
                trace = Path(folder) / "trace.json"
                other = self.ids(512, seed=1)  # the same prompt again would be found in the prefix cache
                self.generate(precision, 512, 1, "--prompt-ids", other, "--batch", 1, "--trace", trace)
                events = json.loads(trace.read_text())["traceEvents"]
            first, second = (event["ts"] + event["dur"] for event in events if event["name"] == "decode")
            return 512e6 / (second - first)

        return self.alternate(ours, lambda flash: self.llama_speed(precision, flash, 512, 0))

    def first_token(self, precision: str) -> dict[str, object]:
        """Seconds of a whole process, for a prompt of 16 tokens."""
        return self.alternate(
            lambda: self.generate(precision, 16, 1).seconds,
            lambda flash: self.llama_bench(precision, flash, "-p", 16, "-n", 0, "--no-warmup").seconds,
            best=min,
        )

    def bandwidth(self, precision: str) -> dict[str, object]:
        """GB/s of the weights that a token reads, beside those of a loop that only reads."""
        pairs = []
        for _ in range(self.rounds):
            speed = self.dsc_speed(precision, 1)
            limit = float(run(self.build / "tests/bench_bandwidth").stdout)
            pairs.append((speed * self.weight_bytes(precision, of_a_token=True) / 1e9, limit))
        dsc, loop = (round(statistics.median(side), 1) for side in zip(*pairs))
        return {"dsc": dsc, "loop": loop, "share": round(statistics.median(a / b for a, b in pairs), 2)}

    def memory(self, precision: str) -> dict[str, object]:
        """Peak MB with a prompt of 512 tokens, beside the weights and the cache that those and the new ones fill."""
        c = self.config()
        head = c.get("head_dim") or c["hidden_size"] // c["num_attention_heads"]
        row = c["kv_lora_rank"] + c["qk_rope_head_dim"] if "kv_lora_rank" in c else 2 * c["num_key_value_heads"] * head
        needed = self.weight_bytes(precision) + 2 * row * c["num_hidden_layers"] * (512 + NEW_TOKENS)
        self.generate(precision, 512, 1)
        peak = self.generate(precision, 512, NEW_TOKENS).peak_bytes
        theirs = self.llama_bench(precision, "on", "-p", 0, "-n", 0, "-pg", f"512,{NEW_TOKENS}").peak_bytes
        sizes = {"dsc": peak, "weights_and_cache": needed, "llama.cpp": theirs}
        return {name: round(size / 1e6) for name, size in sizes.items()} | {"ratio": round(peak / needed, 3)}

    def config(self) -> dict:
        return json.loads((self.model / "config.json").read_text())

    def weight_bytes(self, precision: str, of_a_token: bool = False) -> float:
        """Counted from the files. In fp8, the embedding, the head, routers and vectors stay in BF16."""
        c, total = self.config(), 0.0
        shapes = {}
        for path in self.model.glob("*.safetensors"):
            with safe_open(path, "np") as file:
                shapes |= {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        for name, shape in shapes.items():
            is_wide = precision == "bf16" or len(shape) < 2 or re.search(r"embed|lm_head|\.gate\.|router", name)
            size = math.prod(shape) * (2.0 if is_wide else 1.0)
            if of_a_token and "embed" in name and "lm_head.weight" in shapes:
                size = 0
            elif of_a_token and (len(shape) == 3 or ".experts." in name):
                size *= c["num_experts_per_tok"] / (c.get("n_routed_experts") or c["num_local_experts"])
            total += size
        return total


MEASURES: dict[str, Callable[[Benchmark, str], dict[str, object]]] = {
    "decode": Benchmark.decode,
    "bandwidth": Benchmark.bandwidth,
    "prompt": Benchmark.prompt,
    "deep": lambda benchmark, precision: benchmark.decode(precision, depth=4096),
    "memory": Benchmark.memory,
    "first-token": Benchmark.first_token,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="dsc's build folder, with its tests")
    parser.add_argument("llama", type=Path, help="the folder with llama-bench and llama-debug")
    parser.add_argument("model", type=Path, help="a Hugging Face folder")
    parser.add_argument("gguf", type=Path, help="the folder with the same model as BF16.gguf and Q8_0.gguf")
    parser.add_argument("--precisions", nargs="+", choices=GGUF, default=list(GGUF))
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()

    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    benchmark = Benchmark(args.build, args.llama, args.model, args.gguf, args.rounds, args.threads)
    for precision in args.precisions:
        for name, measure in [("logits", Benchmark.check_logits), *((name, MEASURES[name]) for name in args.measures)]:
            print(json.dumps({"measure": name, "precision": precision} | measure(benchmark, precision)), flush=True)


if __name__ == "__main__":
    main()
