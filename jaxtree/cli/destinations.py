"""Checking where a command will write, before it does any work."""

from pathlib import Path

from jaxtree.storage.atomic import check_destination


def check_destinations(outputs: dict[str, Path | None], inputs: dict[str, Path]) -> None:
    """`outputs` are by flag, and `inputs` by what they hold. No output may replace any other."""
    taken = dict(inputs)
    for flag, path in outputs.items():
        if path is None:
            continue
        target = check_destination(path)
        for role, other in taken.items():
            both_exist = target.exists() and other.exists()
            if target.samefile(other) if both_exist else target == other.resolve():
                raise ValueError(f"{flag} {str(path)!r} would overwrite {role}. Name another file.")
        taken[f"the file of {flag}"] = path
