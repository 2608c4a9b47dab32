"""The options of `mlam ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from mlam.cli.options import HOME, Config, Home, Set, make_file_option, open_store
lazy from mlam.commands.ingest import ingest_files

app = typer.Typer()
Files = list[Path] | None


@app.command("ingest")
def run_ingest(
    movies: Annotated[Files, make_file_option("The catalogue.")] = None,
    watches: Annotated[Files, make_file_option("Who watched what.")] = None,
    users: Annotated[Files, make_file_option("The users to serve, and their rules.")] = None,
    availability: Annotated[Files, make_file_option("Windows by segment and date.")] = None,
    blocks: Annotated[Files, make_file_option("Movies that a user must never get.")] = None,
    impressions: Annotated[Files, make_file_option("Who was shown what, and when.")] = None,
    promotions: Annotated[Files, make_file_option("Movies to promote, and their reach.")] = None,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Add CSV, Parquet, JSON or Excel files to the input tables."""
    ingest_files(
        open_store(home, config, overrides),
        movies=movies,
        watches=watches,
        users=users,
        availability=availability,
        blocks=blocks,
        impressions=impressions,
        promotions=promotions,
    )
