import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml
from mlflow import MlflowClient

from mlam.cli import app
from mlam.errors import InputError, SetupError
from mlam.settings import load_settings
from mlam.storage import registry
from mlam.storage.store import Store

PAPER_OPTIONS = ["train.preset=paper", "paper.width=4", "paper.cast_epochs=0", "paper.epochs=1"]


@pytest.fixture(scope="module")
def original_home(small_dataset, tmp_path_factory):
    """A home with one version, whose first `train` was killed while MLflow created its tables."""
    home = tmp_path_factory.mktemp("registry")
    with closing(sqlite3.connect(home / "mlflow.db")) as connection:
        connection.execute("CREATE TABLE spans (id)")
    store = Store(load_settings(home))
    for kind in ("movies", "watches"):
        store.table(kind).append(getattr(small_dataset, kind))
    app(["train", "--home", str(home)], standalone_mode=False)
    registry.promote_version(store.settings, "1")
    return home


@pytest.fixture
def settings(original_home, tmp_path):
    """The settings of a copy of that home."""
    return load_settings(shutil.copytree(original_home, tmp_path / "home"))


def register_copy(source_settings, settings, promote):
    model = registry.load_registered(source_settings).model
    movies = registry.load_snapshot(source_settings, "1")
    return registry.register_model(settings, model, movies, {"a": 1}, {"ndcg": 0.5}, promote)


def test_promotions_roll_back_and_a_copy_leaves_the_original_alone(
    settings, original_home, run_command
):
    original_files = set(original_home.rglob("*"))
    assert register_copy(settings, settings, promote=False) == "2"
    assert register_copy(settings, settings, promote=True) == "3"
    champion = registry.find_champion(settings)
    assert (champion.version, champion.params, champion.metrics) == ("3", {"a": "1"}, {"ndcg": 0.5})
    assert run_command("promote", "2") == 0
    assert [registry.rollback_model(settings) for _ in range(2)] == ["3", "1"]
    with pytest.raises(InputError, match="no version 9"):
        registry.load_registered(settings, "9")
    assert set(original_home.rglob("*")) == original_files
    assert not [path for path in settings.home.rglob("*") if path.suffix in (".pkl", ".pt")]

    uri = f"sqlite:///{settings.home}/mlflow.db"
    MlflowClient(uri, uri).delete_model_version("mlam", "2")
    assert [version.version for version in registry.list_versions(settings)] == ["1", "3"]


def test_package_has_a_signature_and_restores_from_its_own_source(settings, tmp_path):
    (package,) = settings.home.glob("artifacts/*/artifacts/model")
    assert yaml.safe_load((package / "MLmodel").read_text())["signature"].keys() >= {
        "inputs",
        "outputs",
    }
    names = [line.split("==")[0] for line in (package / "requirements.txt").read_text().split()]
    assert "mlam" not in names and "numba" in names
    script = (
        "import sys, mlflow.pyfunc, pandas as pd; model = mlflow.pyfunc.load_model(sys.argv[1]); "
        "rows = {'user_id': [7, 7], 'movie_id': ['m1', 'm2'], 'rating': [5, None], 'top_k': 3}; "
        "print(len(model.predict(pd.DataFrame(rows))), sys.modules['mlam'].__file__)"
    )
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", script, package]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.split() == ["3", str(package / "code" / "mlam" / "__init__.py")]


def test_local_model_loads_without_importing_mlflow(settings):
    script = (
        "import sys; from mlam.settings import load_settings; "
        "from mlam.storage.registry import load_registered; "
        "print(load_registered(load_settings(sys.argv[1])).version, 'mlflow' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, settings.home], text=True)
    assert output.split() == ["1", "False"]


def test_forget_names_the_paper_version_that_holds_the_id(spark, settings, run_command, capsys):
    assert run_command("train", *(f"--set={option}" for option in PAPER_OPTIONS)) == 0
    assert run_command("forget", "u1", "--yes") == 0
    warnings = capsys.readouterr().err
    assert "Model version 2 (paper preset)" in warnings and "Model version 1" not in warnings


def test_registry_uri_is_used_apart_from_tracking(settings, tmp_path):
    uris = {name: f"sqlite:///{tmp_path}/{name}.db" for name in ("tracking", "registry")}
    for name in uris:
        shutil.copy(settings.home / "mlflow.db", tmp_path / f"{name}.db")  # spares the migrations
    overrides = ["mlflow.name=other", *(f"mlflow.{name}_uri={uri}" for name, uri in uris.items())]
    writer_settings, reader_settings = (
        load_settings(tmp_path / name, None, overrides) for name in "ab"
    )
    register_copy(settings, writer_settings, promote=True)
    model = registry.load_registered(reader_settings).model
    assert model.movie_ids == registry.load_registered(settings).model.movie_ids
    assert MlflowClient(*uris.values()).get_registered_model("other").aliases
    assert not reader_settings.home.exists()


def test_unreachable_server_is_reported_without_its_password(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        uri = f"http://ann:hunter2@127.0.0.1:{closed_socket.getsockname()[1]}"
        with pytest.raises(SetupError) as raised:
            registry.load_registered(load_settings(tmp_path, None, [f"mlflow.tracking_uri={uri}"]))
    assert "hunter2" not in str(raised.value)
