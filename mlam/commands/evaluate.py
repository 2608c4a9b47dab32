"""`mlam evaluate`: methods on held-out watches, and published lists on later watches."""

import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np

from mlam.commands.evaluate_results import print_findings, print_results, save_results
from mlam.commands.training_data import TrainingData, read_training_data
from mlam.errors import InputError, SettingsError, SetupError
from mlam.evaluation.against import compare_list_tables
from mlam.evaluation.baselines import BASELINES
from mlam.evaluation.evaluator import ResultRow, SplitResult, evaluate_methods
from mlam.evaluation.explanations import evaluate_faithfulness, evaluate_reasons
from mlam.evaluation.folds import MIN_TEST_USERS, SPLIT_DESCRIPTIONS, TIMED_SPLITS, Fold, iter_folds
from mlam.evaluation.list_tables import ListTable
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.published import evaluate_published
from mlam.evaluation.published_runs import find_published_runs
from mlam.evaluation.report.findings import REPORT_METHODS, RETAINED_METHODS, build_findings
from mlam.progress import print_warning, report_step
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.store import Store
from mlam.storage.table import Table
from mlam.training.splits import HORIZON_DAYS, has_times
lazy from mlam.evaluation.report.page import render_page

_FOLD_NOUNS = {"forward": "cutoffs", "replay": "days", "new": "repetitions"}


@translate_exceptions()
def evaluate(
    store: Store,
    *,
    splits: Sequence[str] | None = None,
    against: str | None = None,
    published: bool = False,
    report: Path | None = None,
) -> list[ResultRow]:
    """Print, store and return the results. The parameters are the command's options.

    `splits` defaults to every split, or to none if only `against` or `published` is given.
    """
    reads_lists = bool(against or published)
    split_names = list(splits or (() if reads_lists and not report else SPLIT_DESCRIPTIONS))
    for name in split_names:
        if name not in SPLIT_DESCRIPTIONS:
            choices = ", ".join(SPLIT_DESCRIPTIONS)
            raise SettingsError(f"There is no split {name}. Choose from {choices}.")
    if report:
        _validate_report_path(report)
        split_names += ["released", "new"]
    store.table("evaluations").require_writable()
    recommendations = store.table("recommendations")
    if reads_lists and not recommendations.exists():
        raise InputError("There are no published lists to evaluate. Run `mlam score` first.")
    other_lists = ListTable(store.table(against)) if against else None

    data = read_training_data(store)
    rows = _evaluate_published(data, recommendations) if published else []
    if other_lists:
        own_lists = ListTable(recommendations)
        result = compare_list_tables(data.context, data.interactions, own_lists, other_lists)
        rows += _print_split(result, f"the watches of up to {HORIZON_DAYS} days after the lists")
    if split_names:
        rows += _evaluate_splits(data, list(dict.fromkeys(split_names)), report)
    evaluation_id = save_results(store, rows, data.params, report)
    print("\nBrackets hold 95% intervals.", end=" ")
    if split_names:
        print("Each baseline has its best setting on the test split, which favours it.")
    print(f"Saved as {evaluation_id} in the evaluations table and in MLflow.")
    return rows


def _evaluate_published(data: TrainingData, table: Table) -> list[ResultRow]:
    with report_step("Matching published lists with later watches"):
        runs = find_published_runs(table, float(np.fmax.reduce(data.interactions.first_times)))
        rows = evaluate_published(data.context, data.interactions, list(runs.values()))
    if not rows:
        raise InputError(
            "No user with a published list has a later watch. Ingest later watches, or publish "
            "an earlier date with `mlam score --date`."
        )
    print_results(
        f"published: what active users then watched from the lists of {min(runs)} to {max(runs)} "
        f"({len(runs)} run{'s' * (len(runs) > 1)})",
        rows,
    )
    return rows


def _evaluate_splits(data: TrainingData, names: list[str], report: Path | None) -> list[ResultRow]:
    folds_by_split = _build_fold_iterators(data, names)
    if report and "released" not in folds_by_split:
        raise InputError(f"The report needs {MIN_TEST_USERS} test users, and there are fewer.")
    rows: list[ResultRow] = []
    results: dict[str, SplitResult] = {}
    for name, folds in folds_by_split.items():
        extra_methods = REPORT_METHODS.get(name, ()) if report else ()
        retained_methods = RETAINED_METHODS.get(name, ()) if report else ()
        with report_step(f"Training and evaluating on {name}"):
            results[name] = evaluate_methods(
                folds, [MLAM, *BASELINES[name]], extra_methods, [MLAM, *retained_methods]
            )
        rows += _print_split(results[name], SPLIT_DESCRIPTIONS[name])
    fold = next(iter(results.values())).first_fold
    with report_step("Checking the explanations"):
        faithfulness, reasons = evaluate_faithfulness(fold), evaluate_reasons(fold)
    print_results("explanations: the effect on the score of removing one item", faithfulness)
    print_results("reasons: the lines of a sample of lists", reasons)
    rows += faithfulness + reasons
    if report:
        with report_step("Building the report"):
            findings = build_findings(results)
            report.write_text(render_page(findings), encoding="utf-8")
        print_findings(findings)
        print(f"\nThe report is in {report}.")
        rows += findings.rows
    return rows


def _build_fold_iterators(data: TrainingData, names: list[str]) -> dict[str, Iterator[Fold]]:
    """Return the folds of each split that has any, and warn about the other splits."""
    folds_by_split: dict[str, Iterator[Fold]] = {}
    problems = []
    for name in names:
        folds = iter_folds(data.context, name, data.interactions)
        if name in TIMED_SPLITS and not has_times(data.interactions):
            problems.append(f"{name} needs watches with times")
        elif first_fold := next(folds, None):
            folds_by_split[name] = chain([first_fold], folds)
        else:
            problems.append(f"{name} leaves fewer than {MIN_TEST_USERS} test users")
    if not folds_by_split:
        raise InputError(f"There is nothing to evaluate on: {'; '.join(problems)}.")
    if problems:
        print_warning(f"Some splits are skipped: {'; '.join(problems)}.")
    return folds_by_split


def _print_split(result: SplitResult, description: str) -> list[ResultRow]:
    name, rows = result.first_fold.split_name, list(result.iter_rows())
    size = f"{result.methods[MLAM.name].ndcg.count:,} lists"
    if result.fold_count > 1:
        size = f"mean of {result.fold_count} {_FOLD_NOUNS[name]}, {size}"
    print_results(f"{name}: {description} ({size})", rows)
    return rows


def _validate_report_path(path: Path) -> None:
    """Fail before the minutes of training, not after them."""
    if not find_spec("matplotlib"):
        raise SetupError('The report needs: pip install ".[report]"')
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"Cannot write the report to {path}. Name a file in a writable directory.")
