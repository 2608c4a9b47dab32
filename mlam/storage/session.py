"""Starting Spark, or joining the session that spark-submit or a notebook provides."""

import importlib
import logging
import os
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

lazy from pyspark import SparkConf, SparkContext
lazy from pyspark.errors import PySparkRuntimeError
lazy from pyspark.java_gateway import launch_gateway
lazy from pyspark.sql import SparkSession
lazy from pyspark.sql.utils import is_remote

from mlam.errors import SetupError
from mlam.resources import get_resource_path
from mlam.settings import Settings
from mlam.storage.aot_cache import get_aot_options
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.jars import INSTALL_HINT, extract_error_line, find_delta_jars

_start_lock = threading.Lock()


def start_spark(settings: Settings, *, small: bool = False) -> SparkSession:
    """Return the process's Spark session, starting it if needed. Thread-safe.

    Args:
        small: Start a local JVM without its optimizing compiler, which a short job never repays.
    """
    with _start_lock, translate_exceptions():
        if find_spec("pyspark") is None:
            raise SetupError(f"pyspark is not installed. {INSTALL_HINT}")
        if is_remote() or "SPARK_REMOTE" in os.environ or "spark.remote" in settings.spark:
            raise SetupError(
                "mlam cannot run over Spark Connect, which has no broadcast variables to carry "
                "the model. Use spark-submit or a classic cluster, or unset SPARK_REMOTE."
            )
        # mlam is tested with pandas 3, and its users cannot act on these warnings.
        warnings.filterwarnings(
            "ignore", "PySpark does not yet fully support pandas", FutureWarning
        )
        warnings.filterwarnings("ignore", "The copy keyword is deprecated", module="pyspark")
        if SparkContext._active_spark_context or "PYSPARK_GATEWAY_PORT" in os.environ:
            spark = SparkSession.builder.getOrCreate()
        else:
            spark = _launch_spark(settings, small)
        context = spark.sparkContext
        if str(context.master).startswith("local") and "PYSPARK_PYTHON" not in os.environ:
            context.pythonExec = sys.executable
        context.environment.setdefault(
            "PYTHONWARNINGS", "ignore:PySpark does not yet fully support"
        )
        extensions = context.getConf().get("spark.sql.extensions", "")
        if "Delta" not in extensions and "DATABRICKS_RUNTIME_VERSION" not in os.environ:
            raise SetupError(
                "This Spark session has no Delta Lake. Start it with "
                f"--properties-file {get_resource_path('conf', 'spark.conf')}"
            )
        return spark


def start_in_background(start: Callable[[], SparkSession]) -> Future[SparkSession]:
    """Run `start` in a thread, and return once the caller may safely use BLAS.

    pyspark forks to launch the JVM, and OpenBLAS deadlocks if another thread is using it then.
    """
    # Two threads that import the same packages can each see them partially initialized.
    with suppress(ImportError):
        importlib.import_module("pyspark.sql")
    future: Future[SparkSession] = Future()
    has_forked = threading.Event()

    def resolve_future() -> None:
        try:
            future.set_result(start())
        except Exception as error:
            future.set_exception(error)
        has_forked.set()

    if os.name == "posix" and "PYSPARK_GATEWAY_PORT" not in os.environ:
        os.register_at_fork(after_in_parent=has_forked.set)
    else:
        has_forked.set()
    threading.Thread(target=resolve_future, daemon=True).start()
    has_forked.wait()
    return future


@contextmanager
def override_conf(spark: SparkSession, values: Mapping[str, str]) -> Iterator[None]:
    """Set session properties, and restore them afterwards: the session may be the caller's."""
    previous_values = {key: spark.conf.get(key, None) for key in values}
    for key, value in values.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, previous_value in previous_values.items():
            if previous_value is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, previous_value)


def read_default_properties() -> dict[str, str]:
    """Return the properties of conf/spark.conf."""
    lines = map(str.strip, get_resource_path("conf", "spark.conf").read_text().splitlines())
    return dict(line.split(None, 1) for line in lines if line and not line.startswith("#"))


def _launch_spark(settings: Settings, small: bool) -> SparkSession:
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(java_home, "bin", "java") if java_home else "java")
    if java is None:
        searched = f"in JAVA_HOME ({java_home})" if java_home else "on the PATH"
        raise SetupError(f"mlam needs Java 25, and there is no java {searched}.")
    # These log each failed query as JSON, ahead of the error that says the same.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    properties = _build_properties(settings, small, Path(java))
    if properties["spark.driver.host"] == "127.0.0.1":
        # Spark otherwise resolves the host name, which takes seconds where DNS is slow.
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    conf = SparkConf(loadDefaults=False).setAll([item for item in properties.items() if item[1]])
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        # The JVM prints before any log level applies, so its output is kept only for a crash.
        streams = {} if "spark.log.level" in settings.spark else {"stdout": log, "stderr": log}
        try:
            SparkContext._ensure_initialized(gateway=launch_gateway(conf, streams))
        except PySparkRuntimeError as error:
            log.seek(0)
            reason = extract_error_line(log.read())
            raise SetupError(f"Spark, which needs Java 25, did not start: {reason}") from error
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _build_properties(settings: Settings, small: bool, java: Path) -> dict[str, str]:
    defaults = read_default_properties()
    overrides = {
        key: str(value).lower() if isinstance(value, bool) else value
        for key, value in settings.spark.items()
    }
    master = overrides.get("spark.master", "local[*]")
    defaults |= {
        "spark.app.name": "mlam",
        "spark.master": master,
        "spark.jars.packages": "",
        "spark.sql.warehouse.dir": str(settings.home / "warehouse"),
    }
    is_single_jvm = master == "local" or master.startswith("local[")
    if not master.startswith("local"):
        defaults |= {"spark.driver.host": "", "spark.driver.bindAddress": ""}
    if small and is_single_jvm:
        defaults["spark.driver.extraJavaOptions"] += " -XX:TieredStopAtLevel=1"
    properties = defaults | overrides
    if "io.delta:" not in properties["spark.jars.packages"]:
        # Delta needs the class loader of any file system, such as hadoop-aws, that the user adds.
        has_other_jars = properties["spark.jars.packages"] or properties.get("spark.jars")
        use_class_path = is_single_jvm and not has_other_jars
        key, separator = (
            ("spark.driver.extraClassPath", os.pathsep) if use_class_path else ("spark.jars", ",")
        )
        jars = find_delta_jars(properties)
        properties[key] = separator.join(filter(None, [*map(str, jars), properties.get(key, "")]))
        # A cache fits only the class path and the JVM options that it was built with.
        if use_class_path and not any(name.startswith("spark.driver.extra") for name in overrides):
            properties["spark.driver.extraJavaOptions"] += f" {get_aot_options(java, jars)}"
    return properties
