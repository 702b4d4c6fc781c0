"""A run's progress on standard error: bars on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from fancycle.pipelines.events import Event

_HEADINGS = {
    "ingest": "Reading the log",
    "validate": "Validating",
    "publish-state": "Publishing the catalogue and histories",
    "transform": "Building features",
    "train": "Training",
    "gate": "Exporting and judging the model",
    "push": "Pushing",
}


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[[Event], None]]:
    console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    bar, started = bars.add_task(""), time.monotonic()

    def show(event: Event) -> None:
        nonlocal bar
        if event.step in _HEADINGS:
            minutes, seconds = divmod(round(time.monotonic() - started), 60)
            console.print(f"{minutes:2}:{seconds:02} {_HEADINGS[event.step]}", style="bold")
            bars.remove_task(bar)
            bar = bars.add_task("     ", total=None)
        elif event.progress:
            label, done, total = event.progress
            bars.update(bar, description=f"      {label}", completed=done, total=total)
        elif event.message:
            console.print(f"      {event.message}", soft_wrap=True)

    with bars:
        yield show
