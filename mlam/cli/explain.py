"""The options of `mlam explain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mlam.cli.options import HOME, Config, Home, Model, Set, make_file_option, open_store
lazy from mlam.commands.explain import explain_users

app = typer.Typer()


@app.command("explain")
def run_explain(
    user: Annotated[list[str], Option(metavar="ID", help="May be repeated.")],
    movie: Annotated[str | None, Option(metavar="ID", help="One movie, listed or not.")] = None,
    html: Annotated[Path | None, make_file_option("Also write a page here.")] = None,
    model: Model = None,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Show why a user gets their movies."""
    store = open_store(home, config, overrides)
    explain_users(store, users=user, movie=movie, html=html, model=model)
