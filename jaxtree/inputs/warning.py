"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """No fixed `stacklevel` suits a function that is reached by paths of several lengths."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("jaxtree."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
