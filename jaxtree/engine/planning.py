"""The sizes of a fit, and the memory that it needs, worked out before anything is allocated."""

from typing import NamedTuple

from jaxtree.core.dense_scan import DenseShape
from jaxtree.core.settings import Plan
from jaxtree.engine.placement import Placement
from jaxtree.inputs.memory import require_memory
from jaxtree.kernels.blocks import bucket

SMALL_NODE_BYTES = 1 << 25  # node arrays up to this size do not follow max_depth, to compile once
MOST_DENSE_CODES = 1 << 16
MOST_SHALLOW_ORDER_BYTES = 1 << 32
ADVICE = "Lower max_depth or max_bins, use fewer rows or columns, or spread the rows with mesh=."


class Layout(NamedTuple):
    """How a tree is grown: by the dense scan while that fits, then by the sorted scan."""

    dense: DenseShape | None
    sorted_capacity: int | None  # None where the sorted scan cannot be afforded
    tree_bytes: int  # a device's working memory for one tree
    keeps_order: bool = True


def require_room_for_codes(placement: Placement, cell_bytes: int, column_count: int) -> None:
    needed = placement.capacity * (column_count * cell_bytes + _row_bytes(True))
    job = f"Coding {placement.row_count:,} rows of {column_count:,} columns"
    require_memory(needed, job, ADVICE, placement.free_bytes())


def plan_layout(
    plan: Plan, placement: Placement, max_depth: int, is_plain: bool, code_bytes: int
) -> Layout:
    """`is_plain` says that rows are only counted: they have no weights and no numeric target."""
    node_bytes = 100 + (12 if is_plain else 16) * plan.channels + 4 * plan.level_words
    most_nodes = min(2 * plan.row_capacity, 2 ** min(max_depth + 1, 40))
    capacity = min(2 * plan.row_capacity, max(most_nodes, bucket(SMALL_NODE_BYTES // node_bytes)))
    lanes = -(-plan.feature_count // len(placement.sizes))
    own_copy = 0 if placement.mesh is None else code_bytes
    sorted_bytes = capacity * node_bytes + plan.row_capacity * (
        lanes * own_copy + _row_bytes(is_plain) + (plan.level_codes > 0) * 8 * (2 + plan.channels)
    )
    job = f"Growing a tree on {placement.row_count:,} rows of {plan.feature_count:,} columns"
    if plan.class_count > 2 and capacity * plan.class_count >= 2**31 - 2**26:
        raise MemoryError(
            f"{job} could need {capacity:,} nodes of {plan.channels:,} sums each, past the limit "
            "of 2 billion sums. Lower max_depth."
        )
    dense, free = _dense_shape(plan, placement.capacity), placement.free_bytes()
    # A shallow tree finishes few rows, so sorting afresh at each level costs little more.
    order_bytes = plan.row_capacity * lanes * 20
    is_wasteful = plan.on_cpu and order_bytes > MOST_SHALLOW_ORDER_BYTES and max_depth <= 12
    keeps_order = sorted_bytes + order_bytes <= free and not is_wasteful
    sorted_bytes += order_bytes if keeps_order else 48 * plan.row_capacity
    if plan.random_cuts:
        require_memory(sorted_bytes, job, ADVICE, free)
        return Layout(
            DenseShape(_drawing_slots(plan), plan.row_capacity, capacity), None, sorted_bytes
        )
    if dense is None:
        require_memory(sorted_bytes, job, ADVICE, free)
        return Layout(None, capacity, sorted_bytes, keeps_order)

    needs_sorted = 2 ** min(max_depth - 1, 40) > dense.widest_level or most_nodes > dense.capacity
    if needs_sorted and sorted_bytes > free:
        # More passes of the dense scan are slow, but need no memory for each cell.
        room = min(most_nodes, bucket(free // (8 * node_bytes)))
        dense, capacity = DenseShape(dense.slots, room // 2, room + 2), 0
    table_cells = dense.slots * max(plan.numeric_codes, plan.level_codes) * plan.channels
    dense_bytes = dense.capacity * node_bytes + placement.capacity * _row_bytes(is_plain)
    dense_bytes += 48 * max(table_cells, 1 << 19 if plan.on_cpu else 1 << 25)
    require_memory(dense_bytes, job, ADVICE, free)
    tree_bytes = dense_bytes + (needs_sorted and capacity > 0) * sorted_bytes
    return Layout(dense, capacity or None, tree_bytes, keeps_order)


def _dense_shape(plan: Plan, rows: int) -> DenseShape | None:
    """The dense scan serves while a level costs it less than it would cost the sorted scan."""
    codes = max(plan.numeric_codes, plan.level_codes // 4)
    if plan.numeric_codes > min(MOST_DENSE_CODES, plan.row_capacity // 8):
        return None
    cells = max(plan.numeric_codes, plan.level_codes) * plan.channels
    if plan.on_cpu:
        slots = _power_below(min(max(rows // (32 * codes), 4), 1024, max(2, (1 << 21) // cells)))
        # Nanoseconds for one column: counting and searching one node, and one sorted level.
        node_cost = 0.7 * rows / slots + codes * (3 + plan.channels)
        widest = _power_below(int(2 * rows * (4 + plan.channels) / node_cost))
    else:
        slots = _power_below(min(256, max(2, (1 << 24) // cells)))
        widest = _power_below(min(4096, 8 * plan.row_capacity // codes))
    widest = min(max(widest, 4), plan.row_capacity)
    return DenseShape(min(slots, widest), widest, min(32 * widest, 4 * plan.row_capacity))


def _drawing_slots(plan: Plan) -> int:
    cells = (1 << 22 if plan.on_cpu else 1 << 26) // (plan.feature_count * plan.channels)
    return _power_below(max(8, min(plan.row_capacity // max(32, plan.level_codes), cells)))


def _row_bytes(is_plain: bool) -> int:
    return 24 if is_plain else 64


def _power_below(number: int) -> int:
    return 1 << (max(number, 1).bit_length() - 1)
