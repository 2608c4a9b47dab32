"""`mlam runs`: the latest scoring runs, and how each ended."""

from collections.abc import Iterator

from mlam.commands.output import print_rows
from mlam.storage.runs import Row, list_runs
from mlam.storage.store import Store

_COLUMNS_BY_HEADER = {
    "run_id": "run_id",
    "date": "run_date",
    "output": "output",
    "status": "status",
    "model": "model_version",
    "served": "users_served",
    "rows": "rows",
}
_COUNTER_LABELS = {
    "users_skipped": "unserved user(s)",
    "short_lists": "short list(s)",
    "unmatched_rules": "unmatched rule(s)",
    "unmatched_segments": "segment(s) with no availability",
    "ignored_watches": "ignored watch(es)",
    "future_watches": "future watch(es)",
}


def print_runs(store: Store, limit: int) -> None:
    rows = []
    for run in list_runs(store)[-limit:]:
        age_days = run["newest_watch_age_days"]
        age = None if age_days is None else f"{age_days:,.1f} days old"
        values = [run[column] for column in _COLUMNS_BY_HEADER.values()]
        rows.append([*values, age, " ".join(_iter_notes(run))])
    if rows:
        print_rows([*_COLUMNS_BY_HEADER, "newest watch", "notes"], rows)
    else:
        print(f"{store.settings.home} has no runs yet.")


def _iter_notes(run: Row) -> Iterator[str]:
    if run["stale"]:
        yield "Stale watches."
    if run["model_trained_after_date"]:
        yield "Model trained after this date."
    if counts := [f"{run[name]:,} {label}" for name, label in _COUNTER_LABELS.items() if run[name]]:
        yield f"{', '.join(counts)}."
    if run["message"]:
        yield run["message"]
