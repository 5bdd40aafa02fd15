"""Progress on long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# What is happening, how much is done, and of how much (None if that is not known).
Report = Callable[[str, int, int | None], None]


def silent(what: str, done: int, total: int | None) -> None:
    """A report that shows nothing."""


@contextmanager
def progress_bar() -> Iterator[Report]:
    """On standard error, and only where that is a terminal."""
    console = Console(stderr=True)
    columns = (BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def report(what: str, done: int, total: int | None) -> None:
            bar.update(task, description=what, completed=done, total=total)

        yield report
