"""Reads a cubin: each entry point's instructions, with the schedule that ptxas encoded in them."""

import re
import struct
import subprocess
from dataclasses import dataclass

from cache import cached

RESERVED_SHARED_BYTES = 1024  # what the driver keeps of each block's shared memory
NO_SCOREBOARD = 7

LINE = re.compile(
    r"^(?P<label>\S+):$"
    r"|/\*[0-9a-f]{4,}\*/\s+(?:@(?P<guard>\S+) )?(?P<name>[^\s;]+) *(?P<operands>[^;\n]*);"
    r"\s*/\* 0x\w+ \*/\s*/\* (?P<high_word>0x\w+)",
    re.MULTILINE,
)


class AuditError(Exception):
    """A kernel that cannot be counted."""


@dataclass
class Instruction:
    guard: str | None  # a predicate, such as "!P0"
    op: str
    modifiers: list[str]
    operands: list[str]
    stall: int  # cycles before the warp's next instruction
    write_scoreboard: int  # released when the result arrives
    read_scoreboard: int  # released when the operands have been read
    awaited: list[int]  # scoreboards

    def __str__(self):
        return f"{'.'.join([self.op, *self.modifiers])} {', '.join(self.operands)}"

    def target(self):
        """The label of a branch or a call, which is written `(label)."""
        return self.operands[-1][2:-1]


@dataclass
class Function:
    code: list[Instruction]
    labels: dict[str, int]
    registers: int
    static_shared_bytes: int


def parse_instruction(match):
    op, *modifiers = match["name"].split(".")
    operands = [text.strip().replace(".reuse", "") for text in match["operands"].split(",") if text.strip()]
    control = int(match["high_word"], 16) >> 41
    awaited = [board for board in range(6) if control >> (11 + board) & 1]
    return Instruction(
        match["guard"], op, modifiers, operands, control & 15, control >> 5 & 7, control >> 8 & 7, awaited
    )


def parse_function(listing, static_shared_bytes=0):
    code, labels = [], {}
    for match in LINE.finditer(listing):
        if match["label"]:
            labels[match["label"]] = len(code)
        else:
            code.append(parse_instruction(match))
    highest = max(map(int, re.findall(r"\bR(\d+)", listing)), default=0)
    return Function(code, labels, highest + 3, static_shared_bytes)  # ptxas asks for two more than it names


def section_sizes(elf):
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    stride, count, names_index = struct.unpack_from("<HHH", elf, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", elf, table + i * stride) for i in range(count)]  # name, offset, size
    names = elf[headers[names_index][1] :]
    return {names[name : names.index(0, name)].decode(): size for name, _, size in headers}


def disassemble(path):
    result = subprocess.run(["nvdisasm", "-c", "-hex", path], capture_output=True, text=True, check=False)
    if result.returncode:
        raise AuditError(f"nvdisasm cannot read {path}: {result.stderr.strip()}")
    return result.stdout


def read_cubin(path):
    """The functions by name."""
    elf = path.read_bytes()
    _, *parts = re.split(
        r"^\s*\.section\s+\.text\.([^,]+),", cached(elf, lambda: disassemble(path)), flags=re.MULTILINE
    )
    sizes = section_sizes(elf)
    return {
        name: parse_function(listing, max(sizes.get(f".nv.shared.{name}", 0) - RESERVED_SHARED_BYTES, 0))
        for name, listing in zip(parts[::2], parts[1::2], strict=True)
    }
