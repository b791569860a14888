"""The kernels, waits and memory traffic of a program that XLA has scheduled for a GPU.

Traffic is an estimate. A kernel reads and writes each of its arrays once, except those that it
slices, gathers from or updates in place: there it touches at most one sector for each item. Caches,
atomics that queue and the passes within a sort are left out.
"""

import collections
import dataclasses
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

SECTOR_BYTES = 32
KERNELS = ("fusion", "custom-call", "copy", "sort", "copy-start")
VIEWS = ("bitcast", "reshape")


class Instruction(NamedTuple):
    shape: str
    operation: str
    operands: list[str]
    text: str


class Kernel(NamedTuple):
    name: str
    runs: float
    moved: int  # bytes in one run
    copied: int  # of those written, the bytes that merely duplicate an array
    in_loop: bool


@dataclasses.dataclass
class Schedule:
    kernels: list[Kernel] = dataclasses.field(default_factory=list)
    waits: float = 0  # the host waits for each condition of a loop of unknown length, or a branch
    outer_trips: float = 0  # of the outermost such loop


def read_schedule(text: str, trips: collections.Counter[str]) -> Schedule:
    blocks, schedule = _blocks(text), Schedule()
    flow = (
        i
        for block in blocks.values()
        for i in block.values()
        if i.operation in ("while", "conditional")
    )
    copies_of_site = collections.Counter(map(_site, flow))  # XLA may have unrolled what holds one

    def walk(block: dict[str, Instruction], runs: float, in_loop: bool) -> None:
        for name, own in block.items():
            callees, site = dict(re.findall(r"(\w+)=\{?%([^}=]+)(?:\}|, |$)", own.text)), _site(own)
            if own.operation in KERNELS:
                fused = blocks[callees["calls"]] if own.operation == "fusion" else {"": own}
                copied = max(
                    _bytes(i.shape) * i.operation.startswith("copy") for i in fused.values()
                )
                schedule.kernels.append(
                    Kernel(name, runs, _moved(own, block, fused), copied, in_loop)
                )
            elif own.operation == "while" and (
                known := re.search(r'known_trip_count":\{"n":"(\d+)', own.text)
            ):
                walk(blocks[callees["body"]], runs * int(known[1]), in_loop)
            elif own.operation == "while":
                if site is None:
                    raise ValueError(f"A loop's length is neither known nor counted: {own.text}")
                count = trips[site] / copies_of_site[site]
                schedule.waits += count + runs
                schedule.outer_trips += count * (not in_loop)
                walk(blocks[callees["condition"]], count + runs * in_loop, True)
                walk(blocks[callees["body"]], count, True)
            elif own.operation == "conditional":
                schedule.waits += runs
                pair = [callees.get(f"{outcome}_computation") for outcome in ("false", "true")]
                branches = pair if all(pair) else callees["branch_computations"].split(", %")
                for index, branch in enumerate(branches):
                    walk(blocks[branch], trips[f"{site}/{index}"] / copies_of_site[site], in_loop)
            elif own.operation == "call":
                walk(blocks[callees["to_apply"]], runs, in_loop)

    walk(blocks["ENTRY"], 1, False)
    return schedule


def _blocks(text: str) -> dict[str, dict[str, Instruction]]:
    blocks: dict[str, dict[str, Instruction]] = {}
    for line in text.splitlines():
        if head := re.match(r"(ENTRY )?%([\w.-]+) \(.*\{$", line):
            block = blocks["ENTRY" if head[1] else head[2]] = {}
        elif found := re.match(
            r"\s+(?:ROOT )?%([\w.-]+) = (.*?) ([\w-]+)\((.*?)\)(?:, (.*))?$", line
        ):
            operands = re.findall(r"%([\w.-]+)", found[4])
            block[found[1]] = Instruction(found[2], found[3], operands, found[5] or "")
    return blocks


def _site(instruction: Instruction) -> str | None:
    return next(reversed(re.findall(r"site\d+", instruction.text)), None)


def _moved(
    kernel: Instruction, block: dict[str, Instruction], fused: dict[str, Instruction]
) -> int:
    if kernel.operation != "fusion":
        return _bytes(kernel.shape) + sum(_bytes(block[name].shape) for name in kernel.operands)

    def touched(name: str) -> Iterator[float]:
        for user_name, user in fused.items():
            if name not in user.operands:
                continue
            if user.operation in VIEWS:
                yield from touched(user_name)
            elif user.operands[0] == name and user.operation in ("slice", "dynamic-slice"):
                yield _bytes(user.shape)
            elif user.operands[0] == name and user.operation == "gather":
                yield max(_bytes(user.shape), SECTOR_BYTES * _items(user.shape))
            elif user.operands[0] == name and user.operation in ("scatter", "dynamic-update-slice"):
                yield written(user) * (user.operation == "scatter")
            else:
                yield math.inf

    def written(own: Instruction) -> int:
        if own.operation in (*VIEWS, "tuple"):
            return sum(written(fused[name]) for name in own.operands)
        if own.operation == "scatter":
            return min(_bytes(own.shape), SECTOR_BYTES * _items(fused[own.operands[-1]].shape))
        return _bytes(
            (fused[own.operands[1]] if own.operation == "dynamic-update-slice" else own).shape
        )

    inputs = ((name, own) for name, own in fused.items() if own.operation == "parameter")
    read = sum(min(_bytes(own.shape), sum(touched(name))) for name, own in inputs)
    return int(read) + written(next(reversed(fused.values())))


def _arrays(shape: str) -> Iterator[tuple[int, int]]:
    for bits, sizes in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", shape):
        yield int(bits or 8) // 8, math.prod(map(int, re.findall(r"\d+", sizes)))


def _bytes(shape: str) -> int:
    return sum(size * count for size, count in _arrays(shape))


def _items(shape: str) -> int:
    return sum(count for _, count in _arrays(shape))
