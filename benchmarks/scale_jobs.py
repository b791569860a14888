"""Large inputs, saved files and the command line, against limits rather than peers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import jaxtree as jt
from benchmarks.data import signal_of, table
from benchmarks.measuring import Contest, Job

GIGABYTE = 1e9


def fit(X: np.ndarray, y: np.ndarray) -> jt.DecisionTreeClassifier:
    return jt.DecisionTreeClassifier(max_depth=8).fit(X, y)


def filled(X: np.ndarray) -> np.ndarray:
    """Fill a large table in pieces, and return its labels."""
    random, y = np.random.default_rng(0), np.empty(len(X), bool)
    for first in range(0, len(X), 10**6):
        piece = random.standard_normal(dtype=np.float32, out=X[first : first + 10**6])
        y[first : first + 10**6] = signal_of(piece, random) > 0
    return y


def ten_times_the_rows() -> Contest:
    X, y, *_ = table("plain", 10**7)
    return Contest(
        partial(fit, X, y), {"1M rows": partial(fit, X[: 10**6], y[: 10**6])}, most_memory_ratio=11
    )


def mapped(folder: Path) -> Contest:
    X = np.lib.format.open_memmap(folder / "table.npy", "w+", np.float32, (20 * 10**6, 28))
    return Contest(partial(fit, X, filled(X)), most_bytes=2 * GIGABYTE)


def awkward(shape: str) -> Contest:
    return Contest(partial(fit, *table(shape, 100_000)[:2]), most_bytes=8 * GIGABYTE)


def million_leaves(folder: Path, action: str) -> Contest:
    values = np.arange(2.0**20)
    model, path = (
        jt.DecisionTreeRegressor(max_bins=None).fit(values[:, None], values),
        folder / "model",
    )
    jt.save(model, path)
    actions = {"save": partial(jt.save, model, path), "load": partial(jt.load, path)}
    return Contest(
        actions.get(action, lambda: jt.plot_tree(model).figure.savefig(folder / "tree.png"))
    )


def command(folder: Path, action: str, rows: int) -> Contest:
    """Whole processes. The first call fills the cache of compiled code."""
    data, path, model = table("plain", rows), folder / "table.csv", folder / "model"
    frame = pd.DataFrame(data.X).add_prefix("x")
    frame.assign(y=data.y).to_csv(path, index=False)
    arguments = ["fit", path, "--target", "y"]
    if action == "predict":
        jt.save(fit(frame, data.y), model)
        arguments = ["predict", model, path, "--output", folder / "predictions.csv"]
    return Contest(partial(subprocess.check_output, [sys.executable, "-m", "jaxtree", *arguments]))


def jobs() -> Iterator[Job]:
    job = partial(Job, needs="cpu")

    def in_folder(build: partial[Contest]) -> Contest:
        folder = tempfile.TemporaryDirectory()
        contest = build(folder=Path(folder.name))
        vars(contest)["folder"] = folder  # removed along with the contest
        return contest

    yield job("scale: 10M rows, depth 8", ten_times_the_rows, 1 / 12)
    yield job("scale: 20M rows from a mapped file, depth 8", partial(in_folder, partial(mapped)))
    yield job("scale: 1,000 classes, 100k rows, depth 8", partial(awkward, "1000 classes"))
    for action in ("save", "load", "plot"):
        build = partial(in_folder, partial(million_leaves, action=action))
        yield job(f"file: {action} a million leaves", build, most_seconds=2)
    for action, rows in (("fit", 500), ("fit", 20_000), ("predict", 200_000)):
        yield job(
            f"command: {action}, {rows:,} rows",
            partial(in_folder, partial(command, action=action, rows=rows)),
        )
