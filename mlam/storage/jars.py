"""The Delta jars for the installed Spark, fetched once so that later starts need no Ivy."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

lazy import pyspark
lazy from pyspark.find_spark_home import _find_spark_home

from mlam.errors import SetupError
from mlam.progress import console
from mlam.storage.exceptions import redact

INSTALL_HINT = "In mlam's checkout, install Spark and Delta with: pip install '.[spark]'"


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlam"


def format_delta_coordinate(spark_version: str, delta_version: str) -> str:
    """Return the Maven coordinate of Delta's jar, which names the Spark it was built for."""
    major, minor = spark_version.split(".")[:2]
    return f"io.delta:delta-spark_{major}.{minor}_2.13:{delta_version}"


def find_delta_jars(properties: dict[str, str]) -> list[Path]:
    """Return the jars to add to the class path: none if Spark's distribution includes Delta."""
    spark_home = Path(_find_spark_home())
    if any(spark_home.glob("jars/*delta-spark*.jar")):
        return []
    try:
        coordinate = format_delta_coordinate(pyspark.__version__, metadata.version("delta-spark"))
    except metadata.PackageNotFoundError as error:
        raise SetupError(f"delta-spark is not installed. {INSTALL_HINT}") from error
    directory = get_cache_directory() / coordinate.replace(":", "-")
    if not any(directory.glob("*.jar")):
        try:
            directory.parent.mkdir(parents=True, exist_ok=True)
            is_writable = os.access(directory.parent, os.W_OK)
        except OSError:
            is_writable = False
        if not is_writable:
            # A private directory: jars under a predictable shared name could be anyone's.
            directory = Path(tempfile.mkdtemp(prefix="mlam-"), "jars")
            atexit.register(shutil.rmtree, directory.parent, ignore_errors=True)
        _fetch_jars(coordinate, spark_home, properties, directory)
    return sorted(directory.glob("*.jar"))


def extract_error_line(log: str) -> str:
    """Return the line of a failed JVM's output that most likely states the cause."""
    lines = [line.strip() for line in log.splitlines() if line.strip() and line[0] != "\t"]
    error_lines = [line for line in lines if "Exception" in line or "Error" in line]
    return redact((error_lines or lines or ["it gave no reason."])[-1])[:400]


def _fetch_jars(
    coordinate: str, spark_home: Path, properties: dict[str, str], directory: Path
) -> None:
    console.print(f"Fetching {coordinate} into {directory}")
    with tempfile.TemporaryDirectory(dir=directory.parent) as name:
        script, staging_directory = Path(name, "empty.py"), Path(name, "staging")
        script.touch()
        options = {key: value for key, value in properties.items() if key.startswith("spark.jars.")}
        options |= {"spark.jars.packages": coordinate, "spark.jars.ivy": name}
        options |= {"spark.master": "local", "spark.pyspark.python": sys.executable}
        flags = [part for key in options for part in ("--conf", f"{key}={options[key]}")]
        result = subprocess.run(
            [spark_home / "bin" / "spark-submit", *flags, script],
            env=os.environ | {"SPARK_HOME": str(spark_home)},
            capture_output=True,
            text=True,
        )
        # Delta's other dependencies are older copies of Spark's own, and would shadow them.
        jars = [*Path(name).glob("jars/io.delta_*"), *Path(name).glob("jars/io.unitycatalog_*")]
        if result.returncode or not jars:
            raise SetupError(
                f"Cannot fetch the Delta jar {coordinate}: {extract_error_line(result.stderr)} "
                f"Name a Maven mirror in spark.jars.repositories, or put the jars in {directory}."
            )
        staging_directory.mkdir()
        for jar in jars:
            shutil.move(jar, staging_directory)
        try:
            staging_directory.rename(directory)
        except OSError:
            # Another process may have fetched them in the meantime.
            if not any(directory.glob("*.jar")):
                raise
