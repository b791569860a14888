"""Under `max_features`, reading only the columns that each node has drawn.

A level takes turns. In each, every node is dealt its next few columns in the order of its draws,
and its rows' codes in those are copied to a narrow table, which either scan searches as it would
any other. A node stops once no later column could beat its cut, which is mostly after one turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32

from jaxtree.core.criteria.base import Addends
from jaxtree.core.growth.candidates import may_be_beaten, unpacked
from jaxtree.core.growth.level import Frontier, Growth
from jaxtree.core.growth.nodes import (
    RESTING,
    Level,
    Measured,
    Nodes,
    draw_tier,
    feature_draw,
    for_node_blocks,
    is_searched,
)
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Columns, Problem, Targets
from jaxtree.core.growth.rows import RowBlock, RowList, Rows
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import for_blocks, positions, put, put_window, take, window
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import first_chosen, nth_lowest

Search = Callable[[Problem, Frontier, Rows], Nodes]


class Turn(NamedTuple):
    """The nodes that are not resting have the slots, as all open nodes otherwise do."""

    nodes: Nodes
    features: Int32[Array, "slots width"]  # rising, since ties go to the first column
    node_count: Array
    dealt: Array  # how many columns each of them was dealt before


def search_drawn_columns(
    plan: Plan, problem: Problem, frontier: Frontier, rows: Rows, search: Search
) -> Nodes:
    """`rows` must list the rows of the open nodes."""
    for is_numeric, kind in ((True, problem.columns.numeric), (False, problem.columns.categorical)):
        if len(kind):
            frontier = frontier.with_nodes(
                _take_turns(plan, problem, frontier, rows, search, is_numeric=is_numeric)
            )
    return frontier.growth.nodes


def _take_turns(
    plan: Plan,
    problem: Problem,
    frontier: Frontier,
    rows: Rows,
    search: Search,
    *,
    is_numeric: bool,
) -> Nodes:
    (nodes, level, node_of_row), columns = frontier.growth, problem.columns
    kind = columns.numeric if is_numeric else columns.categorical
    width = -(-plan.drawn_count * len(kind) // plan.feature_count) if is_numeric else 1
    lanes, drawing = positions(0, width), columns.drawing if is_numeric else None
    kinds = (lanes, lanes[:0]) if is_numeric else (lanes[:0], lanes)

    def take_turn(state: tuple[Turn, RowList]) -> tuple[Turn, RowList]:
        turn, listed = state

        def in_play(block: RowBlock) -> Array:
            return is_searched(turn.nodes, block.nodes(node_of_row))

        listed = lax.cond(
            is_numeric & (turn.dealt == 0),
            lambda: listed,
            lambda: rows.listing(listed).where(in_play, plan.tuning),
        )
        codes, node, targets, addends = _narrow_table(
            problem, frontier, turn, rows.listing(listed), by_row=drawing is not None
        )
        narrow = Columns(codes, *kinds, turn.features)
        if drawing is not None:
            narrow = narrow._replace(codes=codes.T, drawing=drawing._replace(codes_by_row=codes))
        nodes = search(
            Problem(problem.rules, narrow, targets),
            Frontier(Growth(turn.nodes, level, node), addends, turn.node_count, listed.length),
            Rows(listed.length, rows.capacity, rows.block_size),
        )
        return _dealt(
            plan, turn._replace(nodes=nodes, dealt=turn.dealt + width), level, kind
        ), listed

    features = lax.empty((rows.capacity // 2 + 1, width), jnp.int32)
    first = _dealt(plan, Turn(nodes, features, jnp.int32(0), jnp.int32(0)), level, kind)
    start = first, RowList(jnp.asarray(rows.listed), rows.stop)
    return lax.while_loop(lambda state: state[0].node_count > 0, take_turn, start)[0].nodes


def _dealt(plan: Plan, turn: Turn, level: Level, kind: Int32[Array, " columns"]) -> Turn:
    """Deal the next columns of this kind to the nodes that could gain by them."""
    nodes, size, width = turn.nodes, plan.node_block, turn.features.shape[1]
    Dealt = tuple[Measured, Measured, Array, Array]

    def deal_block(first: Array, state: Dealt) -> Dealt:
        measured, own, features, carried = state  # read a step ahead, or XLA would copy it all
        seed, best = window((nodes.inherited.seed, nodes.best.packed), first, size)
        draws = feature_draw(jnp.asarray(seed), kind[:, None])
        is_left = (turn.dealt == 0) | (draws > jnp.asarray(own.last_dealt))
        draws = jnp.where(is_left, draws, ~jnp.uint32(0))
        is_open = ((own.slot >= 0) | (own.slot == RESTING)) & (positions(first, size) < level.stop)
        tier = draw_tier(draws.min(0), jnp.asarray(own.last_drawn))
        plays = is_open & may_be_beaten(unpacked(best).merit, tier) & (turn.dealt < len(kind))
        counted = jnp.stack([plays, plays * own.rows], axis=1, dtype=jnp.int32)
        running = running_sums(counted, plan.tuning, carried=carried)
        slot = jnp.where(plays, running[:, 0] - 1, jnp.where(is_open, RESTING, own.slot))

        def choose(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            last = nth_lowest(draws, width, width)
            hands = first_chosen(is_left & (draws <= last), width, plan.tuning)
            return put(state[0], slot, take(kind, hands).T), last

        unchanged = features, jnp.asarray(own.last_dealt)
        features, last = for_blocks(plays.any(), 1, choose, unchanged)
        changed = measured.slot, measured.first, jnp.asarray(measured.last_dealt)
        slot, start, last = put_window(changed, first, (slot, running[:, 1] - counted[:, 1], last))
        measured = measured._replace(slot=slot, first=start, last_dealt=last)
        return measured, window(measured, first + size, size), features, running[-1]

    own = window(nodes.measured, level.start, size)
    start = nodes.measured, own, turn.features, jnp.zeros(2, jnp.int32)
    measured, _, features, counts = for_node_blocks(plan, level, deal_block, start)
    return Turn(nodes._replace(measured=measured), features, counts[0], turn.dealt)


def _narrow_table(
    problem: Problem, frontier: Frontier, turn: Turn, rows: Rows, *, by_row: bool
) -> tuple[Array, Array, Targets, Addends]:
    """The listed rows' codes in their nodes' columns, and their nodes, targets and addends."""
    codes, width = problem.columns.codes, turn.features.shape[1]
    whole = problem.targets._replace(weight=None), frontier.addends
    Table = tuple[Array, Array, tuple[Targets, Addends]]

    def copy(block: RowBlock, table: Table) -> Table:
        node = block.nodes(frontier.growth.node_of_row)
        features = take(turn.features, take(turn.nodes.measured.slot, node))
        own = take(codes, features, block.rows[:, None])
        own = lax.dynamic_update_slice_in_dim(
            table[0], own if by_row else own.T, block.first, 0 if by_row else 1
        )
        return own, *put_window(table[1:], block.first, (node, block.read(whole)))

    shape = (rows.capacity, width) if by_row else (width, rows.capacity)
    nowhere = jnp.full(rows.capacity, NO_NODE, jnp.int32)
    start = jnp.zeros(shape, codes.dtype), nowhere, jax.tree.map(jnp.zeros_like, whole)
    narrow, node, (targets, addends) = rows.for_each_block(copy, start)
    return narrow, node, targets, addends
