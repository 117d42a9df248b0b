"""Trains one spec in dsc and in PyTorch, eager and compiled, from the same weights on the same random tokens.

Each run's first loss and gradient norm must match the first PyTorch run's, or no time is reported. A run's rate is the
median of the later half of its steps, the optimizer included. The programs take turns, and each one's figure is the
median of its runs. On a CPU, PyTorch runs in fp32 and under bf16 autocast. It needs torch and transformers.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dsc")
parser.add_argument("spec")
parser.add_argument("--target", choices=["cuda", "cpu"], default="cuda")
parser.add_argument("--steps", type=int, default=40)
parser.add_argument(
    "--experts",
    choices=["grouped_mm", "eager"],
    default="grouped_mm",
    help="the peer's form of them",
)
parser.add_argument(
    "--rounds", type=int, help="runs of each program: 1 on a GPU and 5 on a CPU"
)
parser.add_argument(
    "--keep-caches",
    action="store_true",
    help="do not time first steps, which needs empty caches",
)
parser.add_argument(
    "--quick",
    action="store_true",
    help="that, with only the lowest precision and compiled PyTorch",
)
parser.add_argument(
    "--no-autocast",
    action="store_true",
    help="run PyTorch in fp32 only, as its bf16 is very slow on a CPU without BF16 instructions",
)
args = parser.parse_args()
on_gpu = args.target == "cuda"
times_first_steps = not (args.quick or args.keep_caches)
RATE = "1e-5"  # so low that routing stays as even as it starts
ROUNDED, EXACT = {"loss": 2e-3, "grad_norm": 5e-2}, {"loss": 1e-5, "grad_norm": 1e-3}


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


def run_dsc(folder, precision, steps, *flags):
    """The time to the first step is from the start of the process, and so includes drawing the weights."""
    with tempfile.TemporaryDirectory(dir=folder) as parent:
        run = Path(parent, "run")
        command = [
            args.dsc,
            "train",
            args.spec,
            "--target",
            args.target,
            "--precision",
            precision,
            "--lr",
            RATE,
        ]
        command += [
            "--data",
            folder / "data.ids",
            "--steps",
            str(steps),
            "--no-checkpoint",
            "-o",
            run,
            *flags,
        ]
        started, first_step_s, messages = time.perf_counter(), None, ""
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                messages += line
                if line.startswith("step 1/"):
                    first_step_s = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(messages)
        return {
            "first_step_s": first_step_s,
            "steps": [json.loads(line) for line in (run / "metrics.jsonl").open()],
        }


def run_peer(folder, steps, *flags):
    command = [
        sys.executable,
        Path(__file__).with_name("torch_peer.py"),
        folder / "weights",
        folder / "data.ids",
    ]
    command += [
        "--target",
        args.target,
        "--experts",
        args.experts,
        "--lr",
        RATE,
        "--steps",
        steps,
        *flags,
    ]
    return json.loads(
        output_of(
            *command,
            "--global-batch",
            train["global_batch"],
            "--micro-batch",
            train["micro_batch"],
        )
    )


def checked_rate(name, result, reference):
    for key, tolerance in (EXACT if "fp32" in name else ROUNDED).items():
        got, expected = result["steps"][0][key], reference["steps"][0][key]
        if not abs(got / expected - 1) <= tolerance:
            raise SystemExit(
                f"{name}: the first {key} is {got}, and PyTorch's is {expected}"
            )
    return statistics.median(
        step["tokens_per_s"] for step in result["steps"][args.steps // 2 :]
    )


spec = json.loads(output_of(args.dsc, "spec", args.spec, "--json"))["spec"]
train, vocab = spec["train"], spec["model"]["vocab"]
precisions = (["fp8", "bf16"] if on_gpu else ["bf16", "fp32"])[: 1 if args.quick else 2]
peers = {
    f"PyTorch {mode}{precision}": mode_flags + flags
    for precision, flags in (
        {"": []} if on_gpu else {" fp32": [], " bf16": ["--autocast"]}
    ).items()
    for mode, mode_flags in {"eager": [], "compiled": ["--compile"]}.items()
    if (mode_flags or not args.quick) and not (flags and args.no_autocast)
}
with tempfile.TemporaryDirectory() as name:
    work, draw = Path(name), random.Random(0)
    with (work / "data.ids").open("w") as data:
        for _ in range(args.steps * train["global_batch"]):
            print(*draw.choices(range(vocab), k=train["seq_len"] + 1), file=data)
    (work / "weights").mkdir()
    output_of(
        args.dsc,
        "spec",
        args.spec,
        "--hf-config",
        "-o",
        work / "weights" / "config.json",
    )
    first_steps, runs = (
        {},
        {
            name: []
            for name in [*(f"dsc {precision}" for precision in precisions), *peers]
        },
    )
    if times_first_steps:
        os.environ.update(CUDA_CACHE_PATH=str(work / "driver"))
    for round_number in range(args.rounds or (1 if on_gpu else 5)):
        times_first_step = times_first_steps and round_number == 0
        for name, flags in peers.items():
            if times_first_steps:
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(
                    work / name.replace(" ", "-")
                )
            runs[name].append(run_peer(work, args.steps, *flags))
            if times_first_step and "--compile" in flags:
                first_steps[name] = [
                    runs[name][0]["first_step_s"],
                    run_peer(work, 1, *flags)["first_step_s"],
                ]
        for precision in precisions:
            name = f"dsc {precision}"
            if times_first_steps:
                os.environ["DSC_CACHE"] = str(work / precision)
            if times_first_step:
                first_steps[name] = [
                    run_dsc(work, precision, 1)["first_step_s"]
                    for _ in ("cold", "warm")
                ]
            runs[name].append(
                run_dsc(work, precision, args.steps, "--init-from", work / "weights")
            )

reference = runs[next(iter(peers))][0]
rates = {
    name: [checked_rate(name, result, reference) for result in results]
    for name, results in runs.items()
}
best = max(statistics.median(rates[name]) for name in peers)
print(
    f"{Path(args.spec).name} on {reference['device']}, beside PyTorch {reference['torch']}"
)
for name, each in rates.items():
    line = f"{name:21} {statistics.median(each):9.0f} tokens/s {statistics.median(each) / best:5.2f}x"
    if len(each) > 1:
        line += f"; from {min(each):.0f} to {max(each):.0f}"
    if name in first_steps:
        line += "; first step in {:.1f} s cold and {:.1f} s warm".format(
            *first_steps[name]
        )
    if runs[name][0].get("peak_bytes"):
        line += f"; {runs[name][0]['peak_bytes'] / 2**30:.1f} GiB at the peak"
    print(line)
