"""Models and their training records in MLflow."""

import datetime as dt
import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy from mlflow import MlflowClient
lazy from mlflow.entities import Metric, Param
lazy from mlflow.exceptions import MlflowException
lazy from sqlalchemy.exc import SQLAlchemyError

from mlam.errors import InputError, SetupError
from mlam.model.parameters import Model
from mlam.model.serialization import load_model
from mlam.settings import Settings
from mlam.storage.exceptions import redact
from mlam.storage.mlflow_database import MlflowDatabase
from mlam.storage.model_package import DATA_PATH, MOVIES_FILE, save_package

CHAMPION = "champion"
REPLACED_TAG = "mlam.replaced"  # on a promoted version: the champion that it replaced
_DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_NOT_FOUND_CODES = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND")


@dataclass(frozen=True)
class RegisteredModel:
    model: Model
    version: str
    trained_on: dt.date


@dataclass(frozen=True)
class ModelVersion:
    """A registered version, with what its training run logged."""

    version: str
    run_id: str
    created_at: dt.datetime
    params: dict[str, str]
    metrics: dict[str, float]


def load_registered(settings: Settings, version: str | None = None) -> RegisteredModel:
    """Load a numbered version or an alias (default: the champion). An alias is resolved once."""
    model_version = get_version(settings, version or CHAMPION)
    with _open_model_data(settings, model_version) as directory:
        model = load_model(directory)
    return RegisteredModel(model, model_version.version, model_version.created_at.date())


def load_snapshot(settings: Settings, version: str) -> pa.Table:
    """Return the catalogue that was registered with a model, with its trend at the time."""
    with _open_model_data(settings, get_version(settings, version)) as directory:
        return pq.read_table(directory / MOVIES_FILE)


def get_version(settings: Settings, version: str) -> ModelVersion:
    """As `find_version`, but raise InputError if there is none."""
    if model_version := find_version(settings, version):
        return model_version
    if _is_local(settings) and not MlflowDatabase(settings.home).is_initialized():
        raise InputError(f"There is no model in {settings.home}. Run `mlam train` first.")
    advice = " Run `mlam train`, or name a version with --model." if version == CHAMPION else ""
    raise InputError(f"The model {settings.mlflow.name} has no version {version}.{advice}")


def find_champion(settings: Settings) -> ModelVersion | None:
    return find_version(settings, CHAMPION)


def find_version(settings: Settings, version: str) -> ModelVersion | None:
    """Return the version with this number or alias, or None."""
    if _is_local(settings):
        return next(iter(_read_local_versions(settings, version)), None)
    with _connect(settings) as client:
        is_number = version.isdigit()
        get = client.get_model_version if is_number else client.get_model_version_by_alias
        try:
            entity = get(settings.mlflow.name, version)
        except MlflowException as error:
            if error.error_code not in _NOT_FOUND_CODES:
                raise
            return None
        return _describe_version(client, entity)


def list_versions(settings: Settings) -> list[ModelVersion]:
    if _is_local(settings):
        return _read_local_versions(settings, None)
    with _connect(settings) as client:
        entities = client.search_model_versions(f"name = {settings.mlflow.name!r}")
        return [_describe_version(client, entity) for entity in entities]


def register_model(
    settings: Settings,
    model: Model,
    movies: pa.Table,
    params: Mapping[str, Any],
    metrics: Mapping[str, float],
    promote: bool,
) -> str:
    """Log a training run, register its model with `movies`, and return the version."""
    name = settings.mlflow.name
    with _connect(settings) as client, tempfile.TemporaryDirectory() as directory:
        package = save_package(model, movies, Path(directory))
        run = _log_run(client, settings, "train", params, metrics, package)
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
                raise
        entity = client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id)
    return promote_version(settings, str(entity.version)) if promote else str(entity.version)


def log_run(
    settings: Settings,
    name: str,
    params: Mapping[str, Any],
    metrics: Mapping[str, float],
    artifact: Path | None = None,
) -> None:
    with _connect(settings) as client:
        _log_run(client, settings, name, params, metrics, artifact)


def promote_version(settings: Settings, version: str) -> str:
    """Make `version` the champion, remember the one that it replaces, and return its number."""
    name, version = settings.mlflow.name, get_version(settings, version).version
    champion = find_champion(settings)
    with _connect(settings) as client:
        if champion and champion.version != version:
            client.set_model_version_tag(name, version, REPLACED_TAG, champion.version)
        client.set_registered_model_alias(name, CHAMPION, version)
    return version


def rollback_model(settings: Settings, version: str | None = None) -> str:
    """Make `version` the champion (default: the one that the champion replaced), and return it."""
    name, current = settings.mlflow.name, get_version(settings, version or CHAMPION)
    with _connect(settings) as client:
        if version is None:
            replaced = client.get_model_version(name, current.version).tags.get(REPLACED_TAG)
            if replaced is None:
                raise InputError(
                    "The champion replaced no earlier one. Use `mlam promote VERSION`."
                )
            current = get_version(settings, replaced)
        client.set_registered_model_alias(name, CHAMPION, current.version)
    return current.version


def _is_local(settings: Settings) -> bool:
    return not (settings.mlflow.tracking_uri or settings.mlflow.registry_uri)


def _read_local_versions(settings: Settings, version: str | None) -> list[ModelVersion]:
    """Return the version with this number or alias, or all of them for None."""
    database, name = MlflowDatabase(settings.home), settings.mlflow.name
    try:
        if not database.is_initialized():
            return []
        database.try_relocate(name)
        rows = database.query(
            "SELECT version, run_id, creation_time FROM model_versions WHERE name = ?1 "
            "AND current_stage <> 'Deleted_Internal' AND (?2 IS NULL OR version = ?2 OR version IN "
            "(SELECT version FROM registered_model_aliases WHERE name = ?1 AND alias = ?2)) "
            "ORDER BY version",
            name,
            version,
        )
        select = "SELECT key, value FROM {} WHERE run_uuid = ?"
        return [
            ModelVersion(
                str(number),
                run_id,
                dt.datetime.fromtimestamp(milliseconds / 1000, dt.UTC),
                params=dict(database.query(select.format("params"), run_id)),
                metrics=dict(
                    database.query(select.format("latest_metrics") + " AND NOT is_nan", run_id)
                ),
            )
            for number, run_id, milliseconds in rows
        ]
    except sqlite3.Error as error:
        raise SetupError(f"Cannot read {database.path}: {error}") from error


def _describe_version(client: MlflowClient, entity: Any) -> ModelVersion:
    data = client.get_run(entity.run_id).data
    created_at = dt.datetime.fromtimestamp(entity.creation_timestamp / 1000, dt.UTC)
    return ModelVersion(str(entity.version), entity.run_id, created_at, data.params, data.metrics)


@contextmanager
def _open_model_data(settings: Settings, version: ModelVersion) -> Iterator[Path]:
    directory = MlflowDatabase(settings.home).artifact_root / version.run_id / "artifacts"
    if directory.is_dir():
        yield directory / DATA_PATH
    else:
        with _connect(settings) as client, tempfile.TemporaryDirectory() as name:
            yield Path(client.download_artifacts(version.run_id, DATA_PATH, name))


@contextmanager
def _connect(settings: Settings) -> Iterator[MlflowClient]:
    # MLflow reads these when it is imported. By default it retries a dead server for minutes.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    # Importing MLflow resets its log level, so this lazy name is resolved first.
    client_class = MlflowClient
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    database = MlflowDatabase(settings.home)
    tracking_uri = settings.mlflow.tracking_uri or database.uri
    try:
        if not settings.mlflow.tracking_uri:
            database.prepare(settings.mlflow.name)
        yield client_class(tracking_uri, settings.mlflow.registry_uri or tracking_uri)
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        raise SetupError(
            f"MLflow at {redact(tracking_uri)} failed: {redact(error)[:400]}"
        ) from error


def _log_run(
    client: MlflowClient,
    settings: Settings,
    name: str,
    params: Mapping[str, Any],
    metrics: Mapping[str, float],
    artifact: Path | None,
) -> Any:
    run = client.create_run(_open_experiment(client, settings), run_name=name).info
    client.log_batch(
        run.run_id,
        metrics=[Metric(key, value, run.start_time, 0) for key, value in metrics.items()],
        params=[Param(key, redact(value)) for key, value in params.items()],
    )
    if artifact:
        client.log_artifact(run.run_id, str(artifact))
    client.set_terminated(run.run_id)
    return run


def _open_experiment(client: MlflowClient, settings: Settings) -> str:
    name, tracking_uri = settings.mlflow.name, settings.mlflow.tracking_uri or "sqlite"
    if tracking_uri.startswith("databricks"):
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", f"/Shared/{name}")  # must be a path there
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id
    # Without a location, a database store would put the files in the working directory.
    is_database = tracking_uri.startswith(_DATABASE_SCHEMES)
    location = MlflowDatabase(settings.home).artifact_root.as_uri() if is_database else None
    return client.create_experiment(name, location)
