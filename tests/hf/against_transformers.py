"""Checks exports, imports and DeepSeek-V2's router against Hugging Face transformers.

Usage: against_transformers.py DSC [FIXTURES]. With FIXTURES, it also writes the models that the CI tests read there.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import accelerate  # noqa: F401 (transformers needs it to load FP8)
    import torch
    import transformers
    from safetensors.torch import load_file, save_file
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

LOGITS_LIMIT, GRADIENT_LIMIT = 2e-5, 1e-4  # those of tests/fixtures/README.md
SEQUENCES, LENGTH = 2, 24
PROGRAM = Path(sys.argv[1]).resolve()

# No size cuts a block short, because transformers takes the size of FP8 blocks from their number on a CPU.
TRAINED = """
model:
  vocab: 256
  hidden: 128
  init_std: 0.1
  rope: {yarn: {factor: 4, original_length: 16, mscale: 0.8, mscale_all_dim: 0.6}}
  layers:
    - attention: &mla {heads: 2, q_rank: 128, kv_rank: 64, nope_dim: 64, rope_dim: 64, v_dim: 64}
      ffn: {width: 256}
    - attention: *mla
      ffn: {type: moe, experts: 8, top_k: 2, shared: 1, width: 128, groups: 4, top_groups: 2}
  mtp: {depth: 1}
train: {seq_len: 24, global_batch: 2, micro_batch: 2, steps: 5, lr: 1.0e-3, bias_speed: 0.013}
"""

SMALL = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 16,
    "moe_intermediate_size": 8,
    "num_hidden_layers": 1,
    "first_k_dense_replace": 0,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "q_lora_rank": None,
    "kv_lora_rank": 8,
    "qk_nope_head_dim": 8,
    "qk_rope_head_dim": 8,
    "v_head_dim": 8,
    "n_routed_experts": 8,
    "n_shared_experts": 2,
    "num_experts_per_tok": 3,
    "initializer_range": 0.3,
}

# DeepSeek-V2-Lite's router and positions, in a narrow model.
LITE = SMALL | {
    "num_hidden_layers": 3,
    "first_k_dense_replace": 1,
    "n_routed_experts": 64,
    "num_experts_per_tok": 6,
    "n_group": 1,
    "topk_group": 1,
    "max_position_embeddings": 163840,
    "rope_scaling": {
        "type": "yarn",
        "factor": 40.0,
        "original_max_position_embeddings": 4096,
        "mscale": 0.707,
        "mscale_all_dim": 0.707,
    },
}
GROUPED = SMALL | {"topk_method": "group_limited_greedy", "n_group": 4, "topk_group": 2, "routed_scaling_factor": 16.0}
HALVES = SMALL | {"rope_interleave": False, "first_k_dense_replace": 1, "tie_word_embeddings": True}


def dsc(*arguments):
    result = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def require_close(what, got, wanted, limit):
    distance = float((got.double() - wanted.double()).norm() / wanted.double().norm())
    print(f"{what}: {distance:.1e}")
    assert distance <= limit, what


def make_batch(path, vocabulary):
    ids = torch.randint(vocabulary, (SEQUENCES, LENGTH + 1), generator=torch.Generator().manual_seed(1))
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in ids.tolist()))
    return ids


def batch_flags(batch):
    sizes = ["--seq-len", LENGTH, "--global-batch", SEQUENCES, "--micro-batch", SEQUENCES]
    return ["--target", "cpu", "--precision", "fp32", "--data", batch, "--data-format", "ids", *sizes]


def evaluate(folder, batch):
    dump = batch.with_name("dump.safetensors")
    dsc("eval", folder, *batch_flags(batch), "--dump-tensors", dump)
    return load_file(dump)


def load(folder):
    """Loads a folder, which may hold nothing that transformers has no place for but an MTP module."""
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    mtp = f"model.layers.{model.config.num_hidden_layers}."
    assert not report["missing_keys"] and all(key.startswith(mtp) for key in report["unexpected_keys"]), report
    return model


def check_exports(work):
    spec, text, run, batch = work / "spec.yaml", work / "text.txt", work / "run", work / "batch.txt"
    spec.write_text(TRAINED)
    text.write_text("The quick brown fox jumps over the lazy dog.\n" * 20)
    dsc("train", spec, "--target", "cpu", "--data", text, "-o", run)
    ids = make_batch(batch, 256)[:, :-1]
    for precision in ("fp32", "bf16", "fp8"):
        folder = work / precision
        dsc("export", run, "--precision", precision, "--shard-size", "500kB", "-o", folder)
        ours = evaluate(run if precision == "fp32" else folder, batch)["logits"]
        require_close(f"{precision} export", ours, load(folder)(ids).logits.detach(), LOGITS_LIMIT)

    sample = "".join(map(chr, range(0x800))) + " 深度求索 🐋\r\n"
    tokenizer = transformers.AutoTokenizer.from_pretrained(work / "bf16")
    assert tokenizer(sample).input_ids == list(sample.encode())
    assert tokenizer.decode(list(sample.encode())) == sample


def expected_tensors(model, ids):
    """The logits, and each token's experts in rising order. The model is left with its gradients."""
    tensors = {}
    for number, layer in enumerate(model.model.layers):
        if hasattr(layer.mlp, "gate"):

            def keep(_module, _inputs, outputs, name=f"experts.{number}"):
                tensors[name] = outputs[-1].sort().values.view(SEQUENCES, LENGTH, -1).float()

            layer.mlp.gate.register_forward_hook(keep)
    logits = model(ids[:, :-1]).logits
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten()).backward()
    return tensors | {"logits": logits.detach()}


def check_import(folder, config):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder)
    batch, imported, exported = folder / "batch.txt", folder.with_suffix(".dsc"), folder.with_suffix(".again")
    ids = make_batch(batch, config.vocab_size)
    expected = expected_tensors(model, ids)

    dsc("import", folder, "-o", imported)
    ours = evaluate(imported, batch)
    require_close(f"{folder.name} logits", ours["logits"], expected["logits"], LOGITS_LIMIT)
    assert all(torch.equal(ours[name], expected[name]) for name in expected if name != "logits")

    dump = folder / "dump.safetensors"
    flags = [*batch_flags(batch), "--steps", 1, "--balance-alpha", 0, "--dump-tensors", dump]
    dsc("train", imported, *flags, "-o", folder.with_suffix(".run"))
    gradients = load_file(dump)
    dump.unlink()
    for name, weight in model.named_parameters():
        if name.endswith(("gate.weight", "q_proj.weight")):
            require_close(f"{folder.name} grad.{name}", gradients[f"grad.{name}"], weight.grad, GRADIENT_LIMIT)

    dsc("export", imported, "--precision", "fp32", "-o", exported)
    require_close(f"{folder.name} exported", load(exported)(ids[:, :-1]).logits.detach(), ours["logits"], LOGITS_LIMIT)
    return expected


def write_fixture(source, expected, folder):
    folder.mkdir(exist_ok=True)
    for name in ("config.json", "model.safetensors", "batch.txt"):
        (folder / name).write_bytes((source / name).read_bytes())
    save_file(expected, folder / "expected.safetensors")


def main():
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(json.dumps({"transformers": transformers.__version__, "torch": torch.__version__}))
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        check_import(work / "lite", transformers.DeepseekV2Config(**LITE))
        for name, config in (
            ("softmax", transformers.DeepseekV2Config(**GROUPED)),
            ("rope_halves", transformers.DeepseekV3Config(**HALVES)),
        ):
            expected = check_import(work / name, config)
            if len(sys.argv) > 2:
                write_fixture(work / name, expected, Path(sys.argv[2]) / name)
        check_exports(work)


main()
