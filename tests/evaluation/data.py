"""Synthetic datasets in the form that evaluation reads."""

from datetime import date

from mlam.data.catalog import parse_catalog
from mlam.datasets.synthetic import generate_dataset
from mlam.distributed.grouping import build_interactions
from mlam.evaluation.folds import EvaluationContext, iter_folds
from mlam.settings import load_settings
from mlam.storage.schemas import load_schema

END_DATE = date(2026, 6, 1)


def convert_dataset(dataset, *overrides):
    """Return the context and the interactions."""
    movies = load_schema("movies").conform(dataset.movies).sort_by("movie_id")
    settings = load_settings("unused-home", None, overrides)
    context = EvaluationContext(movies, parse_catalog(movies), settings)
    return context, build_interactions(dataset.watches, context.parsed_catalog.ids)


def generate_data(**sizes):
    return convert_dataset(generate_dataset(end=END_DATE, **sizes))


def build_first_fold(data, split_name):
    context, interactions = data
    return next(iter_folds(context, split_name, interactions))
