"""The options of `mlam evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mlam.cli.options import HOME, Config, Home, Set, make_file_option, open_store
lazy from mlam.commands.evaluate import evaluate

app = typer.Typer()


@app.command("evaluate")
def run_evaluate(
    split: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="forward, replay, released, new or next. May be repeated."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="TABLE", help="Compare the published lists with your own.")
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Report what was watched from the published lists.")
    ] = False,
    report: Annotated[
        Path | None, make_file_option('Write the page "Does content matter?".')
    ] = None,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Measure accuracy on held-out watches, beside baselines."""
    store = open_store(home, config, overrides)
    evaluate(store, splits=split or None, against=against, published=published, report=report)
