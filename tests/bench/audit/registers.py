"""A warp's registers, read and written by the names that SASS gives its operands.

A value is an array with an int64 for each lane, which holds 32 bits without a sign. A predicate is an array of bools.
"""

import re
from functools import cache

import numpy as np
from sass import AuditError

MASK = 0xFFFFFFFF
LANES = np.arange(32)
ZERO = np.zeros(32, np.int64)
TRUE, FALSE = np.ones(32, bool), np.zeros(32, bool)


@cache
def filled(value):
    return np.full(32, value, np.int64)


def signed(value):
    return (value & MASK ^ 0x80000000) - 0x80000000


@cache
def is_predicate(operand):
    return re.fullmatch(r"!?U?P[T\d]", operand) is not None


@cache
def following(register, distance=1):
    """A wide value lies in neighbouring registers."""
    if register.endswith("Z"):
        return register
    return re.sub(r"\d+", lambda number: str(int(number[0]) + distance), register, count=1)


@cache
def immediate(operand):
    try:
        if "0x" in operand:
            return filled(int(operand, 16) & MASK)
        with np.errstate(over="ignore"):
            return filled(int(np.float32(re.sub("[QS]NAN", "NAN", operand)).view(np.uint32)))
    except ValueError:
        raise AuditError(f"unknown operand {operand}") from None


class Registers:
    def __init__(self, launch):
        self.launch = launch
        self.values = {}  # arrays are replaced and never changed, so names may share one
        self.predicates = {"PT": TRUE, "UPT": TRUE}
        self.active = TRUE  # the lanes that the present instruction runs on
        self.is_whole = True  # no other lane is alive

    def first(self, value):
        return int(value[self.active.argmax()])

    def predicate(self, operand):
        if operand[0] == "!":
            return ~self.predicates.get(operand[1:], FALSE)
        return self.predicates.get(operand, FALSE)

    def read(self, operand):
        """A negation is the complement plus one, whose 33rd bit gives an addition its carry."""
        if operand in self.values:
            return self.values[operand]
        if operand[0] in "RU":
            return self.values.get(operand.partition(".")[0], ZERO)
        if operand[0] == "c":
            return self.constant(operand)
        if operand[0] == "~":
            return self.read(operand[1:]) ^ MASK
        if operand[0] == "-" and operand[1] in "RUc":
            return (self.read(operand[1:]) ^ MASK) + 1
        return immediate(operand)

    def read_wide(self, operand):
        if operand[0] == "c":
            return self.constant(operand) | self.constant(operand, 4) << 32
        if operand[0] in "RU":
            return self.read(operand) | self.read(following(operand)) << 32
        if operand[0] == "~":
            return ~self.read_wide(operand[1:])
        if operand[0] == "-" and operand[1] in "RUc":
            return -self.read_wide(operand[1:])
        return filled(int(operand, 16))

    def read_float(self, operand):
        name = operand.lstrip("+-").replace("|", "")
        value = self.read(name).astype(np.uint32).view(np.float32)
        value = abs(value) if "|" in operand else value
        return -value if operand[0] == "-" else value

    def constant(self, operand, further=0):
        bank = int(operand[2 : operand.index("]")], 16)
        offsets = self.address(operand) + further
        if "R" not in operand:
            return filled(self.launch.constant(bank, int(offsets[0])))
        return np.array([self.launch.constant(bank, offset) for offset in offsets.tolist()])

    def address(self, operand):
        """The sum in the last brackets of an operand such as desc[UR4][R2.64+0x10]."""
        total = ZERO
        for term in operand[operand.rindex("[") + 1 : operand.rindex("]")].split("+"):
            register, _, suffix = term.partition(".")
            if term[0] not in "RU":
                total = total + int(term, 16)
            elif suffix == "64" or (term[0] == "U" and ".U32" in operand):
                total = total + self.read_wide(register)
            else:
                total = total + self.read(register) * (int(suffix[1:]) if suffix.startswith("X") else 1)
        return total

    def write(self, register, value):
        self.assign(register, value & MASK)

    def assign(self, register, value):
        """For a value that already fits 32 bits."""
        if register[-1] == "Z":
            return
        if register[0] == "U":
            value = filled(self.first(value))
        elif not self.is_whole:
            value = np.where(self.active, value, self.values.get(register, ZERO))
        self.values[register] = value

    def write_wide(self, register, value):
        self.write(register, value)
        self.write(following(register), value >> 32)

    def set_predicate(self, name, value):
        if name[-1] == "T":
            return
        if name[0] == "U":
            value = TRUE if self.first(value) else FALSE
        elif not self.is_whole:
            value = np.where(self.active, value, self.predicate(name))
        self.predicates[name] = value
