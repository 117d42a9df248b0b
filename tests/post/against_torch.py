"""Replays a GRPO run in PyTorch, on Hugging Face's model, from the answers that its reward command saw.

Usage: against_torch.py DSC
"""

import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import torch
    import transformers
    from safetensors.torch import load_file
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

PROGRAM = Path(sys.argv[1]).resolve()
SPEC = Path(__file__).resolve().parents[1] / "e2e" / "small.yaml"
STEPS, UPDATES, PROMPTS, GROUP, RATE, CLIP, BETA = 3, 3, 4, 4, 2e-3, 0.1, 0.2
REWARD = """
import json, sys
lines = sys.stdin.readlines()
open("seen.jsonl", "a").writelines(lines)
for line in lines:
    print(len(json.loads(line)["completion"]))
"""


def dsc(words):
    subprocess.run([PROGRAM, *words.split()], check=True, cwd=work, stderr=subprocess.DEVNULL)


def read_lines(name):
    return [json.loads(line) for line in (work / name).read_text().splitlines()]


def log_probs(model, record):
    prompt, answer = list(record["prompt"].encode()), [*record["completion"].encode(), 0]
    ids = torch.tensor([prompt + answer])
    every = model(ids[:, :-1]).logits[0].log_softmax(-1).gather(1, ids[0, 1:, None])
    return every[len(prompt) - 1 :, 0]


def replay(policy, records, logged):
    reference = copy.deepcopy(policy)
    matrices = [p for p in policy.parameters() if p.dim() > 1]
    vectors = [p for p in policy.parameters() if p.dim() == 1]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=RATE, betas=(0.9, 0.95))
    first_gradients = None
    for step, line in enumerate(logged):
        batch = records[step * PROMPTS * GROUP : (step + 1) * PROMPTS * GROUP]
        rewards = torch.tensor([float(len(record["completion"])) for record in batch]).view(PROMPTS, GROUP)
        advantages = ((rewards - rewards.mean(1, True)) / rewards.std(1, False, True)).nan_to_num().flatten()
        with torch.no_grad():
            frozen = [(log_probs(policy, record), log_probs(reference, record)) for record in batch]
        for _ in range(UPDATES):
            loss = kl = 0
            for record, advantage, (old, anchor) in zip(batch, advantages, frozen):
                own = log_probs(policy, record)
                ratio, odds = (own - old).exp(), (anchor - own).exp()
                divergence = (odds - odds.log() - 1).mean() / len(batch)
                gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean() / len(batch)
                loss, kl = loss + BETA * divergence - gain, kl + divergence
            optimizer.zero_grad()
            loss.backward()
            if first_gradients is None:
                first_gradients = {name: p.grad.clone() for name, p in policy.named_parameters()}
            norm = torch.nn.utils.clip_grad_norm_(policy.parameters(), 1)
            optimizer.step()
        for name, wanted in {"loss": loss, "kl": kl, "grad_norm": norm}.items():
            error = abs(line[name] / wanted.item() - 1)
            print(f"step {step + 1}: {name} is {line[name]:.6f}, and {error:.1e} away")
            assert error < 1e-3
    return first_gradients


with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    pairs = [{"prompt": f"{i % 12}=", "answer": "abc"[: i % 5 % 3 + 1]} for i in range(60)]
    (work / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    (work / "reward").write_text(f"#!{sys.executable}{REWARD}")
    (work / "reward").chmod(0o755)
    dsc(f"train {SPEC} --data pairs.jsonl --lr 0.01 --steps 40 -o sft")
    dsc("export sft --precision fp32 -o start")
    dsc(
        f"grpo sft --data pairs.jsonl --reward-command ./reward --steps {STEPS} --updates {UPDATES} --top-p 0.8 "
        f"--prompts-per-step {PROMPTS} --group-size {GROUP} --lr {RATE} --clip-epsilon {CLIP} --kl-beta {BETA} "
        "--dump-tensors gradients -o run"
    )
    logged = read_lines("run/metrics.jsonl")
    assert len(logged) == STEPS and not any(line["incomplete"] for line in logged)
    assert any(line["clipped"] > 0.05 for line in logged)
    model = transformers.AutoModelForCausalLM.from_pretrained(work / "start", dtype=torch.float32)
    wanted = replay(model, read_lines("seen.jsonl"), logged)
    got = load_file(work / "gradients")
    # transformers joins the experts into larger tensors, which the norms above cover.
    errors = [(got[f"grad.{k}"] - v).norm() / v.norm() for k, v in wanted.items() if f"grad.{k}" in got]
    print(f"{len(errors)} gradients of the first update, the worst {max(errors):.1e} away")
    assert len(errors) > 8 and all(error < 1e-4 for error in errors)
