"""Compiling recorded calls for cards that are not there."""

import functools
import time
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from benchmarks.ledger.recording import KERNELS, Call, Recording, marked_control_flow
from benchmarks.ledger.schedule import Schedule, read_schedule
from jaxtree.kernels.tuning import ACCELERATOR, HOPPER, Tuning

TARGET = """
gpu_device_info {{
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
  shared_memory_per_block: 49152 shared_memory_per_block_optin: {optin}
  shared_memory_per_core: {shared} core_count: {card.cores} fpus_per_core: {fpus}
  clock_rate_ghz: {card.gigahertz} cuda_compute_capability {{ major: {card.generation} }}
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  memory_bandwidth: {card.bandwidth} l2_cache_size: {cache} device_memory_size: 84929347584
}}
platform_name: "CUDA" device_description_str: "NVIDIA {card.name}"
dnn_version_info {{ major: 9 minor: 10 }} runtime_version {{ major: 13 }}
"""


class Card(NamedTuple):
    name: str
    tuning: Tuning
    generation: int
    cores: int
    gigahertz: float
    bandwidth: int
    shared_kibibytes: int
    cache_mebibytes: int


CARDS = (
    Card("H100", HOPPER, 9, 132, 1.98, 3_352_320_000_000, 228, 50),
    Card("A100", ACCELERATOR, 8, 108, 1.41, 2_039_040_000_000, 164, 40),
)

_compiled: dict[Any, tuple[str, Any, float]] = {}  # jobs share some programs


class Compiled(NamedTuple):
    call: Call
    schedule: Schedule
    temporary_bytes: int
    peak_bytes: int  # on the card while it runs, beside the caller's own arrays
    seconds: float  # to compile; 0 for a program that an earlier call compiled

    @property
    def name(self) -> str:
        return self.call.program.function.__name__


def compile_calls(recording: Recording, card: Card) -> list[Compiled]:
    KERNELS.tuning, found, seen = card.tuning, [], set()
    for call in recording.calls:
        key = card, call.program, str(call.shapes)
        if key not in _compiled:
            with jax.enable_x64(True), recording.tuning(), marked_control_flow():
                _compiled[key] = _compile(call, card)
        text, memory, seconds = _compiled[key]
        new_bytes = memory.output_size_in_bytes - memory.alias_size_in_bytes
        peak_bytes = call.held_bytes + memory.temp_size_in_bytes + new_bytes
        schedule, seconds = read_schedule(text, call.trips), seconds * (key not in seen)
        found.append(Compiled(call, schedule, memory.temp_size_in_bytes, peak_bytes, seconds))
        seen.add(key)
    return found


def _compile(call: Call, card: Card) -> tuple[str, Any, float]:
    start, sharding = time.perf_counter(), jax.sharding.make_single_device_sharding(_device(card))
    arguments, named = jax.tree.map(
        lambda own: jax.ShapeDtypeStruct(
            own.shape, own.dtype, sharding=sharding, weak_type=own.weak_type
        ),
        call.shapes,
    )
    compiled = call.program.jitted().trace(*arguments, **named).lower().compile()
    return compiled.as_text(), compiled.memory_analysis(), time.perf_counter() - start


@functools.cache
def _device(card: Card) -> jax.Device:
    shared = card.shared_kibibytes << 10
    sizes = {"optin": shared - 1024, "shared": shared, "cache": card.cache_mebibytes << 20}
    target = TARGET.format(card=card, fpus=128 if card.generation >= 9 else 64, **sizes)
    return topologies.get_topology_desc(
        platform="cuda", target_config=target, topology="1x1x1"
    ).devices[0]
