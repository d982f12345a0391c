"""Show on stderr that an input is on its way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress_bar(total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Without a terminal there is no bar."""
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            yield partial(bar.advance, bar.add_task("", total=total))
    else:
        yield lambda amount: None
