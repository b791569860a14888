"""One deep tree on several cores: below its top levels, each thread grows some subtrees alone.

A part is a smaller table of those subtrees' rows, with a copy of the nodes above them.
"""

import heapq
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.core.growth.level import Growth, has_room
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem, Rules
from jaxtree.core.tree import NO_NODE
from jaxtree.engine.grower import Grower
from jaxtree.engine.layout import FEWEST_LEVELS_IN_A_PART, MOST_TOP_NODES, Layout
from jaxtree.kernels.blocks import padded, take
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.sorting import compact
from jaxtree.kernels.threads import in_threads

LARGEST_OVER_MEAN = 1.12  # of the parts' rows


def may_divide(layout: Layout, top: Grower) -> bool:
    """Whether parts could still pay, now or at a later level."""
    return (
        layout.part_count > 1
        and int(top.max_depth - top.level.depth) >= FEWEST_LEVELS_IN_A_PART
        and int(top.level.stop) <= MOST_TOP_NODES
    )


def share_out(layout: Layout, top: Grower, rules: Rules) -> np.ndarray | None:
    """The part for each of the level's nodes, or None while they cannot be shared out evenly."""
    start, stop, _ = map(int, top.level)
    # These two rules compare a node with its sibling.
    together = 2 if rules.monotonic_cst is not None or rules.min_impurity_decrease else 1
    if stop - start < together * layout.part_count:
        return None
    sizes = np.bincount(np.asarray(top.state.growth.node_of_row) + 1, minlength=stop + 1)
    sizes = sizes[start + 1 :].reshape(-1, together).sum(1)
    loads, owners = [(0, part) for part in range(layout.part_count)], np.empty(len(sizes), np.int32)
    for index in np.argsort(-sizes, stable=True):
        load, owners[index] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[index]), loads[0][1]))
    largest = max(loads)[0]
    is_even = largest * layout.part_count <= LARGEST_OVER_MEAN * sizes.sum()
    fits = largest + stop <= layout.part_stages[0].row_capacity
    return owners.repeat(together) if is_even and fits else None


def grow_in_parts(
    layout: Layout, top: Grower, owners: np.ndarray, advance: Callable[[], object]
) -> Nodes:
    """The whole tree's nodes in NumPy, without their accumulators."""
    level, problem, parts = top.level, top.problem, layout.part_count
    stages = layout.part_stages
    while not has_room(stages[0], top.max_depth, level):
        stages = stages[1:]
    owner_of_node = padded(np.append(np.full(int(level.start), -1), owners), MOST_TOP_NODES, -1)
    growths = [top.release()] * parts  # freed once every part has taken its own rows

    def grow_part(part: int) -> tuple[Nodes, int]:
        own, growth = _part(problem, growths.pop(), owner_of_node == part, plan=stages[0])
        grower = Grower(stages, own, lambda _: own.columns)
        grower.take_over(growth)
        while grower.is_growing:
            grower.step()
        nodes = grower.release().nodes._replace(accumulators=None)  # type: ignore[arg-type]
        return to_host(nodes), int(grower.level.stop)

    grown = []
    for nodes, stop in in_threads(grow_part, range(parts), parts):
        grown.append(jax.tree.map(operator.itemgetter(slice(stop)), nodes))
        advance()
    return _joined(grown, int(level.start), owners)


def _joined(parts: list[Nodes], start: int, owners: np.ndarray) -> Nodes:
    """Numbered level by level, as if one thread had grown them all."""
    firsts = np.cumsum([0, *(len(part.left) for part in parts)])
    left = np.concatenate(
        [
            np.where(p.left < 0, NO_NODE, p.left + first)
            for p, first in zip(parts, firsts, strict=False)
        ]
    )
    levels = [np.arange(start), firsts[owners] + start + np.arange(len(owners))]
    while len(levels[-1]):
        children = left[levels[-1]]
        levels.append((children[children >= 0, None] + np.arange(2)).ravel())
    order = np.concatenate(levels)
    nodes = jax.tree.map(lambda *own: np.concatenate(own).take(order, axis=0), *parts)
    splits = np.flatnonzero(nodes.left >= 0)
    nodes.left[splits] = 1 + 2 * np.arange(len(splits))
    nodes.inherited.parent[1:] = splits.repeat(2)
    return nodes


@program(MEDIUM)
def _part(problem: Problem, growth: Growth, is_own: Array, *, plan: Plan) -> tuple[Problem, Growth]:
    (rules, columns, targets), (nodes, level, node_of_row) = problem, growth
    is_kept = (node_of_row >= 0) & take(is_own, node_of_row)
    rows = compact(is_kept, plan.tuning)[0][: plan.row_capacity]
    drawing = columns.drawing and columns.drawing._replace(
        codes_by_row=take(columns.drawing.codes_by_row, rows)
    )
    codes = jax.lax.map(lambda column: take(column, rows), columns.codes)
    size = min(MOST_TOP_NODES, plan.stage.node_capacity)
    return (
        Problem(rules, columns._replace(codes=codes, drawing=drawing), take(targets, rows)),
        Growth(
            jax.tree.map(lambda array: array[:size], nodes),
            level,
            jnp.where(rows >= 0, take(node_of_row, rows), NO_NODE),
        ),
    )
