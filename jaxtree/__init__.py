"""Decision trees on JAX: grown, cross-validated, pruned and judged by what their errors cost."""

from jaxtree import core, metrics
from jaxtree.core.tree import Tree
from jaxtree.decisions.comparison import compare
from jaxtree.decisions.sweep import Sweep, sweep_costs
from jaxtree.estimators.leaf_mates import leaf_quantiles, neighbor_weights
from jaxtree.estimators.neighbours import KNeighborsClassifier
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree.export import export_text
from jaxtree.inputs.costs import Costs
from jaxtree.search.neighbours import KNeighborsClassifierCV
from jaxtree.search.trees import DecisionTreeClassifierCV, DecisionTreeRegressorCV

__all__ = [
    "Costs",
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "Sweep",
    "Tree",
    "compare",
    "core",
    "export_text",
    "leaf_quantiles",
    "metrics",
    "neighbor_weights",
    "sweep_costs",
]
