"""HOME/mlflow.db, the MLflow store of a home that names no tracking server.

Reads use sqlite3, since importing MLflow costs seconds. Rows are written by MLflow's client.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

lazy from mlflow import MlflowClient
lazy from mlflow.db import upgrade as upgrade_command
lazy from mlflow.exceptions import MlflowException

from mlam.storage.locking import lock_directory

_STAGING_PREFIX = ".mlflow-"
_URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class MlflowDatabase:
    def __init__(self, home: Path) -> None:
        self.path, self.artifact_root = home / "mlflow.db", home / "artifacts"
        self.uri = f"sqlite:///{self.path}"

    def is_initialized(self) -> bool:
        """Return False if the file is absent, or MLflow was killed while creating its tables."""
        if not self.path.exists():
            return False
        has_table = self.query("SELECT 1 FROM sqlite_master WHERE name = 'experiments'")
        return bool(has_table and self.query("SELECT 1 FROM experiments LIMIT 1"))

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        with closing(sqlite3.connect(self.path, timeout=30)) as connection:
            return connection.execute(statement, parameters).fetchall()

    def prepare(self, experiment_name: str) -> None:
        """Create the database, or bring it to MLflow's current schema and the home's location."""
        with lock_directory(self.path.parent):
            if not self.is_initialized():
                self._replace(lambda path: _open_store(f"sqlite:///{path}"))
            self.relocate(experiment_name)
            try:
                _open_store(self.uri)
            except MlflowException:
                # MLflow refuses a database that an older MLflow wrote.
                self._replace(self._upgrade_copy)

    def relocate(self, experiment_name: str) -> None:
        """Point the artifact URIs, which MLflow stores as absolute, at this home's directory."""
        root_uri = self.artifact_root.as_uri()
        rows = self.query(
            "SELECT artifact_location, e.name, run_uuid FROM experiments e LEFT JOIN runs USING "
            "(experiment_id) WHERE artifact_location LIKE 'file:%/artifacts' "
            "AND artifact_location <> ?",
            root_uri,
        )
        old_uris = {
            uri
            for uri, name, run_id in rows
            if name == experiment_name or (run_id and (self.artifact_root / run_id).is_dir())
        }
        for old_uri in old_uris:
            with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
                for table, column in _URI_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"old": old_uri, "new": root_uri},
                    )

    def try_relocate(self, experiment_name: str) -> None:
        """As `relocate`, for a reader, whose home may be read-only."""
        with suppress(sqlite3.OperationalError):
            self.relocate(experiment_name)

    def _replace(self, build: Callable[[Path], None]) -> None:
        """Build the database aside and rename it, since MLflow's migrations are not atomic."""
        for leftover in self.path.parent.glob(f"{_STAGING_PREFIX}*/"):
            shutil.rmtree(leftover)
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=self.path.parent) as name:
            build(Path(name, self.path.name))
            Path(name, self.path.name).replace(self.path)

    def _upgrade_copy(self, path: Path) -> None:
        shutil.copy(self.path, path)
        upgrade_command.main([f"sqlite:///{path}"], standalone_mode=False)


def _open_store(uri: str) -> None:
    """Make MLflow create the tables of a new database, or check those of an existing one."""
    MlflowClient(uri, uri).get_experiment("0")
