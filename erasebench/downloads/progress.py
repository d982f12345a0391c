"""A progress bar on stderr, for downloads and for encoding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress_bar(total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar during the block, and yield a function that advances it by an amount.

    `total` is None if the amount of work is unknown. Without a terminal there is no bar.
    """
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            task = bar.add_task("", total=total)
            yield partial(bar.advance, task)
    else:
        yield lambda amount: None
