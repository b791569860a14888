"""What lookahead costs. `python -m benchmarks.quality` says what it gains."""

from collections.abc import Iterator
from functools import partial

from benchmarks.data import Data, from_file, table
from benchmarks.growth_jobs import our_tree
from benchmarks.measuring import Contest, Job


def against_greedy(data: Data) -> Contest:
    ahead, greedy = (our_tree(data, max_depth=5, lookahead=width) for width in (16, 1))
    return Contest(
        partial(ahead.fit, data.X, data.y), {"a greedy fit": partial(greedy.fit, data.X, data.y)}
    )


def jobs(files: list[tuple[str, str]]) -> Iterator[Job]:
    job = partial(Job, least_ratio=1 / 40, needs="cpu")
    yield job(
        "lookahead: 16 cuts, depth 5, 200k rows", lambda: against_greedy(table("plain", 200_000))
    )
    for path, target in files:
        name = path.rsplit("/", 1)[-1].split(".")[0]
        yield job(
            f"lookahead: 16 cuts, depth 5, {name}",
            lambda file=(path, target): against_greedy(from_file(*file)),
        )
