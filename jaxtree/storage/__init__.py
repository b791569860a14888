"""Fitted models as versioned files that hold no code."""

from jaxtree.storage.container import ModelFileError
from jaxtree.storage.files import load, save

__all__ = ["ModelFileError", "load", "save"]
