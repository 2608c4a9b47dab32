"""The options of `mlam demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mlam.cli.options import DEMO_HOME, HOME_HELP, Config, Set, open_store
lazy from mlam.commands.demo import run_demo_pipeline

app = typer.Typer()


@app.command("demo")
def run_demo(
    movielens: Annotated[bool, Option("--movielens", help="Download MovieLens 1M.")] = False,
    home: Annotated[Path, Option(metavar="DIR", help=HOME_HELP)] = DEMO_HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Ingest, train and score an example, and show the results."""
    run_demo_pipeline(open_store(home, config, overrides), movielens=movielens)
