"""Train and score MovieLens 1M as catalog tables under spark-submit, and compare with a local home.

python benchmarks/catalog_night.py DIRECTORY

DIRECTORY holds movies.parquet and watches.parquet. The catalog tables keep the files' integer ids
and TIMESTAMP column, and have deletion vectors in use. The session is in Los Angeles time.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mlam.cli import app
from mlam.resources import get_resource_path
from mlam.settings import load_settings
from mlam.storage.jars import find_delta_jars
from mlam.storage.store import Store

TABLES = [f"tables.{name}=lake.{name}" for name in ("movies", "watches", "recommendations")]
KEY = ["shelf", "user_id", "rank"]


def run_night(home: Path, overrides: list[str]) -> pa.Table:
    options = ["--home", str(home), *(f"--set={override}" for override in overrides)]
    for command in "train", "score":
        app([command, *options], standalone_mode=False)
    rows = Store(load_settings(home, None, overrides)).output(None).read()
    return rows.sort_by([(name, "ascending") for name in KEY])


def compare_nights(data_directory: Path, directory: Path) -> None:
    """The driver's program. The catalog is in memory, so one application does all the work."""
    spark = SparkSession.builder.getOrCreate()
    spark.sql("CREATE DATABASE lake")
    for name, column in ("movies", "movie_id"), ("watches", "user_id"):
        rows = spark.read.parquet(str(data_directory / f"{name}.parquet"))
        extra_rows = rows.limit(5).withColumn(column, -rows[column])
        writer = rows.union(extra_rows).coalesce(1).writeTo(f"lake.{name}").using("delta")
        writer.tableProperty("delta.enableDeletionVectors", "true").create()
        spark.sql(f"DELETE FROM lake.{name} WHERE {column} < 0")
        metrics = spark.sql(f"DESCRIBE HISTORY lake.{name} LIMIT 1").collect()[0].operationMetrics
        print(f"lake.{name}: {metrics['numDeletionVectorsAdded']} deletion vector(s)")
    catalog_rows = run_night(directory / "catalog", TABLES)
    print(f"The permanent view lake.for_you has {spark.table('lake.for_you').count():,} rows.")

    files = [f"--{name}={data_directory / name}.parquet" for name in ("movies", "watches")]
    app(["ingest", *files, "--home", str(directory / "local")], standalone_mode=False)
    local_rows = run_night(directory / "local", [])
    columns = [*KEY, "movie_id", "reason"]
    if catalog_rows.select(columns).to_pylist() != local_rows.select(columns).to_pylist():
        sys.exit(f"The lists differ: {len(catalog_rows):,} and {len(local_rows):,} rows.")
    difference = np.abs(catalog_rows["score"].to_numpy() - local_rows["score"].to_numpy()).max()
    print(f"{len(local_rows):,} rows are the same. Scores differ by at most {difference:.2g}.")


def submit(data_directory: Path) -> int:
    with tempfile.TemporaryDirectory() as directory:
        properties = {
            "spark.jars.packages": "",
            "spark.driver.extraClassPath": os.pathsep.join(map(str, find_delta_jars({}))),
            "spark.sql.warehouse.dir": f"{directory}/warehouse",
            "spark.sql.session.timeZone": "America/Los_Angeles",
            "spark.pyspark.python": sys.executable,
        }
        bin_directory = Path(sys.executable).parent
        return subprocess.call(
            [
                bin_directory / "spark-submit",
                *("--properties-file", get_resource_path("conf", "spark.conf")),
                *(part for item in properties.items() for part in ("--conf", "=".join(item))),
                *(__file__, data_directory, directory),
            ],
            env=os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"},
        )


if __name__ == "__main__":
    paths = [Path(argument).resolve() for argument in sys.argv[1:]]
    if len(paths) == 2:
        compare_nights(*paths)
    else:
        sys.exit(submit(*paths) if paths else __doc__)
