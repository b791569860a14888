"""Has the reference show the docstrings that `explained_by` completes at import."""

from typing import Any

import griffe


class AssembledDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        if cls.docstring and any("explained_by" in str(own.value) for own in cls.decorators):
            cls.docstring.value = griffe.dynamic_import(cls.path).__doc__
