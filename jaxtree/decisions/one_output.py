"""Sweeps and comparisons price one decision a row."""

from typing import Any

from jaxtree.inputs.outputs import require_one_output, several_outputs


def refuse_several_outputs(y: Any, what: str) -> None:
    """Text names one column of a file."""
    if not isinstance(y, str) and (outputs := several_outputs(y)) is not None:
        require_one_output(len(outputs.names), what)
