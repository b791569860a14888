"""Plots and notebook displays. matplotlib loads only when one is drawn."""

from jaxtree.plots.confusion import plot_confusion_matrix
from jaxtree.plots.displays import model_html, sweep_html
from jaxtree.plots.importances import plot_importances
from jaxtree.plots.scores import plot_cost_curve, plot_reliability
from jaxtree.plots.search import plot_search
from jaxtree.plots.sweep import plot_sweep
from jaxtree.plots.tree import plot_tree

__all__ = [
    "model_html",
    "plot_confusion_matrix",
    "plot_cost_curve",
    "plot_importances",
    "plot_reliability",
    "plot_search",
    "plot_sweep",
    "plot_tree",
    "sweep_html",
]
