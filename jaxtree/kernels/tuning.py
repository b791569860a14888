"""Each back end's kernel forms, block sizes and budgets. None of them changes a result."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import jax
from jax import Array

from jaxtree.kernels import hopper
from jaxtree.kernels.devices import default_device
from jaxtree.kernels.histogram import Form, column_by_column, with_private_copies
from jaxtree.kernels.hopper.coding import in_one_pass
from jaxtree.kernels.hopper.histogram import in_shared_memory
from jaxtree.kernels.hopper.walking import row_by_row

NO_LIMIT = 2**31 - 1


def _left_to_xla(*_: object) -> None:
    return None


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """The defaults suit any accelerator. A cell is one value of an array."""

    histogram: Form = with_private_copies
    # Kernels as in `hopper`. Each gives None for what it leaves to XLA.
    coding: Callable[..., tuple[Array, Array | None] | None] = _left_to_xla
    walking: Callable[..., Array | None] = _left_to_xla
    always_guides: bool = True  # or makes no `Guide` for a table that `coding` takes
    # Native loops, counting sorts and NumPy, in place of wide array operations.
    is_scalar: bool = False
    reads_float64_bits: bool = True
    # A batch's trees grow together up to this much memory. With 0 they grow in threads.
    batch_bytes: int = 1 << 35
    # Within one tree, the least that is worth a thread: for some columns, or for some subtrees.
    team_cells: int = 250_000
    team_columns: int = 2
    part_cells: int = 100_000
    part_rows: int = 10_000
    fewest_cells_to_upload: int = 1 << 17  # a smaller table in host memory is fitted there
    # Up to here a search's trees grow whole and at once, which takes no longer than its first two.
    most_unpiloted_rows: int = 1 << 20
    step_cells: int = 1 << 33  # of work between two looks at a growing tree

    upload_cells: int = 1 << 24
    predicted_cells: int = 1 << 23
    explained_cells: int = 1 << 22  # rows times the conditions of the leaves in one SHAP step
    paired_rows: int = 1 << 22
    walked_rows: int = NO_LIMIT  # that descend a tree side by side
    routed_rows: int = 1 << 25
    node_block: int = 1 << 15
    node_block_cells: int = 1 << 24

    # The nodes that one pass counts, and the widest level, for each stage of the dense scan.
    # None weighs the cost of the two scans instead.
    dense_stages: tuple[tuple[int, int], ...] | None = ((128, 128), (4096, 4096))
    pass_cells: int = 1 << 24  # of one column's histogram
    table_cells: int = 1 << 25  # of the histograms that are searched at once
    searched_cells: int = NO_LIMIT  # of one of those, so that unused slots are not searched
    kept_cells: int = 1 << 26  # of a level's histograms, kept to subtract from
    most_few_values: int = 0  # columns with no more values are never sorted
    reads_drawn_columns: bool = False  # alone, where `max_features` draws few
    drawn_cells: int = 1 << 26
    category_cells: int = 1 << 24  # of the categorical columns that are searched together
    category_window: int = 1 << 16
    subset_cells: int = 1 << 16

    always_sorted_rows: int = 4096  # so that small tables share one compiled program
    fewest_block_rows: int = 1 << 16
    most_block_rows: int = NO_LIMIT
    one_lane_rows: int = 1 << 21  # in a block of a pass over one lane, for a whole group of trees
    block_cells: int = 1 << 26
    lane_cells: int = 1 << 27
    ranked_cells: int = 1 << 21  # of the lanes whose quantiles are found together
    shallow_order_bytes: int = 1 << 62  # past this, a shallow tree sorts afresh at each level

    # Training rows and queries in one matrix product, queries in one call, and the largest array.
    nearest_tiling: tuple[int, int, int, int] = (1 << 16, 2048, 4096, 1 << 28)


ACCELERATOR = Tuning()
HOPPER = Tuning(
    histogram=in_shared_memory, coding=in_one_pass, walking=row_by_row, always_guides=False
)
TPU = Tuning(reads_float64_bits=False)
CPU = Tuning(
    histogram=column_by_column,
    is_scalar=True,
    batch_bytes=0,
    most_unpiloted_rows=0,
    step_cells=1 << 27,
    upload_cells=1 << 20,
    predicted_cells=1 << 19,
    explained_cells=1 << 16,
    paired_rows=1 << 18,
    walked_rows=2048,
    routed_rows=8192,
    node_block=256,
    node_block_cells=1 << 16,
    dense_stages=None,
    pass_cells=1 << 21,
    table_cells=1 << 19,
    searched_cells=1 << 12,
    kept_cells=0,
    most_few_values=7,
    reads_drawn_columns=True,
    drawn_cells=1 << 22,
    category_cells=0,
    category_window=256,
    subset_cells=0,
    fewest_block_rows=256,
    most_block_rows=4096,
    one_lane_rows=0,
    block_cells=1 << 16,
    lane_cells=0,
    ranked_cells=0,
    shallow_order_bytes=1 << 32,
    nearest_tiling=(2048, 256, 1024, 1 << 23),
)

# A tuning, and the one device that it is for, if it is not for all.
override: ContextVar[tuple[Tuning, jax.Device | None] | None] = ContextVar("tuning", default=None)


def tuning_for(device: jax.Device | None = None) -> Tuning:
    """The tuning of `device`, or of JAX's default device."""
    device = device or default_device()
    if (given := override.get()) is not None and given[1] in (None, device):
        return given[0]
    if device.platform in ("cpu", "tpu"):
        return CPU if device.platform == "cpu" else TPU
    is_hopper = str(getattr(device, "compute_capability", "")).startswith("9.")
    return HOPPER if is_hopper and jax.__version_info__[:2] in hopper.JAX_VERSIONS else ACCELERATOR


@contextlib.contextmanager
def tuned(tuning: Tuning, device: jax.Device | None = None) -> Iterator[None]:
    """Within this, `device` or every device runs `tuning`'s forms, whatever it is."""
    token = override.set((tuning, device))
    try:
        yield
    finally:
        override.reset(token)
