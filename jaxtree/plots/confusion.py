"""A picture of a confusion matrix."""

from typing import Any

import numpy as np

from jaxtree import metrics
from jaxtree.inputs.labels import show_labels
from jaxtree.metrics.tally import tally_labels
from jaxtree.plots.canvas import axes_for, name_ticks, show_number

MOST_CLASSES_WITH_NUMBERS = 30
MOST_TICKS = 40


def plot_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
    display_labels: Any = None,
    include_values: bool = True,
    values_format: str | None = None,
    xticks_rotation: str | float | None = None,
    cmap: Any = "Blues",
    colorbar: bool = False,
    ax: Any = None,
) -> Any:
    """Actual classes down and predicted across, as `ConfusionMatrixDisplay.from_predictions`."""
    if labels is None:
        labels = tally_labels(y_true, y_pred, None).classes
    matrix = np.asarray(
        metrics.confusion_matrix(
            y_true, y_pred, labels=labels, sample_weight=sample_weight, normalize=normalize
        )
    )
    names, count = list(labels if display_labels is None else display_labels), len(matrix)
    if len(names) != count:
        raise ValueError(
            f"display_labels needs a name for each of {show_labels(labels)}, but has {len(names)}."
        )
    side = min(3 + 0.3 * count, 11)
    ax = axes_for(ax, (side + colorbar, side))
    image = ax.imshow(matrix, cmap=cmap, vmin=0, interpolation="nearest")
    if include_values and count <= MOST_CLASSES_WITH_NUMBERS:
        _write_cells(ax, image, matrix, values_format or (".2f" if normalize else None))
    if xticks_rotation is None:
        xticks_rotation = 90 * (count * max(len(str(name)) for name in names) > 9 * side)
    step = -(-count // MOST_TICKS)
    name_ticks(ax.xaxis, names, step, rotation=xticks_rotation)
    name_ticks(ax.yaxis, names, step)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.grid(False)
    if colorbar:
        ax.figure.colorbar(image, ax=ax)
    return ax


def _write_cells(ax: Any, image: Any, matrix: np.ndarray, number_format: str | None) -> None:
    brightness = image.to_rgba(matrix)[..., :3] @ [0.299, 0.587, 0.114]
    size = "medium" if len(matrix) <= 8 else "x-small"
    for (row, column), value in np.ndenumerate(matrix):
        text = show_number(value) if number_format is None else format(value, number_format)
        colour = "black" if brightness[row, column] > 0.5 else "white"
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
