"""Show on stderr that an input is on its way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress_bar(total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Without a terminal there is no bar."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda amount: None
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount: bar.advance(task, amount)
