"""Reads the inputs of `mlam train` and `mlam evaluate` onto the driver."""

from typing import NamedTuple

from mlam.data.catalog import parse_catalog
from mlam.data.interactions import Interactions
from mlam.distributed.readers import sample_interactions
from mlam.errors import InputError
from mlam.evaluation.folds import EvaluationContext
from mlam.progress import console, report_step
from mlam.storage.inputs import Inputs
from mlam.storage.store import Store
from mlam.training.word_vectors import open_word_vectors


class TrainingData(NamedTuple):
    context: EvaluationContext
    interactions: Interactions  # of a sample of users if `is_sampled`
    is_sampled: bool
    params: dict[str, object]  # the train settings and the input versions, for MLflow


def read_training_data(store: Store) -> TrainingData:
    settings, inputs = store.settings.train, Inputs(store)
    with report_step("Reading movies and watches"):
        movies = inputs.movies()
        parsed_catalog = parse_catalog(movies)
        interactions = sample_interactions(
            inputs, parsed_catalog.ids, settings.max_watches, settings.seed
        )
        word_vectors = open_word_vectors(settings.word_vectors, parsed_catalog.vocabulary.words)
    row_count = inputs.count_watches()
    if is_sampled := row_count > settings.max_watches:
        console.print(
            f"Sampled {len(interactions):,} users with {len(interactions.movie_indices):,} of "
            f"{row_count:,} watches, since train.max_watches is {settings.max_watches:,}."
        )
    if not len(interactions.movie_indices):
        raise InputError(
            f"The table {inputs.tables['watches']} has no watches up to today of any movie in "
            "the catalogue. Do both tables use the same movie ids?"
        )
    versions = {f"{name}_version": version for name, version in inputs.versions.items()}
    context = EvaluationContext(movies, parsed_catalog, store.settings, word_vectors)
    return TrainingData(context, interactions, is_sampled, settings.model_dump() | versions)
