"""Every public name has a docstring that explains each of its parameters."""

import inspect
import re
from pathlib import Path

import jaxtree as jt

RATES = [
    "class_totals",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "fbeta",
    "jaccard",
]


def public_objects():
    for module in (jt, jt.core, jt.metrics):
        yield from (getattr(module, name) for name in module.__all__)
    yield from (getattr(jt.metrics.rates, name) for name in RATES)
    for name, function in inspect.getmembers(jt.metrics.arrays, inspect.isfunction):
        if function.__module__ == jt.metrics.arrays.__name__ and not name.startswith("_"):
            yield function


def public_callables():
    for public in filter(callable, public_objects()):
        yield public
        if inspect.isclass(public):
            for name, method in inspect.getmembers(public, inspect.isroutine):
                is_ours = (getattr(method, "__module__", None) or "").startswith("jaxtree")
                if is_ours and not name.startswith("_"):
                    yield method


def faults_of(public):
    """Records explain their fields under `Attributes:`. `Args:` may list nothing else."""
    if not public.__doc__:
        return ["no docstring"]
    text = inspect.cleandoc(public.__doc__) + "\n"
    section = re.search(r"^(?:Args|Attributes):\n((?: .*\n)+)", text, re.MULTILINE)
    explained = re.findall(r"^    \**(\w+): \S", section[1], re.MULTILINE) if section else []
    names = inspect.signature(public).parameters
    return sorted({name for name in names if name != "self" and name[0] != "_"} ^ {*explained})


def test_every_public_parameter_is_explained():
    faults = {f"{own.__module__}.{own.__qualname__}": faults_of(own) for own in public_callables()}
    assert not {name: own for name, own in faults.items() if own}


def test_a_missing_or_stale_entry_is_found():
    def grow(rows, depth):
        """Grow.

        Args:
            rows: The table, down to depth: any.
            width: Gone.
        """

    assert faults_of(grow) == ["depth", "width"]


def test_the_reference_lists_every_public_name():
    pages = (Path(__file__).parents[1] / "docs" / "reference").glob("*.md")
    listed = re.findall(r"^::: jaxtree\.(\w+)$", "".join(p.read_text("utf-8") for p in pages), re.M)
    assert {*listed, *jt.core.__all__} >= set(jt.__all__)
