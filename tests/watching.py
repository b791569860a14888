"""Seeing which programs a call runs."""

import contextlib

from jaxtree.kernels import programs


class Watcher(programs.Store):
    """Notes each call, and passes it on to the store that was in use."""

    def __init__(self):
        self.inner, self.calls = programs.store.get(), []

    def run(self, program, arguments, named):
        self.calls.append((program, arguments, named))
        return self.inner.run(program, arguments, named)

    def compiled(self, program, arguments, named):
        self.calls.append((program, arguments, named))
        return self.inner.compiled(program, arguments, named)

    def names(self):
        return [program.function.__name__ for program, *_ in self.calls]

    def arguments(self, name):
        return [given for program, given, _ in self.calls if program.function.__name__ == name]

    def plans(self):
        """Of each call that grew some levels."""
        return [
            dict(p.constants)["plan"]
            for p, *_ in self.calls
            if p.function.__name__ in ("grow_levels", "_search")
        ]

    def scans(self):
        return list(dict.fromkeys(plan.stage.scan.name for plan in self.plans()))


@contextlib.contextmanager
def using(store):
    token = programs.store.set(store)
    try:
        yield store
    finally:
        programs.store.reset(token)


def watching():
    return using(Watcher())
