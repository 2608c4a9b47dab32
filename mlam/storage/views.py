"""Views that give SQL users the tables and both shelves by name."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from mlam.errors import MlamError
from mlam.progress import print_warning
from mlam.settings import Settings
from mlam.storage.exceptions import redact
from mlam.storage.schemas import SHELVES
from mlam.storage.table import KIND_PROPERTY, Table, quote_name

if TYPE_CHECKING:
    from mlam.storage.store import Store

# Delta's metadata shortcut for max(run_date) fails on the date type of the spark-sql shell.
_SHELL_SETTING = "SET spark.databricks.delta.optimizeMetadataQuery.enabled = false"
_HOME_TABLE_VIEW = re.compile(r"(VIEW `([^`]+)` AS SELECT \* FROM delta\.)`file:.*/tables/\2`")


def build_view_statements(store: Store, names: Iterable[str]) -> dict[str, str]:
    """Return, by view name, the SQL for a temporary view of each named table that exists."""
    queries = {}
    for table in map(store.table, names):
        if not table.exists():
            continue
        if table.sql_name != quote_name(table.name):
            # Delta refuses to write through a view that has a filter.
            write_guard = "" if table.is_owned() else " WHERE true"
            queries[table.name] = f"SELECT * FROM {table.sql_name}{write_guard}"
        if table.name == "recommendations":
            queries |= {shelf: _build_shelf_query(table.name, shelf) for shelf in SHELVES}
    return {
        name: f"CREATE OR REPLACE TEMPORARY VIEW {quote_name(name)} AS {query}"
        for name, query in queries.items()
    }


def create_permanent_views(table: Table) -> None:
    """Put the shelves beside a catalog's recommendations table, where BI tools find them.

    A table or view of the same name that mlam did not create is left alone.
    """
    if table.name != "recommendations" or not table.is_in_catalog:
        return
    for shelf in SHELVES:
        location = ".".join([*table.location.split(".")[:-1], shelf])
        view = Table(table.store, shelf, location, table.schema)
        try:
            if view.exists() and view.get_properties().get(KIND_PROPERTY) != shelf:
                print_warning(f"{location} is not a view that mlam created, and is left as it is.")
                continue
            table.run_sql(
                f"CREATE OR REPLACE VIEW {view.sql_name} TBLPROPERTIES ('{KIND_PROPERTY}' = "
                f"'{shelf}') AS {_build_shelf_query(table.sql_name, shelf)}"
            )
        except MlamError as error:
            # Not every catalog has views, and a job may lack the privilege to create them.
            print_warning(f"The view {location} could not be created. {error}")


def write_init_sql(store: Store) -> None:
    """Write HOME/init.sql, for `spark-sql -i`, without the credentials of any table's URI."""
    statements = [_SHELL_SETTING, *build_view_statements(store, store.list_names()).values()]
    store.settings.home.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{redact(statement)};\n" for statement in statements)
    _replace_file(store.settings.home / "init.sql", text)


def relocate_init_sql(settings: Settings) -> None:
    """Point the init.sql of a moved or copied home at that home's own tables."""

    def relocate_view(match: re.Match[str]) -> str:
        directory = settings.home / "tables" / match[2]
        if match[2] in settings.tables or not directory.is_dir():
            return match[0]
        return match[1] + quote_name(f"file:{directory.resolve()}")

    path = settings.home / "init.sql"
    # The file may be absent, and the home may be read-only.
    with suppress(OSError):
        text = path.read_text(encoding="utf-8")
        if (relocated_text := _HOME_TABLE_VIEW.sub(relocate_view, text)) != text:
            _replace_file(path, relocated_text)


def _build_shelf_query(table_name: str, shelf: str) -> str:
    latest_date = f"(SELECT max(run_date) FROM {table_name})"
    return f"SELECT * FROM {table_name} WHERE shelf = '{shelf}' AND run_date = {latest_date}"


def _replace_file(path: Path, text: str) -> None:
    temporary_path = path.with_name(f".{uuid4().hex}.sql")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)
