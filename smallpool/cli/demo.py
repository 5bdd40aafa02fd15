"""`smallpool demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("smallpool-demo"),
) -> None:
    """Show what joining gains, on a synthetic network."""
    from smallpool.demo import run_demo
    from smallpool.progress import progress_bar

    with progress_bar() as progress:
        lines = run_demo(out, progress)
    typer.echo("\n".join(lines))
