"""`mlam explain`: why users get their movies, in the terminal and as a page."""

from pathlib import Path

from rich.console import Console

from mlam.explore.home import open_home
from mlam.explore.terminal import render_report
from mlam.progress import console
from mlam.storage.store import Store

# Longer lines of a story are hard to read.
_COLUMNS_PER_USER = 100


def explain_users(
    store: Store,
    *,
    users: list[str],
    movie: str | None = None,
    html: Path | None = None,
    model: str | None = None,
) -> None:
    """Print the shelves of `users`, or their explanations of `movie`. `html` also gets a page."""
    recommender = open_home(store, model)
    report = recommender.lists(*users) if movie is None else recommender.compare(users, movie)
    if html:
        report.save(html)
    output = Console(markup=False, emoji=False, highlight=False)
    # A pipe has no width, and unwrapped lines are easier to search.
    output.width = output.width if output.is_terminal else 2 * _COLUMNS_PER_USER
    width = None if movie is None else _COLUMNS_PER_USER * len(users)
    output.print(render_report(report), width=width)
    if html:
        console.print(f"Wrote {html}.")
