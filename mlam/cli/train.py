"""The options of `mlam train`."""

from typing import Annotated

import typer
from typer import Option

from mlam.cli.options import HOME, Config, Home, Set, open_store
lazy from mlam.commands.train import train

app = typer.Typer()


@app.command("train")
def run_train(
    preset: Annotated[str | None, Option(metavar="NAME", help="default or paper.")] = None,
    no_promote: Annotated[bool, Option("--no-promote", help="Keep the champion.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Train a model, compare it with the champion, and register it."""
    promote = False if no_promote else None
    store = open_store(home, config, overrides, train__preset=preset, train__promote=promote)
    train(store, as_json=as_json)
