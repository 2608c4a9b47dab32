"""`mlam train`: fit a model, compare it with the champion, and register it."""

import json
import math
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field

import pyarrow as pa

from mlam.commands.training_data import TrainingData, read_training_data
from mlam.errors import InputError
from mlam.evaluation.promotion import (
    MIN_COMPARED_USERS,
    MIN_DATA_SHARE,
    compare_with_champion,
    find_data_collapse,
    measure_list_change,
)
from mlam.model.parameters import Model
from mlam.progress import print_warning, report_step
from mlam.ranking.nightly import build_scorer, export_activity
from mlam.storage.registry import ModelVersion, find_champion, load_registered, register_model
from mlam.storage.store import Store
from mlam.training.train import Validation, train_model

# The JSON object has these keys even if they were not measured.
_OPTIONAL_METRICS = (
    *("validation_users", "validation_ndcg", "validation_popularity_ndcg"),
    *("comparison_users", "comparison_ndcg", "comparison_champion_ndcg", "list_change"),
)


@dataclass
class _Assessment:
    """What is known about a trained model before it is registered."""

    metrics: dict[str, float]  # logged to MLflow
    lines: list[str] = field(default_factory=list)  # printed
    objections: list[str] = field(default_factory=list)  # each one prevents promotion


def train(store: Store, *, as_json: bool = False) -> str:
    """Return the registered version. With `as_json`, standard output is one JSON object."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = _train_and_register(store)
    if as_json:
        print(json.dumps(result))
    return str(result["model_version"])


def _train_and_register(store: Store) -> dict[str, object]:
    settings, data = store.settings, read_training_data(store)
    context, interactions = data.context, data.interactions
    with report_step("Training"):
        model, validation = train_model(
            context.parsed_catalog, interactions, settings, context.word_vectors
        )
    is_paper = model.preset == "paper"
    params = data.params | (
        settings.paper.model_dump() if is_paper else asdict(model.hyperparameters)
    )
    metrics: dict[str, float] = {
        "users": int((interactions.counts > 0).sum()),
        "watches": len(interactions.movie_indices),
    }
    assessment = _Assessment(metrics)
    if validation:
        params["validation"] = validation.kind
        _assess_validation(assessment, validation)
    if champion := find_champion(settings):
        params["champion_version"] = champion.version
        with report_step("Comparing with the champion"):
            _assess_against_champion(assessment, data, model, validation, champion)
    if is_paper:
        assessment.objections.append("the paper preset is never promoted automatically")
    if not settings.train.promote:
        assessment.objections.append("promotion is turned off")
    objections = "; ".join(assessment.objections)
    with report_step("Registering"):
        snapshot = _build_snapshot(data, model)
        version = register_model(settings, model, snapshot, params, metrics, not objections)
    print(
        f"Trained version {version} on {'a sample of ' if data.is_sampled else ''}"
        f"{metrics['watches']:,} watches by {metrics['users']:,} users, with "
        f"{len(context.parsed_catalog):,} movies.",
        *assessment.lines,
        f"It is not the champion: {objections}. Use it with `mlam score --model {version}`, or "
        f"promote it with `mlam promote {version}`."
        if objections
        else "It is now the champion.",
        sep="\n",
    )
    return {
        "model_version": version,
        "promoted": not objections,
        "message": objections or None,
        "previous_champion": champion.version if champion else None,
        "preset": model.preset,
        "sampled": data.is_sampled,
        "movies": len(context.parsed_catalog),
        "validation": params.get("validation"),
        **dict.fromkeys(_OPTIONAL_METRICS),
        **{name: value for name, value in metrics.items() if math.isfinite(value)},
    }


def _assess_validation(assessment: _Assessment, validation: Validation) -> None:
    assessment.metrics |= {
        "validation_users": validation.user_count,
        "validation_ndcg": validation.ndcg,
        "validation_popularity_ndcg": validation.popularity_ndcg,
    }
    if validation.user_count:
        assessment.lines.append(
            f"NDCG@10 on the {validation.kind} validation split ({validation.user_count:,} lists): "
            f"{validation.ndcg:.3f}, against {validation.popularity_ndcg:.3f} for popularity."
        )
    if validation.lost:
        print_warning("The model lost to popularity on validation.")
        assessment.objections.append("it lost to popularity on validation")


def _assess_against_champion(
    assessment: _Assessment,
    data: TrainingData,
    model: Model,
    validation: Validation | None,
    champion: ModelVersion,
) -> None:
    context, interactions, metrics = data.context, data.interactions, assessment.metrics
    name, comparison = f"the champion (version {champion.version})", None
    try:
        champion_model = load_registered(context.settings, champion.version).model
    except (InputError, OSError) as error:
        # Training must be able to replace a champion whose files are lost.
        print_warning(f"Cannot load {name} to compare with it. {error}")
    else:
        if validation:
            champion_time = champion_model.reference_time
            if math.isnan(champion_time):
                champion_time = champion.created_at.timestamp()
            comparison = compare_with_champion(
                context,
                interactions,
                validation.model,
                validation.split,
                champion_model,
                champion_time,
            )
            if not comparison:
                assessment.lines.append(
                    f"Fewer than {MIN_COMPARED_USERS} users have held-out watches newer than the "
                    f"data of {name}, so only the sizes of the training data are compared."
                )
        metrics["list_change"] = measure_list_change(context, interactions, model, champion_model)
        assessment.lines.append(
            f"It would change {metrics['list_change']:.0%} of the top-10 rows of {name}."
        )
    if comparison:
        ndcg, champion_ndcg = comparison
        metrics |= {
            "comparison_users": ndcg.count,
            "comparison_ndcg": ndcg.value,
            "comparison_champion_ndcg": champion_ndcg.value,
        }
        assessment.lines.append(
            f"NDCG@10 on watches newer than the champion's data ({ndcg.count:,} lists): "
            f"{ndcg.value:.3f}, against {champion_ndcg.value:.3f} for {name}; "
            f"difference {ndcg - champion_ndcg:+.3f}."
        )
        if comparison.is_regression:
            assessment.objections.append(f"it is less accurate than version {champion.version}")
    elif size := find_data_collapse(metrics, champion.metrics):
        assessment.objections.append(
            f"it was trained on {metrics[size]:,} {size}, under {MIN_DATA_SHARE:.0%} of the "
            f"{champion.metrics[size]:,.0f} of version {champion.version}"
        )


def _build_snapshot(data: TrainingData, model: Model) -> pa.Table:
    """Return the catalogue with its activity at training time, for use without the tables."""
    context = data.context
    scorer = build_scorer(model, context.parsed_catalog, data.interactions, context.settings.score)
    activity = export_activity(scorer).drop_columns("movie_id")
    return pa.table(
        [*context.movies.columns, *activity.columns],
        [*context.movies.column_names, *activity.column_names],
    )
