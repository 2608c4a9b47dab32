"""The options that several commands share."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Any

from typer import Option

lazy from mlam.settings import load_settings
lazy from mlam.storage.store import Store

HOME = Path("mlam-home")
DEMO_HOME = Path("demo-home")
HOME_HELP = "Where the tables and models are kept."


def make_file_option(text: str) -> Any:
    return Option(metavar="FILE", help=text)


Home = Annotated[Path, Option(envvar="MLAM_HOME", metavar="DIR", help=HOME_HELP)]
Config = Annotated[Path | None, make_file_option("A YAML file of settings.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")]
Model = Annotated[str | None, Option(metavar="VERSION", help="In place of the champion.")]
Output = Annotated[str | None, Option(metavar="NAME", help="A table in place of recommendations.")]
Date = Annotated[
    dt.datetime | None, Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The run's date.")
]


def open_store(
    home: Path, config: Path | None, overrides: list[str] | None, **options: Any
) -> Store:
    """Open a home. `options` are settings that have a flag of their own, with __ for the dot."""
    flags = [
        f"{key.replace('__', '.')}={value}" for key, value in options.items() if value is not None
    ]
    settings = load_settings(home, config, [*(overrides or []), *flags])
    return Store(settings)
