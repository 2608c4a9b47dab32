"""`mlam demo`: ingest, train and score a synthetic dataset or MovieLens 1M."""

import datetime as dt
import shlex
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlam.commands.output import print_rows
from mlam.errors import InputError
from mlam.storage.inputs import Inputs, get_today
from mlam.storage.schemas import SHELVES
from mlam.storage.store import Store
lazy from mlam.commands.ingest import ingest_files
lazy from mlam.commands.score import score_users
lazy from mlam.commands.train import train
lazy from mlam.datasets.movielens import fetch_movielens
lazy from mlam.datasets.synthetic import generate_dataset

_PRINTED_USER_COUNT = 2
_PRINTED_ROW_COUNT = 5


def run_demo_pipeline(store: Store, *, movielens: bool = False) -> None:
    # Existing demo homes are recognized by these directory names.
    directory = store.settings.home / "demo" / ("movielens" if movielens else "invented")
    if store.table("movies").exists() and not directory.exists():
        raise InputError(
            f"{store.settings.home} holds other movies, and the demo would add its own to them. "
            "Choose another directory with --home DIR."
        )
    store.warm_up()
    if movielens:
        movies, watches = fetch_movielens(directory)
        ingest_files(store, movies=movies, watches=watches)
    elif not store.table("watches").exists():
        # The watches end today, so generating them again tomorrow would add each a second time.
        directory.mkdir(parents=True, exist_ok=True)
        _ingest_synthetic_dataset(store)
    train(store)
    # Two dates, so that the notebooks have a change to show.
    score_users(store, date=get_today() - dt.timedelta(days=1))
    score_users(store)
    _print_examples(store)


def _ingest_synthetic_dataset(store: Store) -> None:
    """The files stay outside the home, where `mlam forget` could not remove their user ids."""
    dataset = generate_dataset()
    with tempfile.TemporaryDirectory() as directory:
        movies, watches = Path(directory, "movies.parquet"), Path(directory, "watches.parquet")
        pq.write_table(dataset.movies, movies)
        pq.write_table(dataset.watches, watches)
        ingest_files(store, movies=[movies], watches=watches)


def _print_examples(store: Store) -> None:
    table, inputs = store.output(None), Inputs(store)
    date_filter = {"run_date": table.list_run_dates()[-1]}
    served = table.read(columns=["user_id"], filters=date_filter | {"shelf": "for_you", "rank": 1})
    user_ids = served.sort_by("user_id")["user_id"][:_PRINTED_USER_COUNT].to_pylist()
    titles = inputs.movies().select(["movie_id", "title"])
    for user_id in user_ids:
        watches: pa.Table = inputs.rows("watches", [user_id])
        latest = watches.join(titles, "movie_id").sort_by([("watched_at", "descending")])
        latest_titles = "; ".join(pc.unique(latest["title"])[:3].tolist())
        print(f"\nUser {user_id} last watched: {latest_titles}")
        for shelf in SHELVES:
            filters = date_filter | {"user_id": user_id, "shelf": shelf}
            rows = table.read(columns=["rank", "title", "reason"], filters=filters)
            if top_rows := rows.sort_by("rank")[:_PRINTED_ROW_COUNT].to_pylist():
                print()
                print_rows(["", shelf, "why"], (list(row.values()) for row in top_rows))
    home = f"--home {shlex.quote(str(store.settings.home))}"
    print(
        "\nTry next:\n"
        f"  mlam explain {home} --user {shlex.quote(user_ids[0])}\n"
        f'  mlam sql {home} "SELECT user_id, rank, title, reason FROM for_you LIMIT 20"\n'
        f"  mlam evaluate {home}\n"
        "  mlam ingest --movies YOUR_MOVIES.csv --watches YOUR_WATCHES.csv"
    )
