"""Tables on standard output."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 100_000  # wide enough that no row wraps


def print_rows(column_names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table. None is an empty cell, and control characters never reach the terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in column_names:
        table.add_column(_format_cell(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def _format_cell(value: Any) -> str:
    return "" if value is None else _CONTROL_CHARACTER.sub("?", str(value))
