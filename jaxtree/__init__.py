"""Decision trees on JAX: grown, cross-validated, pruned and judged by what their errors cost."""

from jaxtree import core, metrics
from jaxtree.core.tree import Tree
from jaxtree.decisions.comparison import compare
from jaxtree.decisions.sweep import Sweep, sweep_costs
from jaxtree.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtree.estimators.from_core import from_core
from jaxtree.estimators.leaf_mates import leaf_quantiles, neighbor_weights
from jaxtree.estimators.neighbours import KNeighborsClassifier
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree.explanations import ShapValues, shap_values
from jaxtree.export import export_graphviz, export_sql, export_text, to_frame, to_sklearn
from jaxtree.inputs.costs import Costs
from jaxtree.plots import (
    plot_confusion_matrix,
    plot_cost_curve,
    plot_importances,
    plot_reliability,
    plot_search,
    plot_sweep,
    plot_tree,
)
from jaxtree.search.neighbours import KNeighborsClassifierCV
from jaxtree.search.trees import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from jaxtree.storage import load, save

__all__ = [
    "Costs",
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ShapValues",
    "Sweep",
    "Tree",
    "compare",
    "core",
    "export_graphviz",
    "export_sql",
    "export_text",
    "from_core",
    "leaf_quantiles",
    "load",
    "metrics",
    "neighbor_weights",
    "plot_confusion_matrix",
    "plot_cost_curve",
    "plot_importances",
    "plot_reliability",
    "plot_search",
    "plot_sweep",
    "plot_tree",
    "save",
    "shap_values",
    "sweep_costs",
    "to_frame",
    "to_sklearn",
]
