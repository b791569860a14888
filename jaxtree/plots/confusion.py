"""A picture of a confusion matrix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from jaxtree import metrics
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import show_labels
from jaxtree.metrics.tally import tally_labels
from jaxtree.plots.canvas import axes_for, name_ticks, show_number
from jaxtree.plots.priced_confusion import price_cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.image import AxesImage

MOST_CLASSES_WITH_NUMBERS, MOST_CLASSES_WITH_CAPTIONS = 30, 8
MOST_TICKS = 40


def plot_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    costs: Costs | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
    display_labels: Sequence[str] | None = None,
    include_values: bool = True,
    values_format: str | None = None,
    xticks_rotation: str | float | None = None,
    cmap: "str | Colormap | None" = None,
    colorbar: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw actual classes down and predicted ones across, as counts or as what they cost.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class, or one of the costs' further actions.
        costs: One scenario, or costs by row. Each cell then shows what its rows cost, above their
            number, and the title gives the total. Further actions get the last columns.
        labels: The classes to show, in order. By default, all that occur, sorted.
        sample_weight: How much each row counts.
        normalize: Divides each cell by the rows of its actual class (`"true"`), of its predicted
            class (`"pred"`) or of the whole matrix (`"all"`).
        display_labels: A name for each class that is shown.
        include_values: Writes the numbers in the cells, up to 30 classes.
        values_format: A format for those numbers, such as `".1f"`.
        xticks_rotation: `"horizontal"`, `"vertical"` or degrees. By default, long names stand up.
        cmap: The colour map. By default, counts are blue, costs red and gains blue.
        colorbar: Adds a scale of the colours.
        ax: The axes to draw on. By default, blank current axes or a new figure.

    Returns:
        The axes.
    """
    if costs is None:
        priced, actions = None, []
        classes: Any = tally_labels(y_true, y_pred, None).classes if labels is None else labels
        matrix = np.asarray(
            metrics.confusion_matrix(
                y_true, y_pred, labels=classes, sample_weight=sample_weight, normalize=normalize
            )
        )
    else:
        priced = price_cells(y_true, y_pred, costs, labels, sample_weight, normalize)
        classes, actions, matrix = priced.classes, priced.actions, priced.amounts
    names, count = list(classes if display_labels is None else display_labels), len(matrix)
    if len(names) != count:
        raise ValueError(
            f"display_labels needs a name for each of {show_labels(classes)}, but has {len(names)}."
        )
    has_captions = priced is not None and matrix.shape[1] <= MOST_CLASSES_WITH_CAPTIONS
    shape = np.array(matrix.shape)
    height, width = np.minimum(2.2 + shape if has_captions else 3 + 0.3 * shape, 11)
    ax = axes_for(ax, (width + colorbar, height))
    has_gains, reach = matrix.min() < 0, np.abs(matrix).max() or 1.0
    if cmap is None:
        cmap = "Blues" if priced is None else "RdBu_r" if has_gains else "Reds"
    image = ax.imshow(
        matrix, cmap=cmap, vmin=-reach * has_gains, vmax=reach, interpolation="nearest"
    )
    if include_values and count <= MOST_CLASSES_WITH_NUMBERS:
        number_format = values_format or (".2f" if normalize and priced is None else None)
        captions = priced.captions if priced is not None and has_captions else None
        _write_cells(ax, image, matrix, number_format, captions)
    columns = [*names, *actions]
    if xticks_rotation is None:
        xticks_rotation = 90 * (len(columns) * max(len(str(name)) for name in columns) > 9 * width)
    step = -(-count // MOST_TICKS)
    name_ticks(ax.xaxis, columns, step, rotation=xticks_rotation)
    name_ticks(ax.yaxis, names, step)
    ax.set(xlabel="Predicted", ylabel="Actual")
    if priced is not None:
        ax.set_title(priced.title, fontsize="medium")
    ax.grid(False)
    if colorbar:
        ax.figure.colorbar(image, ax=ax)
    return ax


def _write_cells(
    ax: "Axes",
    image: "AxesImage",
    matrix: np.ndarray,
    number_format: str | None,
    captions: list[list[str]] | None,
) -> None:
    brightness = image.to_rgba(matrix)[..., :3] @ [0.299, 0.587, 0.114]
    size = "medium" if len(matrix) <= MOST_CLASSES_WITH_CAPTIONS else "x-small"
    for (row, column), value in np.ndenumerate(matrix):
        text = show_number(value) if number_format is None else format(value, number_format)
        colour = "black" if brightness[row, column] > 0.5 else "white"
        if captions is None:
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
            continue
        ax.text(column, row, text, ha="center", va="bottom", color=colour, fontweight="bold")
        caption = captions[row][column]
        ax.text(column, row + 0.04, caption, ha="center", va="top", color=colour, fontsize="small")
