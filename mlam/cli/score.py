"""The options of `mlam score`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mlam.cli.options import (
    HOME,
    Config,
    Date,
    Home,
    Model,
    Output,
    Set,
    make_file_option,
    open_store,
)
lazy from mlam.commands.score import score_users

app = typer.Typer()


@app.command("score")
def run_score(
    top_k: Annotated[int | None, Option(metavar="N", help="Rows per user and shelf.")] = None,
    date: Date = None,
    exact: Annotated[bool, Option("--exact", help="Score every pair: no retrieval stage.")] = False,
    model: Model = None,
    candidates: Annotated[
        Path | None, make_file_option("Only these movie_ids. Needs --output.")
    ] = None,
    users: Annotated[Path | None, make_file_option("Only these user_ids. Needs --output.")] = None,
    output: Output = None,
    similar_movies: Annotated[
        bool, Option("--similar-movies", help="Also write similar_movies.")
    ] = False,
    audiences: Annotated[bool, Option("--audiences", help="Also write audiences.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the run's row of runs as JSON.")] = False,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Rank and explain movies for every user, and publish the lists."""
    store = open_store(home, config, overrides, score__top_k=top_k)
    # The JVM starts while the lazy import below loads the libraries.
    store.warm_up(is_scoring=True)
    score_users(
        store,
        date=date.date() if date else None,
        exact=exact,
        model=model,
        candidates=candidates,
        users=users,
        output=output,
        similar_movies=similar_movies,
        audiences=audiences,
        as_json=as_json,
    )
