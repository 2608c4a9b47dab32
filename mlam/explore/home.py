"""Opens a home for notebooks and `mlam explain`. Local tables are read without Spark."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mlam.data.catalog import parse_catalog
from mlam.distributed.grouping import sample_by_id
from mlam.errors import SettingsError
from mlam.explore.context import ServingContext
from mlam.explore.recommender import Recommender
from mlam.explore.user_reader import UserReader
from mlam.ranking.encoding import add_deleted_movies
from mlam.ranking.nightly import apply_statistics
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import StatisticsCollector
from mlam.settings import load_settings
from mlam.storage.inputs import Inputs, get_today
from mlam.storage.registry import load_registered, load_snapshot
from mlam.storage.store import Store
lazy from mlam.storage.sql import run_query


def load(
    home: str | Path = "mlam-home",
    model: str | int | None = None,
    config: str | Path | None = None,
    *,
    date: dt.date | str | None = None,
    overrides: Sequence[str] = (),
) -> Recommender:
    """Return a recommender for a home.

    Args:
        home: The home directory.
        model: A registered version or alias; the champion by default.
        config: A settings file.
        date: The as-of date; that of the latest published run by default, else today.
        overrides: `key=value` settings, as for `--set`.
    """
    try:
        run_date = None if date is None else dt.date.fromisoformat(str(date)[:10])
    except ValueError:
        raise SettingsError(f"date must be YYYY-MM-DD, not {date!r}.") from None
    store = Store(load_settings(home, config, overrides))
    recommender = open_home(store, None if model is None else str(model), run_date, preload=True)
    # The first call loads the compiled kernels, which would otherwise delay the first answer.
    recommender.recommend([])
    return recommender


def query(
    statement: str, home: str | Path = "mlam-home", config: str | Path | None = None
) -> pd.DataFrame:
    """Run a Spark SQL `statement` over a home's tables, under the names that `mlam sql` uses."""
    return run_query(Store(load_settings(home, config)), statement).toPandas()


def open_home(
    store: Store, model: str | None = None, date: dt.date | None = None, preload: bool = False
) -> Recommender:
    """`preload` reads every user now if they fit in memory, so that later calls read no table."""
    inputs, settings = Inputs(store), store.settings
    registered = load_registered(settings, model)
    movies = add_deleted_movies(inputs.movies(), registered.model)
    scorer = Scorer.from_model(registered.model, parse_catalog(movies))
    output = store.output(None)
    date = date or max(output.list_run_dates() if output.exists() else [], default=get_today())
    reader = UserReader(inputs, scorer.catalog.ids, date)
    context = ServingContext(
        scorer, movies, date, settings.score, inputs.availability(), inputs.promotions()
    )
    if preload and reader.fits_in_memory:
        reader.load_all()
    if context.promotions and reader.fits_in_memory:
        context = replace(context, promotion_sample=sample_by_id(reader.read(None)))
    if published := _restore_published_run(store, context, registered.version):
        context = published
    elif reader.fits_in_memory:
        context = _collect_statistics(context, reader)
    else:
        context = context.with_activity(load_snapshot(settings, registered.version))
    return Recommender(context, reader, registered.version)


def _restore_published_run(
    store: Store, context: ServingContext, model_version: str
) -> ServingContext | None:
    """Apply the activity and candidate count of the published run, if this model scored it."""
    output, trends = store.output(None), store.table("trends")
    run_id = output.get_published_run_id(context.date) if output.exists() else None
    if run_id is None or not trends.exists():
        return None
    filters = {"run_date": context.date, "run_id": run_id, "model_version": model_version}
    if not len(activity := trends.read(filters=filters)):
        return None
    runs = store.table("runs").read(columns=["shortlist_width"], filters={"run_id": run_id})
    # A run with --exact records its whole shelf, which says nothing of the count that is needed.
    counts = [n for n in runs[0].drop_null().to_pylist() if n < len(context.movies) // 2]
    candidate_count = max([context.candidate_count, *counts])
    return replace(context, candidate_count=candidate_count).with_activity(activity)


def _collect_statistics(context: ServingContext, reader: UserReader) -> ServingContext:
    """Count the activity from the watches, as a run does."""
    scorer = context.scorer
    collector = StatisticsCollector.from_model(scorer.model, scorer.catalog.ids)
    statistics = collector.collect(reader.load_all().users.interactions)
    shelf = context.build_shelves(statistics.watcher_counts)[0]
    return replace(context, scorer=apply_statistics(scorer, statistics, shelf, context.settings))
