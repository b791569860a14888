"""Each node's quantile and its loss, from the level's rows in the order of their targets.

Arrays here have a first axis for the outputs, even where there is only one.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float64, Int32, Int64

from jaxtree.core.criteria.base import Addends, real
from jaxtree.core.criteria.numbers import Pinball, pinball
from jaxtree.core.growth.accumulators import Accumulators, add_rows, units_of
from jaxtree.core.growth.nodes import Level, Nodes, is_searched
from jaxtree.core.growth.plan import Plan, Weighing
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import Rows
from jaxtree.kernels.blocks import positions, put, take
from jaxtree.kernels.ordering import ordered_bits, power_of_two
from jaxtree.kernels.scans import offsets_in_runs, running_sums
from jaxtree.kernels.sorting import entry_row, entry_sorter, sort_keys
from jaxtree.kernels.tuning import Tuning

# A share that falls between two rows, to within rounding, lies halfway between their targets.
NUDGES = (1 - 1e-12, 1 + 1e-12)
# A wild target is never split off, so in the search it counts as no further than this many times
# the range of the others. Otherwise all their gains would be ties.
FURTHEST_TARGET = 2.0**20
FEWEST_ROWS_TO_CLIP = 16
ROWS_A_WILD_TARGET = 64


class Runs(NamedTuple):
    """Rows by group, and by target within each. Those of no group come last."""

    row: Int32[Array, " rows"]
    group: Int32[Array, " rows"]  # or -1
    start: Int32[Array, " rows"]
    stop: Int32[Array, " rows"]

    @classmethod
    def of(cls, plan: Plan, group_of_row: Array, target_rank: Array) -> "Runs":
        here, last = positions(0, len(group_of_row)), len(group_of_row)
        groups = jnp.where(group_of_row >= 0, group_of_row, last)
        sort = entry_sorter(groups, plan.target_codes, last + 1, plan.tuning)
        row = entry_row(sort(target_rank))
        group = take(group_of_row, row)
        start = here - offsets_in_runs((here == 0) | (group != jnp.roll(group, 1)), plan.tuning)
        is_last = (here == last - 1) | (group != jnp.roll(group, -1))
        return cls(
            row, group, start, take(put(here, jnp.where(is_last, start, -1), here + 1), start)
        )

    def sums(self, values: Array, tuning: Tuning) -> tuple[Array, Array]:
        """Up to each position, and over its whole run."""
        running = running_sums(values, tuning, starts=self.start == positions(0, len(values)))
        return running, take(running, self.stop - 1)

    def quantile_places(
        self, weight: Array | None, share: Array | float, tuning: Tuning
    ) -> list[Array]:
        """At each position, those of its run's lower and upper quantile. `weight` is by row."""
        if weight is None:
            size = self.stop - self.start
            return [self.start + mass_below(size, share * own).astype(jnp.int32) for own in NUDGES]
        weight, here = take(weight, self.row), positions(0, len(self.row))
        running, total = self.sums(weight, tuning)

        def places(mass: Array) -> Array:
            is_here = (running - weight <= mass) & (mass < running)
            return take(put(here, jnp.where(is_here, self.start, -1), here), self.start)

        return [places(mass_below(total, share * nudge)) for nudge in NUDGES]


class Ladder(NamedTuple):
    """Rows by node, and by target within each. A row's place here is its rung."""

    row: Int32[Array, "outputs rows"]
    # The weight times the target's distance above the node's quantile, in the node's fixed point.
    deviation: Int64[Array, "outputs rows"]
    rung_of_row: Int32[Array, "outputs rows"] | None = None  # once only open nodes' rows are left


def target_ranks(y: Float64[Array, "rows ..."], tuning: Tuning) -> Int32[Array, "rows ..."]:
    """Equal targets share a rank."""

    def rank(column: Array) -> Array:
        keys, rows = sort_keys(ordered_bits(column))
        ranks = running_sums((keys != jnp.roll(keys, 1)).at[0].set(False).astype(jnp.int32), tuning)
        return put(ranks, rows, ranks)

    return lax.map(rank, outputs_first(y)).T.reshape(y.shape)


def outputs_first(array: Array) -> Array:
    """From [rows] or [rows, outputs]."""
    return array.reshape(len(array), -1).T


def mass_below(weight: Array, share: Array | float) -> Array:
    """The most of `weight` that may lie below its quantile."""
    return jnp.minimum((share * real(weight)).astype(jnp.int64), weight - 1)


def add_ranked_rows(
    plan: Plan, problem: Problem, nodes: Nodes, level: Level, node_of_row: Array, rows: Rows
) -> tuple[Accumulators, Addends, Ladder]:
    """As `add_rows`, and then each node's quantile and loss go into its last channels."""
    targets, share = problem.targets, jnp.asarray(problem.rules.quantile)
    group_of_row = jnp.where(node_of_row >= 0, node_of_row - level.start, -1)

    def in_order(own: tuple[Array, Array]) -> tuple[Runs, Array]:
        y, rank = own
        runs = Runs.of(plan, group_of_row, rank)
        return runs, put(y, runs.row, _clipped(runs, take(y, runs.row)))

    y = outputs_first(targets.y)
    runs, clipped = lax.map(in_order, (y, outputs_first(jnp.asarray(targets.rank))))
    tame = targets._replace(y=clipped.T.reshape(targets.y.shape))
    found, addends = add_rows(plan, nodes.accumulators, tame, node_of_row, rows, level[:2], None)
    node = jnp.where(runs.group[0] >= 0, runs.group[0] + level.start, -1)
    units = outputs_first(units_of(plan, take(found, node)).mean)
    describe = functools.partial(_described, plan, share, addends.weight)
    deviation, figures = lax.map(lambda own: describe(*own), (runs, y, clipped, units))

    heads = jnp.where(runs.start[0] == positions(0, len(node)), node, -1)
    first = positions(0, len(y)) * Pinball.channel_count + Pinball.FIRST_FIGURE
    sums = found.sums
    for channel, figure in enumerate(figures):
        sums = put(sums, (heads, first[:, None] + channel), ordered_bits(figure))
    return found._replace(sums=sums), addends, Ladder(runs.row, deviation)


def of_open_nodes(plan: Plan, ladder: Ladder, nodes: Nodes, node_of_row: Array) -> Ladder:
    """Each node then has the same run of positions here as in the sorted order."""
    is_open = is_searched(nodes, take(node_of_row, ladder.row[0]))
    rung = jnp.where(is_open, running_sums(is_open.astype(jnp.int32), plan.tuning) - 1, -1)

    def kept(own: Ladder) -> Ladder:
        moved = put(jax.tree.map(jnp.zeros_like, own), rung, own)
        return moved._replace(rung_of_row=put(rung, own.row, rung))

    return lax.map(kept, ladder)


def _clipped(runs: Runs, y: Array) -> Array:
    size = runs.stop - runs.start
    wild = 1 + size // ROWS_A_WILD_TARGET
    low, high = take(y, runs.start + wild), take(y, runs.stop - 1 - wild)
    reach = jnp.where((size >= FEWEST_ROWS_TO_CLIP) & (high > low), high - low, jnp.inf)
    return y.clip(low - FURTHEST_TARGET * reach, high + FURTHEST_TARGET * reach)


def _described(
    plan: Plan,
    share: Array,
    weight: Array | None,
    runs: Runs,
    y: Array,
    clipped: Array,
    unit: Array,
) -> tuple[Array, tuple[Array, Array, Array]]:
    """One output's deviations; and at each position its node's figures, as `Pinball` reads them."""
    lower, upper = runs.quantile_places(weight, share, plan.tuning)
    y, clipped, weight = take((y, clipped, weight), runs.row)
    value = (take(y, lower) + take(y, upper)) / 2

    def total(values: Array) -> Array:
        return real(runs.sums(values.astype(jnp.int64), plan.tuning)[1])

    deviation = (clipped - take(clipped, upper)) / unit * (1 if weight is None else real(weight))
    deviation = jnp.rint(deviation).astype(jnp.int64)
    risk = share * total(deviation.clip(0)) + (1 - share) * total((-deviation).clip(0))

    # The loss of the true targets, in two words, so that a wild one does not round away the rest.
    size, span = runs.stop - runs.start, take(y, runs.stop - 1) - take(y, runs.start)
    step = power_of_two(30 + lax.clz(size).astype(jnp.int64))
    is_weighted = plan.weighing is Weighing.REAL
    loss = pinball(y - value, share) / jnp.where(span > 0, span, 1)
    loss *= real(jnp.asarray(weight)) if is_weighted else step
    summed = total(jnp.floor(loss)) + total(jnp.rint((loss - jnp.floor(loss)) * step)) / step
    whole = total(jnp.asarray(weight)) if is_weighted else size * step
    return deviation, (value, risk, summed / whole * span)
