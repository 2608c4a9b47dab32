"""A trained model as an MLflow pyfunc directory that restores without mlam being installed."""

import re
import shutil
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy import pandas as pd
lazy from mlflow.models import ModelSignature
lazy from mlflow.pyfunc import save_model as save_pyfunc
lazy from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Object, Property, Schema

from mlam.model.parameters import Model
from mlam.model.serialization import save_model
from mlam.resources import get_resource_path
from mlam.storage.schemas import load_schema

MOVIES_FILE = "movies.parquet"
DATA_PATH = "model/data/mlam"  # relative to a run's artifacts
_RUN_COLUMNS = ("run_date", "model_version", "run_id", "arm")


def save_package(model: Model, movies: pa.Table, directory: Path) -> Path:
    """Write the package under `directory`, and return its path.

    Args:
        movies: The catalogue with its trend, so that the model can answer without the tables.
    """
    data_directory, code_directory = directory / "data" / "mlam", directory / "code" / "mlam"
    save_model(model, data_directory)
    pq.write_table(movies, data_directory / MOVIES_FILE)
    # The source travels with the model: the name mlam on a package index is not this project's.
    _copy_files(Path(__file__).parents[1], code_directory)
    for name in ("conf", "schemas"):
        _copy_files(get_resource_path(name), code_directory / name)
    example = pd.DataFrame({"user_id": ["guest"], "movie_id": [movies["movie_id"][0].as_py()]})
    # MLflow itself calls a deprecated function of the standard library.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        save_pyfunc(
            str(directory / "model"),
            loader_module="mlam.explore.pyfunc",
            data_path=str(data_directory),
            code_paths=[str(code_directory)],
            pip_requirements=_list_requirements(),
            signature=_build_signature(),
            input_example=example,
        )
    return directory / "model"


def _copy_files(source: Path, destination: Path) -> None:
    """Copy without bytecode, and without permissions: an installed package may be read-only."""
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            target = destination / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)


def _list_requirements() -> list[str]:
    """Return mlam's dependencies, without its extras, pinned to the installed versions."""
    requirements = (line for line in metadata.requires("mlam") or () if "extra ==" not in line)
    names = {re.split(r"[^\w.-]", requirement)[0] for requirement in requirements}
    # A local label, such as torch's +cpu, is on no index. A cluster may lack an unused dependency.
    versions = {
        name: distribution.version.partition("+")[0]
        for name in names
        for distribution in metadata.distributions(name=name)
    }
    return sorted(f"{name}=={versions[name]}" if name in versions else name for name in names)


def _build_signature() -> ModelSignature:
    # Ids may be strings or numbers, and times text, timestamps or epochs.
    inputs = [ColSpec(AnyType(), name) for name in ("user_id", "movie_id")]
    inputs += [
        ColSpec(AnyType(), name, required=False) for name in ("watched_at", "rating", "top_k")
    ]
    outputs = [
        ColSpec(_to_mlflow_type(spec), name, required=False)
        for name, (spec, _) in load_schema("recommendations").columns.items()
        if name not in _RUN_COLUMNS
    ]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _to_mlflow_type(spec: Any) -> Any:
    if isinstance(spec, list):
        return Array(_to_mlflow_type(spec[0]))
    if isinstance(spec, dict):
        return Object([Property(name, _to_mlflow_type(spec[name]), False) for name in spec])
    return DataType[spec]
