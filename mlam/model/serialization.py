"""A model as a directory of JSON and safetensors, with nothing in it that can run."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from scipy import sparse

from mlam.data.catalog import Vocabulary
from mlam.data.ids import normalize_ids
from mlam.errors import InputError
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.parameters import Model, Signals

FORMAT_VERSION = 2

type Arrays = dict[str, np.ndarray]


def save_model(model: Model, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    description = {
        "format": FORMAT_VERSION,
        "preset": model.preset,
        "hyperparameters": asdict(model.hyperparameters),
        "vocabulary": model.vocabulary._asdict(),
        "reference_time": None if math.isnan(model.reference_time) else model.reference_time,
        "movie_ids": model.movie_ids,
        "user_ids": model.user_ids,
    }
    (directory / "model.json").write_text(json.dumps(description), encoding="utf-8")
    arrays = {name: np.array(array, order="C") for name, array in model.list_arrays().items()}
    save_file(arrays, directory / "weights.safetensors")


def load_model(directory: Path) -> Model:
    try:
        description = json.loads((directory / "model.json").read_bytes())
        arrays = load_file(directory / "weights.safetensors")
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"The model's files are missing or damaged: {error}") from error
    version = description.pop("format")
    if version == 1:
        _migrate_format_1(description, arrays)
    elif version != FORMAT_VERSION:
        raise InputError(
            f"The model has format {version}, which needs a later release of mlam. "
            f"This one reads formats 1 to {FORMAT_VERSION}."
        )
    return Model(
        hyperparameters=Hyperparameters(**description.pop("hyperparameters")),
        vocabulary=Vocabulary(**description.pop("vocabulary")),
        reference_time=description.pop("reference_time") or math.nan,
        network=_pop_group(arrays, "network."),
        gates=Gates(**_pop_group(arrays, "gates.")),
        signals=_build_signals(_pop_group(arrays, "signals."), len(description["movie_ids"])),
        **description | arrays,
    )


def _pop_group(arrays: Arrays, prefix: str) -> Arrays:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _build_signals(arrays: Arrays, movie_count: int) -> Signals | None:
    if not arrays:
        return None
    matrices = {}
    for name in "co_watch", "successors":
        parts = _pop_group(arrays, f"{name}.")
        values = parts["data"], parts["indices"], parts["indptr"]
        matrices[name] = sparse.csr_array(values, (movie_count, movie_count))
    return Signals(**matrices, **arrays)


def _migrate_format_1(description: dict[str, Any], arrays: Arrays) -> None:
    """Rename the fields in place, and add fixed gates that keep the attraction scores."""
    recipe = description.pop("recipe")
    description["reference_time"] = None
    description["hyperparameters"] = {
        "rank": recipe["rank"],
        "regularization": recipe["shrink"],
        "content_regularization": recipe["content_shrink"],
        "content_prior": recipe["prior"],
        "attention": recipe["attention"],
        "recent_half_life": recipe["recency"],
        "recency_floor": recipe["recency_floor"],
        "rating_gain": recipe["rating_gain"],
        "negative_dislikes": False,
    }
    for name in "movie_ids", "user_ids":
        description[name] = normalize_ids(pa.array(description[name], pa.string())).to_pylist()
    renamed = {
        "usual_taste": "mean_user_embedding",
        "salience": "factor_weights",
        "movie_vectors": "movie_embeddings",
        "watch_vectors": "context_embeddings",
        "content_to_watch": "content_to_context",
        "user_tastes": "user_embeddings",
    }
    for old_name, new_name in renamed.items():
        arrays[new_name] = arrays.pop(old_name)
    del arrays["usual_words"], arrays["word_interest"]
    # The old trend multiplied scores of about 3 by recent watches to this power.
    gates = Gates.create_fixed(trend_weight=2 * recipe["trend"])
    arrays |= {f"gates.{name}": value for name, value in gates._asdict().items()}
