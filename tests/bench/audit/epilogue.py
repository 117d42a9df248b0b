"""Counts what a thread of a wgmma GEMM does for each tile once the sums are complete.

The count is static: the instructions from the end of the K loop to the last store, each once. Epilogues are unrolled,
so that is what runs, but for waits and slow paths.
"""

from memory import width_of

STORES = {"UTMASTG", "UTMAREDG", "UBLKCP", "UBLKRED", "STG", "RED", "REDG"}


def count_epilogue(function):
    """None for a function with no wgmma."""
    code = function.code
    products = [pc for pc, instruction in enumerate(code) if instruction.op.endswith("GMMA")]
    stores = [pc for pc, instruction in enumerate(code) if instruction.op in STORES and products and pc > products[-1]]
    if not stores:
        return None
    loop_ends = [
        pc
        for pc in range(products[-1], stores[0])
        if code[pc].op == "BRA" and function.target(code[pc]) <= products[-1]
    ]
    # A later branch backwards belongs to the loop over tiles, which skips a tile that is not stored.
    body = code[min(loop_ends, default=products[-1]) + 1 : stores[-1] + 1]
    loads = [width_of(instruction.modifiers) for instruction in body if instruction.op in ("LDG", "LD")]
    return {
        "instructions": len(body),
        "loads": len(loads),
        "load_bytes": sum(loads),
        "shared_loads": sum(instruction.op in ("LDS", "LDSM") and instruction.guard != "!PT" for instruction in body),
        "spills": sum(instruction.op in ("LDL", "STL") for instruction in body),
    }
