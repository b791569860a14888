"""A node's figures as scikit-learn writes them, for the drawn tree and for Graphviz."""

from collections.abc import Callable

from jaxtree.export.models import NamedTree


def impurity_fact(named: NamedTree, node: int, decimals: int) -> tuple[str, str]:
    """Its name and its value."""
    criterion = named.model.get_params(deep=False)["criterion"]
    name = "gini" if criterion == "chi2" else criterion
    return name, repr(round(float(named.tree.impurity[node]), decimals))


def samples_fact(named: NamedTree, node: int, *, proportion: bool) -> str:
    counts = named.tree.n_node_samples
    return f"{counts[node] / counts[0]:.1%}" if proportion else str(counts[node])


def classes_fact(
    named: NamedTree, node: int, show: Callable[[float], str], *, proportion: bool
) -> str:
    """Each class's probability, or else its weight among the training rows."""
    tree = named.tree
    weights = tree.observed_value[node] * tree.weighted_n_node_samples[node]
    return f"[{', '.join(map(show, tree.value[node] if proportion else weights))}]"
