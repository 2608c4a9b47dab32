"""Progress and warnings, on standard error so that results can be piped."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def report_step(label: str) -> Iterator[None]:
    """Print `label` when the block starts, and its duration when it ends."""
    start_time = time.perf_counter()
    if console.is_terminal:
        with console.status(label):
            yield
    else:
        console.print(f"{label} ...")
        yield
    console.print(f"{label}: {time.perf_counter() - start_time:.1f} s", style="dim")


def print_warning(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow")
