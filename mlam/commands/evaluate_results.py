"""Writes an evaluation's results to the terminal, the evaluations table and MLflow."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

import pyarrow as pa

from mlam.commands.output import print_rows
from mlam.evaluation.evaluator import CATALOGUE, NDCG, RELIANCE, SAMPLED, TAIL_NDCG, ResultRow
from mlam.evaluation.published import HIT_RATE, WATCH_RATE, WATCHES_PER_LIST
from mlam.evaluation.report.comparisons import Findings
from mlam.storage.registry import log_run
from mlam.storage.store import Store

# The printed metrics, in order, with their heading and format.
_COLUMNS = {
    "active_users": ("active users", ",.0f"),
    WATCHES_PER_LIST: ("watches per list", ".3f"),
    "control_ratio": ("÷ control", ".2f"),
    "trending_ratio": ("÷ trending", ".2f"),
    HIT_RATE: ("lists with a watch", ".1%"),
    WATCH_RATE: ("rows watched", ".2%"),
    "row_share": ("share of rows", ".1%"),
    "mean_rank": ("mean rank", ".1f"),
    NDCG: ("NDCG@10", ".3f"),
    "mlam_ratio": ("mlam ÷ this", ".2f"),
    TAIL_NDCG: ("tail NDCG", ".3f"),
    "recall_at_10": ("recall", ".3f"),
    "map_at_10": ("MAP", ".3f"),
    "mrr_at_10": ("MRR", ".3f"),
    "coverage": ("coverage", ".0%"),
    "overlap": ("overlap", ".1f"),
    "novelty": ("novelty", ".1f"),
    "new_share": ("new", ".1%"),
    "top_share": ("top movie", ".0%"),
    "lowered": ("lowered the score", ".1%"),
    "of_best": ("of the best removal", ".1%"),
    "grounded_share": ("grounded", ".1%"),
    "repeated_list_share": ("lists with repetition", ".1%"),
    "mean_length": ("mean length", ".0f"),
    "max_length": ("max length", ".0f"),
    "personal_share": ("personal", ".0%"),
    "story_or_cast_share": ("story or cast", ".0%"),
}
_SAMPLED_COLUMNS = {
    f"{name}_at_{k}": (f"{name.upper()}@{k}", ".3f") for name in ("map", "mrr") for k in (5, 20)
}
# More intervals would not fit a terminal. The evaluations table has them all.
_METRICS_WITH_INTERVAL = (
    *(NDCG, "mlam_ratio", "map_at_5"),
    *(WATCHES_PER_LIST, "control_ratio", "trending_ratio", WATCH_RATE),
)
_PROTOCOL_HEADINGS = {CATALOGUE: "whole catalogue", SAMPLED: "the paper's protocol"}
_INVALID_MLFLOW_CHARACTER = re.compile(r"[^\w /-]")


def print_results(title: str, rows: Sequence[ResultRow]) -> None:
    """Print one table per protocol, with one line per method."""
    if rows:
        print(f"\n{title}")
    for protocol in dict.fromkeys(row.protocol for row in rows if row.protocol != RELIANCE):
        columns = _SAMPLED_COLUMNS if protocol == SAMPLED else _COLUMNS
        cells: dict[str, dict[str, str]] = {}
        for row in rows:
            if row.protocol == protocol and row.metric in columns:
                value = row.estimate if row.metric in _METRICS_WITH_INTERVAL else row.estimate.value
                cells.setdefault(row.method, {})[row.metric] = format(value, columns[row.metric][1])
        metrics = [name for name in columns if any(name in line for line in cells.values())]
        print()
        print_rows(
            [_PROTOCOL_HEADINGS.get(protocol, protocol), *(columns[name][0] for name in metrics)],
            ([method, *map(line.get, metrics)] for method, line in cells.items()),
        )


def print_findings(findings: Findings) -> None:
    print(f"\nDoes content matter? {findings.answer}\n")
    print_rows(
        ["", "", "gain"],
        ((row.question, row.answer, f"{row.relative_gain:+.1%}") for row in findings.comparisons),
    )


def save_results(
    store: Store, rows: Sequence[ResultRow], params: dict[str, object], report: Path | None
) -> str:
    """Return the evaluation's id. Undefined estimates are left out."""
    evaluation_id, table = uuid4().hex[:12], store.table("evaluations")
    shared_columns = {"evaluation_id": evaluation_id, "evaluated_at": dt.datetime.now(dt.UTC)}
    records, metrics = [], {}
    for row in rows:
        estimate = row.estimate
        if math.isnan(estimate.value):
            continue
        low, high = (None if math.isnan(bound) else bound for bound in estimate.interval)
        values = {"value": estimate.value, "low": low, "high": high, "users": estimate.count}
        records.append(shared_columns | row._asdict() | values)
        key = "/".join([row.split, row.protocol, row.method, row.metric])
        metrics[_INVALID_MLFLOW_CHARACTER.sub("_", key)] = estimate.value
    table.append(pa.Table.from_pylist(records, table.schema.arrow))
    log_run(store.settings, "evaluate", params | {"evaluation_id": evaluation_id}, metrics, report)
    return evaluation_id
