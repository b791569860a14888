"""Growing trees on a coded table, a few levels at a time so that it can be watched and ended."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxtree.core.candidates import unpacked
from jaxtree.core.dense_scan import fits_dense
from jaxtree.core.growth import Growth
from jaxtree.core.nodes import Level, Nodes, as_tree
from jaxtree.core.routing import Routes, code_routes
from jaxtree.core.settings import UNLIMITED, Columns, Drawing, Plan, Rules, Targets
from jaxtree.core.tree import Tree, keep_splits, without_unused_slots
from jaxtree.engine import stages
from jaxtree.engine.best_first import best_first_splits
from jaxtree.engine.coding import CodedTable
from jaxtree.engine.placement import Placement, to_host
from jaxtree.engine.planning import ADVICE, plan_layout
from jaxtree.engine.subtrees import node_bucket, padded
from jaxtree.kernels.blocks import bucket
from jaxtree.kernels.threads import stop_if_abandoned

MOST_FEW_VALUES = 7


class Grown(NamedTuple):
    tree: Tree
    coded: Tree  # the same, with each split's highest code on the left as its threshold
    high: np.ndarray  # each split's lowest code on the right


class Grower:
    def __init__(
        self,
        plan: Plan,
        rules: Rules,
        max_leaf_nodes: int | None,
        table: CodedTable,
        is_categorical: np.ndarray,
        placement: Placement,
        is_plain: bool,
    ) -> None:
        self.table, self.mesh = table, placement.mesh
        self.max_leaf_nodes, self.row_count = max_leaf_nodes, placement.row_count
        depth = min(rules.max_depth, (max_leaf_nodes or UNLIMITED) - 1)
        self.layout = plan_layout(plan, placement, depth, is_plain, table.codes.dtype.itemsize)
        self.rules = rules._replace(max_depth=depth)
        plan = plan.replace(keeps_order=self.layout.keeps_order)
        self.plan, self.columns = _sort_columns_by_kind(plan, table, is_categorical, placement)
        arrays, structure = jax.tree.flatten((self.rules, self.columns))
        stages.make_room_for(
            (self.mesh, self.plan, is_plain, self.layout[:2], structure, *map(np.shape, arrays))
        )
        cells = placement.capacity * plan.feature_count * plan.channels
        self._levels_a_step = max(1, (1 << 27 if plan.on_cpu else 1 << 33) // cells)

    def grow(
        self,
        targets: Targets,
        is_included: Array,
        least_risk: float,
        advance: Callable[[float], Any],
    ) -> Grown:
        """`advance` is told each further share of the work that is done."""
        mesh, plan, (dense, capacity, *_) = self.mesh, self.plan, self.layout
        # Under a budget of leaves, a node that pruning will remove still uses up its share.
        rules = self.rules._replace(least_risk=0.0 if self.max_leaf_nodes else float(least_risk))
        first_capacity = capacity if dense is None else dense.capacity
        growth, order = stages.start(mesh, plan, first_capacity, rules, targets, is_included), None
        level: Any = Level(*np.array([0, 1, 0]))
        is_budgeted = (
            self.max_leaf_nodes is not None and 64 * self.max_leaf_nodes < self.row_count > 4096
        )
        done, is_sorted = 0.0, False
        while level.start < level.stop:
            stop_if_abandoned()
            until = np.int32(level.depth + (1 if is_budgeted else self._levels_a_step))
            if not is_sorted and dense is not None and fits_dense(plan, dense, rules, level):
                growth = stages.dense_levels(
                    mesh, plan, dense, rules, self.columns, targets, growth, until
                )
            else:
                given = rules, self._sorted_columns
                if not is_sorted:
                    is_sorted = True
                    form = self._sorted_capacity(level), targets.weight is not None, dense is None
                    is_in_place = dense is None and mesh is None
                    begin = stages.begin_sorted_in_place if is_in_place else stages.begin_sorted
                    growth, order = begin(mesh, plan, *form, *given, growth)
                growth, order = stages.sorted_levels(
                    mesh, plan, *given, targets, growth, order, until
                )
            level = to_host(growth.level)
            if is_budgeted and level.start < level.stop:
                rules = self._within_budget(rules, growth, level)
            share = self._share_done(level)
            advance(share - done)
            done = share
        return self._finish(_nodes_on_host(growth.nodes, int(level.stop)))

    def routes(self, grown: Grown) -> Routes:
        """For rows of the coded table that the tree was not grown on."""
        cuts = self.table.book.last_codes_left(*grown)
        routes = code_routes(grown.coded.replace(threshold=cuts))
        return padded(routes, node_bucket(len(cuts)))

    def tally(self, routes: Routes, targets: Targets, is_chosen: Array) -> np.ndarray:
        return to_host(
            stages.tally(self.mesh, self.plan, routes, self.table.codes, targets, is_chosen)
        )

    def leaves(self, routes: Routes, is_chosen: Array) -> Array:
        return stages.leaves(self.mesh, self.plan, routes, self.table.codes, is_chosen)

    @functools.cached_property
    def _sorted_columns(self) -> Columns:
        return (
            self.columns if self.mesh is None else stages.spread_features(self.mesh, self.columns)
        )

    def _sorted_capacity(self, level: Level) -> int:
        if self.layout.sorted_capacity is None:
            raise MemoryError(
                f"The tree has {level.stop:,} nodes at depth {level.depth}, and there is no "
                f"memory for another level. {ADVICE}"
            )
        return self.layout.sorted_capacity

    def _share_done(self, level: Level) -> float:
        """A guess, since a tree's depth is not known beforehand."""
        if level.start == level.stop:
            return 1.0
        usual_depth = np.log2(self.row_count + 1)
        return max(
            float(level.depth / (self.rules.max_depth + 1)), 1 - np.exp(-level.depth / usual_depth)
        )

    def _within_budget(self, rules: Rules, growth: Growth, level: Level) -> Rules:
        """Best-first growth will take no split weaker than the weakest that it would take now."""
        tree = as_tree(_nodes_on_host(growth.nodes, int(level.stop)))
        weakest = best_first_splits(tree, self.max_leaf_nodes or UNLIMITED)[1] * (1 - 1e-9)
        least_decrease = max(rules.min_impurity_decrease, weakest)
        return rules._replace(min_impurity_decrease=least_decrease, least_risk=weakest)

    def _finish(self, nodes: Nodes) -> Grown:
        coded = as_tree(nodes)
        if self.max_leaf_nodes is not None:
            coded = keep_splits(coded, best_first_splits(coded, self.max_leaf_nodes)[0])
        high = np.asarray(unpacked(nodes.best).high)[coded.is_used]
        coded = without_unused_slots(coded)
        return Grown(self.table.book.with_thresholds(coded, high), coded, high)


def _sort_columns_by_kind(
    plan: Plan, table: CodedTable, is_categorical: np.ndarray, placement: Placement
) -> tuple[Plan, Columns]:
    features: Any = np.arange(plan.feature_count, dtype=np.int32)
    numeric = features[~is_categorical]
    columns = Columns(table.codes, numeric, features[is_categorical], features)
    if plan.random_cuts and len(numeric):
        places: Any = table.book.code_positions(plan.numeric_codes)
        places = places if placement.mesh else jax.device_put(places, placement.device)
        by_row = stages.codes_by_row(placement.mesh, table.codes, numeric)
        return plan, columns._replace(drawing=Drawing(by_row, places))
    is_few = table.top_codes[numeric] <= MOST_FEW_VALUES
    is_worth_compiling = plan.row_capacity > 4096 and 4 * is_few.sum() >= len(numeric) > 4
    if not (plan.on_cpu and placement.mesh is None and is_worth_compiling):
        return plan, columns
    is_few[0] &= not is_few.all()  # the sorted scan lists its rows in a lane
    few_codes = bucket(int(table.top_codes[numeric[is_few]].max()) + 1, 4)
    columns = columns._replace(numeric=numeric[~is_few], few_valued=numeric[is_few])
    return plan.replace(few_codes=few_codes), columns


def _nodes_on_host(nodes: Nodes, count: int) -> Nodes:
    nodes = nodes._replace(totals=None)  # type: ignore[arg-type]
    if next(iter(nodes.left.devices())).platform != "cpu":
        nodes = _first_nodes(nodes, bucket(count))
    return jax.tree.map(lambda array: array[:count].copy(), to_host(nodes))


@jax.jit(static_argnums=1)
def _first_nodes(nodes: Nodes, count: int) -> Nodes:
    return jax.tree.map(lambda array: array[:count], nodes)
