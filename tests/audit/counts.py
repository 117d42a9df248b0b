"""counts.py DSC: the audit's interpreter computes what CUDA source says, and its counts are what a kernel must do."""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

AUDIT = Path(__file__).parents[1] / "bench" / "audit"
NVRTC = min(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).glob("lib64/libnvrtc.so*"), default=None)
if not (NVRTC and shutil.which("nvdisasm") and importlib.util.find_spec("numpy")):
    print("skipped: it needs NVRTC, nvdisasm and numpy")
    sys.exit(77)
sys.path.insert(0, str(AUDIT))
launch, model, sass, warp = map(importlib.import_module, ("launch", "model", "sass", "warp"))
DSC = sys.argv.pop(1)

MASK = 0xFFFFFFFF
BLOCK, THREADS = 5, 64


def signed(value):
    return (value ^ 0x80000000) - 0x80000000


# Each gives a thread's value in CUDA and in Python, from the words x of the warp's lanes and its own lane i.
EXPRESSIONS = {
    "x / 7168 + x % 24": lambda x, i: x[i] // 7168 + x[i] % 24,
    "x / (lane + 3)": lambda x, i: x[i] // (i + 3),
    "(int)x >> (lane & 15)": lambda x, i: signed(x[i]) >> (i & 15),
    "((unsigned long long)x * 123456789123ull + x) >> 29": lambda x, i: (x[i] * 123456789124) % 2**64 >> 29,
    "(long long)(int)x * 5 < -77ll * lane": lambda x, i: signed(x[i]) * 5 < -77 * i,
    "min(max((int)x, -5), 1 << 30)": lambda x, i: min(max(signed(x[i]), -5), 1 << 30),
    "__byte_perm(x, lane, 0x4123)": lambda x, i: int.from_bytes([*x[i].to_bytes(4, "big")[:3], i], "little"),
    "__popc(x) + 64 * __clz(x >> 9)": lambda x, i: x[i].bit_count() + 64 * (32 - (x[i] >> 9).bit_length()),
    "__brev(x)": lambda x, i: int(f"{x[i]:032b}"[::-1], 2),
    "__shfl_xor_sync(~0u, x, 4)": lambda x, i: x[i ^ 4],
    "__shfl_up_sync(~0u, x, 3)": lambda x, i: x[i - 3 if i >= 3 else i],
    "__shfl_sync(~0u, x, 2, 8)": lambda x, i: x[i // 8 * 8 + 2],
    "__ballot_sync(~0u, x & 64)": lambda x, i: sum(1 << j for j in range(32) if x[j] & 64),
    "__reduce_max_sync(~0u, x)": lambda x, i: max(x),
    "__reduce_add_sync(~0u, x)": lambda x, i: sum(x),
    "__match_any_sync(~0u, x >> 30)": lambda x, i: sum(1 << j for j in range(32) if x[j] >> 30 == x[i] >> 30),
    "diverge(x, lane)": lambda x, i: x[i] * 3 ** (i % 5),
    "through_the_stack(x, lane)": lambda x, i: x[i] * (x[i] % 64),
}

SOURCE = """
__device__ __noinline__ unsigned diverge(unsigned x, unsigned lane) {
#pragma unroll 1
    for (unsigned i = 0; i < lane % 5; i++) x *= 3;
    return x;
}
__device__ unsigned through_the_stack(unsigned x, unsigned lane) {
    volatile unsigned own[64];
#pragma unroll 1
    for (int i = 0; i < 64; i++) own[i] = x * i;
    return own[x % 64];
}
extern "C" __global__ void values(volatile unsigned *out) {
    const unsigned lane = threadIdx.x % 32, x = (blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u;
    STORES
}
extern "C" __global__ void shared(unsigned *out) {
    __shared__ volatile unsigned words[10240];
    words[threadIdx.x * 32] = threadIdx.x;
}
extern "C" __global__ void unknown(unsigned *out) { out[threadIdx.x] = __vsadu4(threadIdx.x, blockIdx.x); }
"""


def compile_cubin(source):
    nvrtc, program, size = ctypes.CDLL(str(NVRTC)), ctypes.c_void_p(), ctypes.c_size_t()
    for builtins in NVRTC.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90a")):
        raise RuntimeError("NVRTC refused the source")
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, cubin)
    return cubin.raw


class Interpreter(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stores = "".join(f"out[{k} * 64 + threadIdx.x] = {text};\n" for k, text in enumerate(EXPRESSIONS))
        cubin, entries = compile_cubin(SOURCE.replace("STORES", stores)), ("values", "shared", "unknown")
        codes, shared = zip(*(sass.machine_code(cubin, entry) for entry in entries), strict=True)
        listings = zip(entries, sass.disassemble(codes), shared, strict=True)
        cls.functions = {entry: sass.parse_function(*listing, size) for entry, listing, size in listings}

    def start(self, entry):
        kernel = {"kind": "fused", "operands": [{"dtype": "i32", "buffer_bytes": 1 << 16}], "workspace_bytes": 0}
        call = {"threads": THREADS, "arguments": [{"position": 0, "operand": 0, "offset": 0}]}
        return warp.Warp(self.functions[entry], launch.Launch(kernel, call, [8, 1, 1], True), BLOCK, 1)

    def test_integers_are_exact(self):
        running, stored = self.start("values"), {}

        def record(modifiers, operands):
            words = (running.r.address(operands[0]) & MASK) // 4
            stored.update(zip(words[running.r.active].tolist(), running.r.read(operands[1])[running.r.active].tolist()))
            return 0

        running.memory.ops["STG"] = record
        counts = running.run()
        x = [(BLOCK * THREADS + 32 + lane) * 2654435761 & MASK for lane in range(32)]
        for k, (text, value) in enumerate(EXPRESSIONS.items()):
            with self.subTest(text):
                self.assertEqual([stored[k * 64 + 32 + i] for i in range(32)], [value(x, i) & MASK for i in range(32)])
        self.assertEqual((counts["spill_stores"], counts["spill_loads"]), (64, 1))

    def test_shared_memory_limits_blocks_and_its_banks_conflict(self):
        self.assertEqual(self.functions["shared"].static_shared_bytes, 40960)
        self.assertEqual(model.resident_blocks(self.functions["shared"], {"threads": THREADS, "shared_bytes": 0}), 5)
        self.assertEqual(self.start("shared").run()["lsu"], 32)

    def test_an_unknown_instruction_is_an_error(self):
        with self.assertRaisesRegex(sass.AuditError, "unknown instruction VABSDIFF4"):
            self.start("unknown").run()


IR = """version 1
phase forward
%x = input {name = "x"} : bf16[4096,4096]
%w = input {name = "w"} : bf16[4096,4096]
%r = input {name = "r"} : f32[4096,4096]
%y = matmul %x, %w {tb}
%s = mul %y, %r
%out = output %s {name = "y"}
"""


class Command(unittest.TestCase):
    def test_a_folder(self):
        with tempfile.TemporaryDirectory() as work:
            folder, environment = Path(work) / "kernels", os.environ | {"DSC_CACHE": work}
            command = [DSC, "opt", "-", "--passes", "fuse", "--arch", "sm_90a", "--format", "kernels", "-o", folder]
            environment["ASAN_OPTIONS"] = "detect_leaks=0"  # NVRTC leaks
            subprocess.run(command, input=IR, text=True, env=environment, check=True)

            def audit():
                command = [sys.executable, "-B", AUDIT, folder, "--json"]
                return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)

            first = audit()
            self.assertEqual((first.returncode, first.stdout), (0, audit().stdout), first.stderr)
            summary = json.loads(first.stdout)
            (copy,), (epilogue,) = summary["kernels"], summary["epilogues"]
            self.assertEqual(copy["bytes"], 2 * 4096 * 4096 * 4)
            self.assertTrue(copy["floor_ms"] < copy["modelled_ms"] < 1.3 * copy["floor_ms"])
            self.assertTrue(2 / 32 <= copy["instructions_per_byte"] < 4)  # at best a load and a store for 16 bytes
            width = int(epilogue["variant"].rpartition("_")[2].partition("x")[0])
            self.assertEqual(epilogue["load_bytes"], 128 * width * 4 // 256)  # a tile of %r, over two warpgroups

            (folder / f"{copy['id']}.cubin").write_bytes(b"damaged")
            last = audit()
            self.assertEqual(last.returncode, 1)
            self.assertIn("NOT COUNTED", last.stderr)


if __name__ == "__main__":
    unittest.main()
