"""The entry point of the `jaxtree` command."""

import sys
import warnings
from collections.abc import Sequence

from jaxtree.cli.arguments import UsageError, build_parser
from jaxtree.cli.fitting import run_demo, run_fit
from jaxtree.cli.messages import explain, say
from jaxtree.cli.predicting import run_predict

COMMANDS = {"demo": run_demo, "fit": run_fit, "predict": run_predict}


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0, 1 for a failure, 2 for wrong arguments, or 130 after Ctrl-C."""
    try:
        arguments = build_parser().parse_args(argv)
    except UsageError as error:
        return _fail(str(error), 2)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"jaxtree: {message}", sys.stderr)
            COMMANDS[arguments.command](arguments)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    except Exception as error:
        if arguments.traceback:
            raise
        return _fail(explain(error), 1)
    return 0


def _fail(message: str, status: int) -> int:
    say(f"jaxtree: {' '.join(message.splitlines())}", sys.stderr)
    return status
