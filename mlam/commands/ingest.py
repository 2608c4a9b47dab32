"""`mlam ingest`: loads files into the input tables. All are checked before any table is written."""

import datetime as dt
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlam.data.ids import normalize_ids
from mlam.errors import InputError, SettingsError
from mlam.ingestion.columns import COLUMN_ALIASES, WINDOW_KINDS
from mlam.ingestion.reader import ParsedFile, read_file
from mlam.progress import print_warning, report_step
from mlam.storage.inputs import Inputs
from mlam.storage.store import Store
from mlam.storage.tombstones import load_forgotten_hashes
from mlam.storage.upsert import UpsertResult, upsert_file
from mlam.storage.windows import resolve_windows


class Load(NamedTuple):
    kind: str
    path: Path
    parsed: ParsedFile


def ingest_files(store: Store, **files: Path | Sequence[Path] | None) -> None:
    """Upsert files, named by their table: `ingest_files(store, movies=a, watches=[b, c])`."""
    requests = [
        (kind, path)
        for kind, paths in files.items()
        for path in ([paths] if isinstance(paths, str | Path) else paths or ())
    ]
    if not requests:
        raise SettingsError(f"Name a file to ingest with --{', --'.join(COLUMN_ALIASES)}.")
    for kind in {"rejected", *dict(requests)}:
        store.table(kind).require_writable()
    # The other inputs are matched against the catalog that this call completes.
    requests.sort(key=lambda request: request[0] != "movies")
    catalog_ids, forgotten_hashes = _read_catalog_ids(store), load_forgotten_hashes(store)
    now = dt.datetime.now(dt.UTC)
    defaults = {"added_at": now if catalog_ids else None, "withdrawn": False}
    home = store.settings.home
    home.mkdir(parents=True, exist_ok=True)
    try:
        # In the home because /tmp is often small, and a cluster's executors cannot see it.
        with tempfile.TemporaryDirectory(prefix=".ingest-", dir=home) as directory:
            loads = []
            for kind, path in requests:
                with report_step(f"Reading {path}"):
                    parsed = read_file(
                        kind, path, store.settings, Path(directory), catalog_ids, forgotten_hashes
                    )
                loads.append(Load(kind, path, parsed))
                if kind == "movies":
                    catalog_ids |= _list_new_movies(loads[-1], catalog_ids)
            _validate_windows(store, loads)
            for load in loads:
                # Rejected rows go first, so that a failure in between cannot lose them.
                _save_rejected_rows(store, load, now)
                with report_step(f"Writing {load.kind}"):
                    result = upsert_file(store.table(load.kind), load.parsed, defaults)
                _print_summary(load, result)
                if load.kind not in ("movies", "users") and load.parsed.counts.stored:
                    _print_catalog_match(load, catalog_ids)
    finally:
        with suppress(OSError):
            home.rmdir()  # This succeeds only if nothing was ever written.


def _read_catalog_ids(store: Store) -> set[str]:
    table = store.table("movies")
    if not table.exists():
        return set()
    if table.is_owned():
        return set(normalize_ids(table.read(columns=["movie_id"])[0]).to_pylist())
    return set(Inputs(store, required=()).movies()["movie_id"].to_pylist())


def _list_new_movies(load: Load, catalog_ids: set[str]) -> set[str]:
    """Return the ids that `catalog_ids` lacks. A file without titles may not have any."""
    movie_ids = pq.read_table(load.parsed.path, columns=["movie_id"])[0]
    new_ids = set(movie_ids.to_pylist()) - catalog_ids
    if new_ids and "title" not in load.parsed.columns:
        raise InputError(
            f"{load.path} has no title column, and {len(new_ids):,} of its movies are new, such as "
            f"{min(new_ids)!r}. Add the column, or name it with --set columns.movies.title=NAME."
        )
    return new_ids


def _validate_windows(store: Store, loads: list[Load]) -> None:
    """Apply the window updates in memory, so that an ambiguous one changes no table."""
    for kind in {load.kind for load in loads} & {*WINDOW_KINDS}:
        table = store.table(kind)
        windows = table.read() if table.exists() else table.schema.arrow.empty_table()
        for load in (load for load in loads if load.kind == kind):
            try:
                windows = resolve_windows(windows, load.parsed).result
            except InputError as error:
                raise InputError(f"{load.path}: {error}") from None


def _save_rejected_rows(store: Store, load: Load, ingested_at: dt.datetime) -> None:
    """Append the rejected rows that an earlier attempt on this file has not already stored."""
    rows, table = load.parsed.rejected, store.table("rejected")
    if not len(rows):
        return
    origin = {"kind": load.kind, "file": str(load.path)}
    table.create()
    with table.lock():
        stored_records = table.read(columns=["record"], filters=origin)[0]
        if len(rows := rows.filter(pc.invert(pc.is_in(rows["record"], stored_records)))):
            table.append(table.schema.conform(rows, ingested_at=ingested_at, **origin))


def _print_summary(load: Load, result: UpsertResult) -> None:
    counts = load.parsed.counts
    print(
        f"{load.kind}: {counts.read:,} rows read, {result.inserted_count:,} new, "
        f"{result.updated_count:,} changed, {result.row_count:,} in the table\n"
        f"  {counts.stored:,} stored, {counts.rejected:,} rejected, "
        f"{counts.repeated:,} repeated, {counts.skipped:,} skipped"
    )
    if counts.forgotten:
        print(f"  {counts.forgotten:,} rows of forgotten users are skipped")
    for note in load.parsed.notes:
        print(f"  {note}")
    if counts.rejected:
        print_warning(
            f"{counts.rejected:,} rows of {load.path} were rejected. "
            'See why with: mlam sql "SELECT reason, record FROM rejected"'
        )


def _print_catalog_match(load: Load, catalog_ids: set[str]) -> None:
    if not catalog_ids:
        print("  there is no catalogue yet to match the movie ids against")
        return
    rows = pq.read_table(load.parsed.path, columns=["movie_id"], read_dictionary=["movie_id"])
    movie_ids = {value for chunk in rows[0].chunks for value in chunk.dictionary.to_pylist()}
    unknown_ids = movie_ids - catalog_ids
    match_count = len(movie_ids) - len(unknown_ids)
    message = (
        f"{match_count:,} of {len(movie_ids):,} movie ids "
        f"({100 * match_count // len(movie_ids)}%) match the catalogue"
    )
    if unknown_ids:
        example = min(catalog_ids - movie_ids or catalog_ids)
        message += (
            f": the file has {min(unknown_ids)!r}, and the catalogue has ids like {example!r}"
        )
    print(f"  {message}")
    if len(unknown_ids) >= match_count:
        print_warning(f"In {load.path}, only {message}.")
