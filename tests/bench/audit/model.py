"""From a few sampled warps to a kernel's counts and its modelled time."""

import math
from collections import Counter
from itertools import pairwise

import machine
from launch import ONE, Launch
from sass import RESERVED_SHARED_BYTES
from warp import Runaway, Warp

MAX_SAMPLES = 14
MAX_SAMPLED_INSTRUCTIONS = 300_000
ALIKE = 0.03  # two blocks whose instructions differ by less stand for all between them
NARROWEST = 1 / 64  # of the grid: how closely a change between blocks is located

# Guesses at what other warps and earlier calls wrote. A template that reads a loop's bound there needs a small one.
SCRATCH_WORDS = (ONE, 1, 0)


def sample_blocks(function, launch):
    """Each sampled block's share of the grid, with the counts of its first and its last warp.

    Blocks differ where a grid holds several loops, and at edges. Bisection finds where, with no look at the source.
    """
    blocks, warps = math.prod(launch.grid), sorted({0, (launch.threads - 1) // 32})
    samples, work = {}, {}

    def sample(block):
        samples[block] = [Warp(function, launch, block, warp).run() for warp in warps]
        work[block] = sum(counts["issue"] for counts in samples[block])

    for block in {0, blocks // 3, blocks - 1}:
        sample(block)
    while len(samples) < MAX_SAMPLES and sum(work.values()) < MAX_SAMPLED_INSTRUCTIONS:
        gaps = [
            ((b - a) * abs(work[a] - work[b]), (a + b) // 2)
            for a, b in pairwise(sorted(samples))
            if b - a > max(1, NARROWEST * blocks) and abs(work[a] - work[b]) > ALIKE * max(work[a], work[b])
        ]
        if not gaps:
            break
        sample(max(gaps)[1])
    order = sorted(samples)
    edges = [0, *((a + b + 1) / 2 for a, b in pairwise(order)), blocks]
    return [(end - start, samples[block]) for block, (start, end) in zip(order, pairwise(edges), strict=True)]


def resident_blocks(function, call):
    warps = math.ceil(call["threads"] / 32)
    registers = math.ceil(function.registers / 8) * 8 * 32 * warps
    shared = call["shared_bytes"] + function.static_shared_bytes + RESERVED_SHARED_BYTES
    return max(
        min(
            machine.MAX_BLOCKS,
            machine.MAX_WARPS // warps,
            machine.REGISTERS // registers,
            machine.SHARED_BYTES // shared,
        ),
        1,
    )


def count_call(function, kernel, call, fills_routes):
    """The whole grid's counts, and the seconds that its warps' own schedules take."""
    grid = list(call["grid"])
    if call["persistent"]:
        grid[0] = min(grid[0], machine.MULTIPROCESSORS)
    for word in SCRATCH_WORDS:
        try:
            samples = sample_blocks(function, Launch(kernel, call, grid, fills_routes, word))
            break
        except Runaway:
            if word == SCRATCH_WORDS[-1] or kernel["kind"] == "fused":
                raise
    warps, resident = math.ceil(call["threads"] / 32), resident_blocks(function, call)
    counts, block_cycles = Counter(), []
    for blocks, ends in samples:
        for end in ends:
            counts.update({key: value * blocks * warps / len(ends) for key, value in end.items()})
        block_cycles.append((blocks, max(end["cycles"] for end in ends)))
    waves_cycles = sum(blocks * cycles for blocks, cycles in block_cycles) / (machine.MULTIPROCESSORS * resident)
    return {
        "entry": call["entry"],
        "counts": counts,
        "registers": function.registers,
        "warps": resident * warps,
        "latency": waves_cycles / machine.CLOCK,
        "longest_block": max(cycles for _, cycles in block_cycles) / machine.CLOCK,
    }


def queueing_seconds(pipe, latency, warps):
    """Mean-value analysis of a closed network: a scheduler's warps queue for its busiest pipe, or are delayed apart."""
    jobs = max(warps // machine.SCHEDULERS, 1)
    delay, queue = max(latency * jobs - pipe, 0), 0
    for population in range(1, jobs + 1):
        residence = pipe * (1 + queue)
        throughput = population / (delay + residence)
        queue = throughput * residence
    return 1 / throughput


def time_call(call, planned_bytes):
    cycles = {pipe: each * call["counts"][pipe] for pipe, each in machine.PIPE_CYCLES.items()}
    limit = max(cycles, key=cycles.get)
    pipe = cycles[limit] / (machine.SCHEDULERS * machine.MULTIPROCESSORS * machine.CLOCK)
    floor = planned_bytes / machine.BANDWIDTH
    # All multiprocessors share the memory, so it is a smooth cap and no queue.
    capped = (queueing_seconds(pipe, call["latency"], call["warps"]) ** 4 + floor**4) ** 0.25
    seconds = max(capped, call["longest_block"]) + machine.LAUNCH_SECONDS
    return {**call, "limit": limit, "pipe": pipe, "floor": floor, "seconds": seconds}


def model_kernel(functions, kernel, fills_routes):
    """An entry for each call. Calls share the planned bytes as they share the sectors that are requested."""
    calls = [count_call(own, kernel, call, fills_routes) for own, call in zip(functions, kernel["calls"], strict=True)]
    traffic = [call["counts"]["requested_sectors"] + 1 for call in calls]
    return [time_call(call, kernel["bytes"] * own / sum(traffic)) for call, own in zip(calls, traffic, strict=True)]
