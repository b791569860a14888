"""How a batch will be grown, and the memory that it needs, worked out before any is allocated."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxtree.core.criteria import Criterion
from jaxtree.core.growth.category_sets import columns_at_once
from jaxtree.core.growth.plan import Plan, Scan, Stage, Weighing
from jaxtree.core.growth.problem import UNLIMITED, Rules
from jaxtree.core.growth.sorted.crossing import MOST_WEIGHT
from jaxtree.core.growth.sorted.entries import Packing
from jaxtree.core.growth.sorted.order import block_shape
from jaxtree.core.growth.sorted.quantile_gains import most_ranked_lanes
from jaxtree.core.growth.stages import choose_stages, node_bytes, reachable
from jaxtree.engine.coding import ADVICE, Coded
from jaxtree.inputs.memory import require_memory
from jaxtree.kernels.blocks import AnyArray, bucket
from jaxtree.kernels.histogram import SCATTERED_CELLS, private_copies
from jaxtree.kernels.threads import core_count

SMALL_NODE_BYTES = 1 << 25  # node arrays up to this size do not follow max_depth, to compile once
# Threads grow as many trees at once as fit in this, or in so many times the table.
THREAD_BYTES, THREAD_BYTES_A_CELL = 1 << 30, 256
# A tree is divided into parts below no more nodes than this, and above at least so many levels.
MOST_TOP_NODES, FEWEST_LEVELS_IN_A_PART = 1024, 6


class Method(NamedTuple):
    """What the trees of a batch have in common, beside their codes."""

    criterion: Criterion
    random_cuts: bool = False
    max_leaf_nodes: int | None = None
    class_weight: np.ndarray | Literal["balanced"] | None = None
    ties_by_seed: bool = False


class Batch(NamedTuple):
    """What differs between trees on the same codes.

    `row_counts(trees)` says how often each row counts in each, as `steps.stacked` lays them out:
    as booleans, or with `has_repeats` as int32. It is a function so that only the growing trees'
    are in memory.
    """

    rules: Sequence[Rules]
    row_counts: Callable[[list[int]], AnyArray]
    has_repeats: bool = False
    most_counted: int = UNLIMITED  # in one tree, with the repeats


class Layout(NamedTuple):
    stages: list[Plan]
    is_few_valued: np.ndarray  # by column
    group_size: int  # how many trees one program grows together
    thread_count: int  # how many groups may be under way or waiting
    team_size: int  # how many threads share each tree's columns
    part_count: int  # how many then share a deep tree's subtrees
    part_stages: list[Plan]


def plan_layout(coded: Coded, method: Method, batch: Batch) -> Layout:
    """Sizes follow the table and the tuning. Only a shortage of memory picks a leaner plan."""
    placement, (plan, is_few) = coded.placement, _shared_plan(coded, method, batch)
    drawn = max(int(rules.max_features or plan.feature_count) for rules in batch.rules)
    is_narrow = 3 * drawn <= plan.feature_count and (drawn + 1) * plan.row_capacity < 2**31
    if is_narrow and plan.tuning.reads_drawn_columns and not (plan.axis or plan.is_ranked):
        plan, is_few = (
            dataclasses.replace(plan, drawn_count=drawn, few_codes=0),
            np.zeros_like(is_few),
        )
    depth = max(int(rules.max_depth) for rules in batch.rules)
    depth = min(depth, (method.max_leaf_nodes or UNLIMITED) - 1)
    node_size, rows = node_bytes(plan, batch.rules[0]), plan.row_capacity
    free = placement.free_bytes()
    capacity = min(2 * rows, max(2 ** min(depth + 1, 40), bucket(SMALL_NODE_BYTES // node_size)))
    job = f"Growing a tree on {placement.row_count:,} rows of {plan.feature_count:,} columns"
    if plan.sums_per_cut > 2 and capacity * plan.criterion.channel_count >= 2**31 - 2**26:
        raise MemoryError(
            f"{job} could need {capacity:,} nodes of {plan.criterion.channel_count:,} sums "
            "each, past the limit of 2 billion sums. Lower max_depth."
        )

    @functools.cache
    def needed(*stages: Stage) -> int:
        sizes = [_stage_bytes(plan.at(stage), coded, node_size) for stage in stages]
        handed_over = [0, *(kept for kept, _ in sizes)]
        return max(sum(own) + kept for own, kept in zip(sizes, handed_over, strict=False))

    stages = reachable(choose_stages(plan, placement.capacity, capacity), depth)
    if stages[-1].scan is Scan.SORTED:
        # A shallow tree finishes few rows, so sorting afresh at each level costs little more.
        is_large = 20 * rows * _lanes(coded) > plan.tuning.shallow_order_bytes
        if needed(*stages) > free or (is_large and depth <= 12):
            stages[-1] = stages[-1]._replace(scan=Scan.RESORTED)
    if len(stages) > 1 and needed(*stages) > free:
        # More passes of the dense scan are slow, but need no memory for each cell.
        stages = [stage for stage in stages[:-1] if stage is stages[0] or needed(stage) <= free]
        while (room := 4 * stages[-1].node_capacity) <= 4 * capacity:
            wider = Stage(Scan.DENSE, room, room // 2, stages[-1].slots)
            if needed(*stages, wider) > free:
                break
            stages.append(wider)

    tree_bytes, count, threads = needed(*stages), len(batch.rules), 1
    team, parts, part_stages = 1, 1, []
    group_size = max(1, plan.tuning.batch_bytes // tree_bytes)
    while group_size > 1 and min(group_size, count) * tree_bytes > free:
        group_size //= 2
    group_size = -(-count // -(-count // group_size))  # as even as the groups can be
    if plan.tuning.batch_bytes == 0 and placement.mesh is None:  # collectives must keep one order
        allowed = min(free // 2, max(THREAD_BYTES, THREAD_BYTES_A_CELL * coded.codes.size))
        finished_bytes = 2 * node_size * stages[-1].node_capacity  # a tree and its tallies
        threads = max(1, allowed // (tree_bytes + finished_bytes))
        cores, room = core_count() // min(threads, count), allowed // min(threads, count)
        if count == 1:  # a lone tree's threads may take a few times its own memory
            room = min(free, max(room, 5 * tree_bytes))
        spare = (room - tree_bytes) // _member_bytes(plan, stages[-1])
        team = 1 if plan.drawn_count else _team_size(plan, coded, min(cores, spare))
        is_deep = depth > FEWEST_LEVELS_IN_A_PART + 2 and method.max_leaf_nodes is None
        parts = _part_count(plan, coded, cores) if is_deep else 1
        if parts > 1 and (plan.drawn_count or stages[-1].scan is not Scan.RESORTED):
            part_stages = _part_stages(plan, coded, parts, depth, capacity)
            each = max(sum(_stage_bytes(own, coded, node_size, parts)) for own in part_stages)
            if tree_bytes + 2 * (coded.codes.nbytes + parts * each) > room:
                part_stages = []
        parts = parts if part_stages else 1
    require_memory(group_size * tree_bytes, job, ADVICE, free)
    whole_stages = [dataclasses.replace(plan, group_size=group_size, stage=own) for own in stages]
    return Layout(whole_stages, is_few, group_size, threads, team, parts, part_stages)


def _part_count(plan: Plan, coded: Coded, cores: int) -> int:
    cells = coded.placement.row_count * plan.feature_count
    most = min(cores, MOST_TOP_NODES // 16, coded.placement.row_count // plan.tuning.part_rows)
    return max(1, min(most, cells // plan.tuning.part_cells))


def _part_stages(plan: Plan, coded: Coded, count: int, depth: int, most_nodes: int) -> list[Plan]:
    """A part has room for an uneven share of the rows, and for the nodes above it."""
    wanted = int(1.125 * coded.placement.row_count / count) + MOST_TOP_NODES // 8
    rows = min(bucket(wanted, finely_above=1 << 16), plan.row_capacity)
    plan = dataclasses.replace(plan, row_capacity=rows)
    stages = choose_stages(plan, rows, min(2 * rows, most_nodes))
    return [plan.at(own) for own in reachable(stages, depth)]


def _team_size(plan: Plan, coded: Coded, most: int) -> int:
    """No more threads than shorten the longest share, and each with work enough for a call."""
    columns, tuning = plan.feature_count, plan.tuning
    cells = coded.placement.row_count * columns
    most = max(1, min(most, columns // tuning.team_columns, cells // tuning.team_cells))
    return -(-columns // -(-columns // most))


def _member_bytes(plan: Plan, stage: Stage) -> int:
    """What a further thread adds: its own best cuts, and a level's temporaries."""
    tables = 32 * plan.tuning.table_cells
    return (32 + 4 * plan.set_words) * stage.node_capacity + 48 * plan.row_capacity + tables


def _shared_plan(coded: Coded, method: Method, batch: Batch) -> tuple[Plan, np.ndarray]:
    """Also says which columns have so few values that they are counted at any depth."""
    placement, is_numeric = coded.placement, ~coded.schema.is_categorical
    weighing = Weighing.COUNTS if batch.has_repeats else Weighing.NONE
    is_weighted = coded.targets.weight is not None or method.class_weight is not None
    if is_weighted or (batch.has_repeats and method.criterion.scales_targets):
        weighing = Weighing.REAL
    plan = Plan(
        tuning=placement.tuning,
        criterion=method.criterion,
        weighing=weighing,
        feature_count=len(is_numeric),
        row_capacity=placement.slot_count,
        numeric_codes=coded.numeric_codes,
        category_codes=coded.category_codes,
        target_codes=placement.slot_count * method.criterion.single.is_ranked,
        has_gaps=any(own.has_gaps and own.kind != "category" for own in coded.schema.features),
        has_small_counts=batch.most_counted <= MOST_WEIGHT,
        random_cuts=method.random_cuts,
        ties_by_seed=method.ties_by_seed,
        axis=placement.axis,
    )
    is_few = is_numeric & (coded.top_codes <= plan.tuning.most_few_values)
    is_worth_compiling = plan.row_capacity > 4096 and 4 * is_few.sum() >= is_numeric.sum() > 4
    needs_every_lane = plan.axis or plan.random_cuts or plan.is_ranked
    if not (is_worth_compiling and plan.tuning.most_few_values) or needs_every_lane:
        return plan, np.zeros_like(is_few)
    is_few[is_numeric.argmax()] &= (is_few != is_numeric).any()  # the sorted scan needs a lane
    return dataclasses.replace(
        plan, few_codes=bucket(int(coded.top_codes[is_few].max()) + 1, 4)
    ), is_few


def _stage_bytes(plan: Plan, coded: Coded, node_size: int, parts: int = 1) -> tuple[int, int]:
    """On each device, for a tree or a part: the state between levels, and a level's temporaries.

    `.ci/ledger` holds these figures against what XLA allocates.
    """
    (scan, capacity, _, slots), tuning, sums = plan.stage, plan.tuning, plan.sums_per_cut
    is_plain = plan.weighing is Weighing.NONE and not plan.is_scaled
    rows = coded.placement.capacity if scan.is_dense and parts == 1 else plan.row_capacity
    state = (capacity + plan.node_block) * node_size + 8 * rows
    working = 2 * plan.node_block * node_size + rows * (24 if is_plain else 64)
    outputs = math.prod(plan.criterion.output_shape)
    ranked_lanes = plan.is_ranked * min(_lanes(coded), most_ranked_lanes(plan))
    working += rows * (32 * (outputs - 1) + (192 + 128 * outputs) * ranked_lanes)
    if plan.category_codes and not scan.is_dense:
        together = min(columns_at_once(plan, rows), int(coded.schema.is_categorical.sum()))
        working += 8 * (2 + sums) * rows * together
    working += rows * (plan.drawn_count * 16 + 64) * (plan.drawn_count > 0)
    if plan.random_cuts and scan.is_dense:
        cells = slots * plan.feature_count + min(
            rows * plan.feature_count, tuning.block_cells // sums
        )
        working += 32 * sums * cells + rows * plan.feature_count * coded.codes.dtype.itemsize
    if scan.is_dense:
        column = slots * sums * (plan.category_codes if plan.random_cuts else plan.code_count)
        cells = min(plan.feature_count * column, max(column, tuning.table_cells))
        counted = plan.feature_count * column if scan is Scan.SUBTRACTING else cells
        state += 4 * counted * (scan is Scan.SUBTRACTING)
        copies = 1 if tuning.is_scalar else private_copies(max(counted // 2, 1))
        transposed = 0 if tuning.is_scalar else min(rows * plan.feature_count, SCATTERED_CELLS)
        working += 2 * transposed * coded.codes.dtype.itemsize
        return state, working + (32 if is_plain else 64) * cells + 8 * (1 + copies) * counted
    (block_rows, block_columns), lanes = block_shape(plan), _lanes(coded)
    state += (plan.axis is not None) * lanes * rows * coded.codes.dtype.itemsize
    working += 48 * rows + 24 * sums * block_rows * min(block_columns, lanes) * (1 + plan.has_gaps)
    if scan is Scan.RESORTED:
        return state, working
    working += (
        24 * (1 + plan.has_gaps) * lanes * rows * plan.is_ranked
    )  # every cut's gain and values
    return state + 2 * Packing.of(plan).dtype.itemsize * lanes * rows, working + 4 * lanes * max(
        rows, 8 * block_rows * (not tuning.is_scalar)
    )


def _lanes(coded: Coded) -> int:
    return -(-len(coded.codes) // len(coded.placement.sizes))
