import os
import subprocess
import sys
from importlib import metadata

import pytest

from mlam.resources import get_resource_path
from mlam.storage.exceptions import redact
from mlam.storage.jars import format_delta_coordinate


def test_shipped_conf_names_the_jar_of_the_installed_versions():
    coordinate = format_delta_coordinate(*map(metadata.version, ("pyspark", "delta-spark")))
    for name in ("spark.conf", "cluster.conf"):
        assert f" {coordinate}\n" in get_resource_path("conf", name).read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at s3a://KEY:se/cr+et@lake/t, twice", "at s3a://***@lake/t, twice"),
        ("https://token@host/x?a=1&sig=abc&b=2", "https://***@host/x?a=1&sig=***&b=2"),
        ("abfss://box@account/t", "abfss://box@account/t"),
        ("hdfs://node:8020/t and me@home", "hdfs://node:8020/t and me@home"),
    ],
)
def test_redact_masks_credentials(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("variable", "message"), [("JAVA_HOME", "needs Java 25"), ("SPARK_REMOTE", "Spark Connect")]
)
def test_unusable_environment_gives_one_message(tmp_path, variable, message):
    result = subprocess.run(
        [sys.executable, "-m", "mlam", "sql", "SELECT 1", "--home", tmp_path / "home"],
        env=os.environ | {variable: str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 4
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "home").exists()


def test_warm_up_forks_before_returning_and_spark_prints_nothing(spark, tmp_path):
    script = (
        "import sys, psutil; from mlam import cli; "
        "store = cli.options.open_store(sys.argv[1], None, []); store.warm_up(); "
        "print(len(psutil.Process().children())); store.spark; "
        "cli.main(['sql', 'SELECT * FROM nothing', '--home', sys.argv[1]])"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, timeout=120
    )
    assert result.stdout == "1\n"
    assert result.stderr.startswith("Error: There is no table `nothing`.")
    assert len(result.stderr.splitlines()) == 1
