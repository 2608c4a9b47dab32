"""A simulated fortnight of an experiment on synthetic data, without Spark.

python benchmarks/impressions.py [--users 6000] [--discounts 0.25 1 2]

The arms `control` and `control-copy` ignore impressions, and `impressions` has the default
discount. Each of --discounts adds an arm. The output is that of `mlam evaluate --published`.

Whether a user is interested in a movie is drawn once, with a probability that follows the
dataset's ground truth. On a visit the user overlooks half of the rows, and watches the first
interesting one of the rest. The size of the gain depends on these assumptions.
"""

import argparse
import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlam.commands.evaluate_results import print_results
from mlam.data.catalog import parse_catalog
from mlam.data.ids import find_indices
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.data.users import Impressions, Users
from mlam.datasets.synthetic import SyntheticDataset, generate_dataset
from mlam.distributed.grouping import build_interactions
from mlam.evaluation.evaluator import ResultRow
from mlam.evaluation.folds import EvaluationContext, Fold
from mlam.evaluation.model_ranker import ModelRanker, train_fold_model
from mlam.evaluation.published import PublishedRun, evaluate_published, split_from_time
from mlam.explanation.ranker import ExplainingRanker
from mlam.model.parameters import Model
from mlam.ranking.candidates import FOR_YOU, Shelf
from mlam.ranking.experiments import Arm, assign_arms, build_arms
from mlam.settings import load_settings
from mlam.storage.inputs import get_day_end
from mlam.storage.schemas import load_schema

END_DATE, DAYS = dt.date(2026, 6, 1), 14
VISIT_PROBABILITY, NOTICE_PROBABILITY = 0.6, 0.5
# The probability of interest in a movie of the user's niche, star or theme, and in any other.
INTEREST_PROBABILITIES = (0.4, 0.2, 0.12, 0.02)


def sample_interest(
    rng: np.random.Generator, dataset: SyntheticDataset, user_ids: list[str], movie_ids: list[str]
) -> np.ndarray:
    """Return a [users, movies] mask."""
    casts = {row["movie_id"]: set(row["cast"]) for row in dataset.movies.to_pylist()}
    niches = {id_: index for index, niche in enumerate(dataset.niches) for id_ in niche.movie_ids}

    def match(preferences: dict, attributes: list[set]) -> np.ndarray:
        values = set().union(*preferences.values())
        masks = {value: np.array([value in own for own in attributes]) for value in values}
        none = np.zeros(len(attributes), bool)
        return np.array(
            [np.any([none, *(masks[x] for x in preferences[id_])], 0) for id_ in user_ids]
        )

    matches = [
        match(dataset.user_niches, [{niches.get(id_)} for id_ in movie_ids]),
        match(dataset.user_cast, [casts[id_] for id_ in movie_ids]),
        match(dataset.user_themes, [{dataset.movie_themes[id_][0]} for id_ in movie_ids]),
    ]
    probabilities = np.select(matches, INTEREST_PROBABILITIES[:3], INTEREST_PROBABILITIES[3])
    return rng.random(probabilities.shape) < probabilities


def rank_users(ranker: ExplainingRanker, arm: Arm, users: Users) -> pa.Table:
    arm_ranker = replace(ranker, settings=arm.settings)
    tables = [
        ranker.explainer.explain_lists(user_batch, arm_ranker.rank(user_batch), FOR_YOU)
        for user_batch in arm_ranker.iter_batches(users)
    ]
    schema = load_schema("recommendations")
    columns = ["user_id", "movie_id", "rank", "reason_type"]
    rows = pa.concat_tables(table.select(columns) for table in tables)
    return schema.conform(rows, shelf=FOR_YOU, arm=arm.name).select([*columns, "shelf", "arm"])


def add_watches(
    interactions: Interactions, user_indices: np.ndarray, movie_indices: np.ndarray, time: float
) -> Interactions:
    """`interactions` has no user without a watch, so the user indices do not change."""
    return Interactions.from_plays(
        interactions.user_ids.take(np.r_[interactions.user_indices, user_indices]),
        np.r_[interactions.movie_indices, movie_indices],
        np.r_[interactions.first_times, np.full(len(user_indices), time)],
        np.r_[interactions.ratings, np.full(len(user_indices), 4)],
    )


def simulate_experiment(
    dataset: SyntheticDataset,
    test_arms: Mapping[str, Mapping[str, float]],
    seed: int = 0,
    model: Model | None = None,
) -> list[ResultRow]:
    """Serve the last `DAYS` days of `dataset`, which ends on `END_DATE` and keeps its watches.

    `test_arms` holds each arm's score.impressions settings. Without a `model`, one is trained on
    the watches before the first day.
    """
    overrides = {"control": {"discount": 0}, "control-copy": {"discount": 0}, **test_arms}
    arms = {name: {"share": 1 / len(overrides), "impressions": x} for name, x in overrides.items()}
    experiment = {"name": f"simulation-{seed}", "arms": arms}
    settings = load_settings("unused-home", None, [f"score.experiment={experiment}"])
    assert settings.score.experiment
    movies = load_schema("movies").conform(dataset.movies).sort_by("movie_id")
    context = EvaluationContext(movies, parse_catalog(movies), settings)
    movie_ids, rng = context.parsed_catalog.ids, np.random.default_rng(seed)
    interactions = build_interactions(dataset.watches, movie_ids)
    user_ids = interactions.user_ids
    interest_mask = sample_interest(rng, dataset, user_ids.to_pylist(), movie_ids.to_pylist())
    arm_indices = assign_arms(settings.score.experiment, user_ids)

    runs = []
    ranker: ExplainingRanker | None = None
    shown = [np.zeros(0, int), np.zeros(0, int), np.zeros(0)]
    for days_left in range(DAYS, 0, -1):
        run_date = END_DATE - dt.timedelta(days=days_left)
        start_time = get_day_end(run_date).timestamp()
        fold = Fold.from_split(context, "forward", split_from_time(interactions, start_time, 1))
        model = model or train_fold_model(fold)
        model_ranker = ModelRanker.from_model(fold, model)
        # The first day's candidate count serves every day.
        ranker = replace(
            ranker or model_ranker.get_top_k_ranker(settings.score.top_k),
            scorer=model_ranker.scorer,
            shelves=[Shelf.from_indices(fold.candidates)],
            run_date=run_date,
        )
        impressions = Impressions.from_rows(len(user_ids), *shown)
        users = replace(Users.from_interactions(fold.train), impressions=impressions)
        rows = pa.concat_tables(
            rank_users(ranker, arm, users.take(np.flatnonzero(arm_indices == index)))
            for index, arm in enumerate(build_arms(settings.score))
        )
        runs.append(PublishedRun(start_time, start_time + SECONDS_PER_DAY, build_reader(rows)))

        user_indices = find_indices(rows["user_id"], user_ids)
        visit_mask = (rng.random(len(user_ids)) < VISIT_PROBABILITY)[user_indices]
        user_indices = user_indices[visit_mask]
        movie_indices = find_indices(rows["movie_id"], movie_ids)[visit_mask]
        visit_time = start_time + SECONDS_PER_DAY / 2
        new_shown = user_indices, movie_indices, np.full(len(user_indices), visit_time)
        shown = list(map(np.append, shown, new_shown, strict=True))
        noticed_mask = rng.random(len(user_indices)) < NOTICE_PROBABILITY
        choices = np.flatnonzero(noticed_mask & interest_mask[user_indices, movie_indices])
        choices = choices[np.unique(user_indices[choices], return_index=True)[1]]
        interactions = add_watches(
            interactions, user_indices[choices], movie_indices[choices], visit_time
        )
    return evaluate_published(context, interactions, runs)


def build_reader(rows: pa.Table) -> Callable[[pa.Array], pa.Table]:
    return lambda user_ids: rows.filter(pc.is_in(rows["user_id"], user_ids))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--users", type=int, default=6000)
    parser.add_argument("--discounts", nargs="+", type=float, default=[])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dataset = generate_dataset(options.users, 1000, 30 * options.users, options.seed, END_DATE)
    arms = {f"discount-{x:g}".replace(".", "_"): {"discount": x} for x in options.discounts}
    rows = simulate_experiment(dataset, {"impressions": {}, **arms}, options.seed)
    print_results("A simulated fortnight", rows)


if __name__ == "__main__":
    main()
