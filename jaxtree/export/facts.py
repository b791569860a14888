"""A node's figures as scikit-learn writes them, for the drawn tree and for Graphviz."""

from collections.abc import Callable

from jaxtree.export.models import NamedTree

MOST_OUTPUTS_SHOWN = 4
IMPURITY_NAMES = {"chi2": "gini", "quantile": "pinball_loss"}


def impurity_fact(named: NamedTree, node: int, decimals: int) -> tuple[str, str]:
    """Its name and its value."""
    best = getattr(named.model, "best_estimator_", named.model)  # a grid may vary the criterion
    criterion = best.get_params(deep=False)["criterion"]
    name = IMPURITY_NAMES.get(criterion, criterion)
    return name, repr(round(float(named.tree.impurity[node]), decimals))


def shown_outputs(named: NamedTree) -> dict[str, NamedTree]:
    """The first few by name, if there are several."""
    return dict(zip(named.output_names[:MOST_OUTPUTS_SHOWN], named.by_output(), strict=False))


def hidden_outputs_note(named: NamedTree) -> str:
    """Empty where all are shown."""
    count = len(named.output_names)
    note = f"The first {MOST_OUTPUTS_SHOWN} of {count:,} outputs are shown."
    return note if count > MOST_OUTPUTS_SHOWN else ""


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
