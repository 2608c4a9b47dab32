"""The options of `mlam sql`, `runs`, `promote`, `rollback`, `expire` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mlam.cli.options import HOME, Config, Date, Home, Output, Set, make_file_option, open_store
from mlam.errors import SettingsError
lazy from mlam.commands.forget import forget_users
lazy from mlam.commands.runs import print_runs
lazy from mlam.commands.sql import print_query
lazy from mlam.ingestion.reader import read_ids
lazy from mlam.storage.registry import promote_version, rollback_model
lazy from mlam.storage.retention import expire_runs
lazy from mlam.storage.rollback import roll_back_run

app = typer.Typer()


@app.command("sql")
def run_sql(
    statement: Annotated[str, Argument(help='Such as "SELECT * FROM for_you LIMIT 10".')],
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Query the tables with Spark SQL."""
    store = open_store(home, config, overrides)
    print_query(store, statement, as_csv=csv)


@app.command("runs")
def run_runs(
    limit: Annotated[int, Option(min=1, metavar="N", help="How many to show.")] = 20,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """List the latest scoring runs, and how each ended."""
    store = open_store(home, config, overrides)
    print_runs(store, limit)


@app.command("promote")
def run_promote(
    version: Annotated[str, Argument(help="A registered version of the model.")],
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Make a model version the champion, which later runs use."""
    store = open_store(home, config, overrides)
    print(f"The champion is now version {promote_version(store.settings, version)}.")


@app.command("rollback")
def run_rollback(
    version: Annotated[str | None, Argument(help="With --model: the version to return to.")] = None,
    model: Annotated[bool, Option("--model", help="The champion, and not a run.")] = False,
    date: Date = None,
    output: Output = None,
    yes: Annotated[bool, Option("--yes", help="Even if withdrawn movies reappear.")] = False,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Undo the latest run, or with --model the latest promotion."""
    if (date or output) if model else version:
        raise SettingsError("Roll back a run, with --date and --output, or --model [VERSION].")
    store = open_store(home, config, overrides)
    if model:
        print(f"The champion is now version {rollback_model(store.settings, version)}.")
    else:
        print(*roll_back_run(store, date.date() if date else None, output, force=yes), sep="\n")


@app.command("expire")
def run_expire(home: Home = HOME, config: Config = None, overrides: Set = None) -> None:
    """Remove runs older than retention_days."""
    store = open_store(home, config, overrides)
    if store.settings.retention_days is None:
        print("Nothing expires until retention_days is set.")
    for line in expire_runs(store):
        print(line)


@app.command("forget")
def run_forget(
    ids: Annotated[list[str] | None, Argument(help="The users' ids.")] = None,
    users: Annotated[Path | None, make_file_option("A file with a user_id column.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    home: Home = HOME,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Remove users from every table, old versions included."""
    store = open_store(home, config, overrides)
    listed_ids = read_ids(users, "user_id", store.settings) if users else []
    forget_users(store, [*(ids or []), *listed_ids], lambda: yes or _ask_confirmation())


def _ask_confirmation() -> bool:
    try:
        return typer.confirm("Go ahead?")
    except typer.Abort:
        return False
