"""`mlam score`: the nightly job."""

import datetime as dt
import json
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from mlam.commands import score_tables
from mlam.commands.score_checks import check_lists
from mlam.commands.score_preparation import RunContext
from mlam.distributed.partitions import PartitionSummary
from mlam.distributed.scoring import DistributedRanker, require_executor_device, start_python_daemon
from mlam.distributed.udfs import ArmRankers
from mlam.errors import SettingsError
from mlam.progress import print_warning, report_step
from mlam.ranking.experiments import build_arms
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.inputs import Inputs, get_today
from mlam.storage.retention import expire_runs
from mlam.storage.runs import Row, Run, find_last_published_run, record_run
from mlam.storage.schemas import load_schema
from mlam.storage.store import Store
from mlam.storage.table import Table
lazy from mlam.ingestion.reader import read_ids

_EXTRA_PUBLISHERS = {
    "similar_movies": score_tables.publish_similar_movies,
    "audiences": score_tables.publish_audiences,
}
_MAX_LISTED_SEGMENTS = 5


@translate_exceptions()
def score_users(
    store: Store,
    *,
    date: dt.date | None = None,
    exact: bool = False,
    model: str | None = None,
    candidates: Path | None = None,
    users: Path | None = None,
    output: str | None = None,
    similar_movies: bool = False,
    audiences: bool = False,
    as_json: bool = False,
) -> Row:
    """Publish one date, and return its row of `runs`. The parameters are the command's options."""
    if (candidates or users) and not output:
        raise SettingsError(
            "--candidates and --users need --output NAME: they would replace everyone's lists."
        )
    if output and (similar_movies or audiences):
        raise SettingsError("--similar-movies and --audiences cannot be combined with --output.")
    settings, run_date, table = store.settings, date or get_today(), store.output(output)
    _validate_run_date(run_date, settings.retention_days)
    arms = build_arms(settings.score)
    candidate_ids = read_ids(candidates, "movie_id", settings) if candidates else None
    user_ids = read_ids(users, "user_id", settings) if users else None
    extra_names = ["similar_movies"] * similar_movies + ["audiences"] * audiences
    extra_tables = [store.table(name) for name in extra_names]
    store.warm_up(is_scoring=True)
    if settings.device != "cpu":
        require_executor_device(store.spark, settings.device)
    threading.Thread(target=_warm_up_workers, args=[store], daemon=True).start()
    with ExitStack() as stack:
        # In a home with no runs yet, a missing table or model records no failed run.
        run = None
        if store.table("runs").exists():
            run = _start_run(stack, store, table, run_date, as_json)
        start_versions = {t.name: t.get_version_or_none() for t in (table, *extra_tables)}
        with report_step("Loading the model"):
            context = RunContext.from_inputs(Inputs(store), run_date, arms, model)
        candidate_mask = None
        if candidate_ids is not None:
            candidate_mask = context.build_candidate_mask(candidate_ids)
        run = run or _start_run(stack, store, table, run_date, as_json)
        run.record(input_versions=context.inputs.versions)
        for extra_table in extra_tables:
            extra_table.create()
        with report_step("Grouping watches and encoding the catalogue"):
            scorers, partitions = context.encode_and_partition(user_ids)
            stack.callback(partitions.unpersist)
        with report_step("Calibrating and checking"):
            arm_rankers = context.build_rankers(scorers, partitions, candidate_mask, exact)
            _record_models(run, context, arm_rankers)
            _record_inputs(run, context, arm_rankers, partitions.summary)
            ranker = DistributedRanker.from_arms(partitions, arm_rankers)
            stack.callback(ranker.shared_arms.destroy)
            last_run = None if output else find_last_published_run(store, table, run_date)
            check_lists(ranker, run, last_run, settings.publish.min_share)
        with report_step("Scoring and publishing"):
            if not output:
                score_tables.append_trends(store.table("trends"), run, arm_rankers)
            score_tables.publish_lists(table, run, ranker, start_versions[table.name])
        for extra_table in extra_tables:
            name = extra_table.name
            with report_step(f"Publishing {name}"):
                _EXTRA_PUBLISHERS[name](extra_table, run, ranker, start_versions[name])
    stream = sys.stderr if as_json else sys.stdout
    print(*_format_summary(run.row, table), sep="\n", file=stream)
    for line in expire_runs(store):
        print(line, file=stream)
    return run.row


def _warm_up_workers(store: Store) -> None:
    # The run's own jobs report whatever fails here.
    with suppress(Exception):
        start_python_daemon(store.spark)


def _validate_run_date(run_date: dt.date, retention_days: int | None) -> None:
    age_days = (get_today() - run_date).days
    if age_days < -1:
        raise SettingsError(f"--date {run_date} is in the future, and would hide earlier dates.")
    if retention_days is not None and age_days > retention_days:
        raise SettingsError(
            f"--date {run_date} is {age_days:,} days ago and retention_days is {retention_days}, "
            "so its rows would expire at once. Raise retention_days, or clear it."
        )


def _start_run(
    stack: ExitStack, store: Store, table: Table, run_date: dt.date, as_json: bool
) -> Run:
    """The run ends with `stack`. With `as_json` its row is then printed, even after a failure."""
    final_steps = stack.enter_context(ExitStack())
    run = stack.enter_context(record_run(store, table, run_date))
    if as_json:
        final_steps.callback(_print_json, run)
    return run


def _print_json(run: Run) -> None:
    row = {name: run.row.get(name) for name in load_schema("runs").columns}
    print(json.dumps(row, default=lambda value: value.isoformat()))


def _record_models(run: Run, context: RunContext, arms: ArmRankers) -> None:
    run.record(
        model_version=context.arm_versions[arms.primary_index],
        model_trained_after_date=any(
            registered.trained_on > context.run_date for registered in context.models.values()
        ),
        shortlist_width=max(max(ranker.candidate_counts) for ranker in arms.rankers),
        shortlist_agreement=min(ranker.agreement for ranker in arms.rankers),
        experiment=arms.experiment.name if arms.experiment else None,
    )


def _record_inputs(
    run: Run, context: RunContext, arms: ArmRankers, summary: PartitionSummary
) -> None:
    counters, unmatched_segments = summary.counters, []
    if context.availability is not None:
        unmatched_segments = sorted(summary.segments - set(arms.primary_ranker.shelves[0].segments))
    run.record(
        ignored_watches=counters["unknown_watches"] + counters["short_watches"],
        future_watches=counters["future_watches"],
        unmatched_rules=counters["unmatched_blocks"] + context.count_unmatched_rules(),
        unmatched_segments=len(unmatched_segments),
    )
    run.record_newest(summary.statistics[0].reference_time)
    if counters["unknown_watches"]:
        print_warning(
            f"{counters['unknown_watches']:,} watches are of movies that the catalogue lacks."
        )
    if unmatched_segments:
        names = ", ".join(map(repr, unmatched_segments[:_MAX_LISTED_SEGMENTS]))
        print_warning(f"No row of availability names these segments of users: {names}.")


def _format_summary(row: Row, table: Table) -> Iterator[str]:
    yield f"Published {row['rows']:,} rows for {row['run_date']} to {table}."
    yield (
        f"Users: {row['users_served']:,} served, {row['fallback_users']:,} of them with lists that "
        f"are not personal and {row['short_lists']:,} with short lists; "
        f"{row['users_skipped']:,} unserved, with no candidates."
    )
    yield (
        f"Inputs: {row['ignored_watches']:,} ignored watches, {row['future_watches']:,} future "
        f"watches, {row['unmatched_rules']:,} rules that match nothing, "
        f"{row['unmatched_segments']:,} segments with no availability."
    )
    experiment = f" in the largest arm of {row['experiment']}" if row["experiment"] else ""
    yield (
        f"Model version {row['model_version']}{experiment}; {row['distinct_movies']:,} different "
        f"movies; retrieval agreed with full scoring on {row['shortlist_agreement']:.2%} of a "
        "sample."
    )
