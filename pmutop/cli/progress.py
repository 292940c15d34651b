"""A progress bar on stderr, for a load that turns out to be long."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_S = 0.4


@contextmanager
def loading(title: str) -> Iterator[Callable[[float], None]]:
    """It gives a function to call with the share that is done, which does nothing afterwards."""
    due = time.monotonic() + _PATIENCE_S if os.isatty(2) else float("inf")
    show: Callable[[float], None] | None = None
    with ExitStack() as cleanup:

        def report(done: float) -> None:
            nonlocal show
            if time.monotonic() > due:
                show = show or _bar(title, cleanup)
                show(done)

        yield report
        due = float("inf")


def _bar(title: str, cleanup: ExitStack) -> Callable[[float], None]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    bar = cleanup.enter_context(
        progress.Progress(*columns, console=Console(stderr=True), transient=True)
    )
    task = bar.add_task(f"Reading {title} (Ctrl+C quits)", total=1)
    return lambda done: bar.update(task, completed=done)
