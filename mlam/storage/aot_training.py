"""The workload that Java records to build the cache: `python -m mlam.storage.aot_training PATH`."""

import datetime as dt
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from mlam.settings import load_settings
from mlam.storage.session import read_default_properties
from mlam.storage.sql import run_query
from mlam.storage.store import Store

_KEPT_CACHE_COUNT = 2  # each takes about 230 MB, and serves one environment


def build_aot_cache(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        output_path, key = Path(directory, path.name), "spark.driver.extraJavaOptions"
        options = f'{read_default_properties()[key]} "-XX:AOTCacheOutput={output_path}"'
        store = Store(load_settings(directory, None, [f"{key}={options}"]))
        _run_workload(store)
        gateway: Any = store.spark.sparkContext._gateway
        store.spark.stop()
        # The JVM exits when its standard input closes, and writes the cache as it does.
        gateway.proc.communicate()
        output_path.replace(path)
    caches = sorted(path.parent.glob("*.aot"), key=lambda cache: cache.stat().st_mtime)
    for cache in caches[:-_KEPT_CACHE_COUNT]:
        cache.unlink()


def _run_workload(store: Store) -> None:
    """Load the classes of a scoring run and of a query."""
    watches, output, run_date = store.table("watches"), store.output(None), dt.date(2024, 1, 1)
    watches.append(pa.table({"user_id": ["u", "v"], "movie_id": ["m", "m"]}))
    own_path = store.settings.home / "own"
    writer = watches.frame().write.format("delta").option("delta.enableDeletionVectors", "true")
    writer.save(f"file:{own_path}")
    own_table = store.table(str(own_path))
    own_table.run_sql(f"DELETE FROM {own_table.sql_name} WHERE user_id = 'v'")
    own_table.get_properties()
    own_table.count_rows()
    rows = own_table.frame(own_table.get_version()).repartitionById(2, F.lit(1)).persist()
    rows = rows.mapInArrow(lambda batches: batches, rows.schema)
    rows = rows.mapInPandas(lambda frames: frames, rows.schema)
    rows.toArrow()
    rows = rows.selectExpr("*", f"DATE '{run_date}' AS run_date", "'for_you' AS shelf")
    output.publish(rows, run_date, "run", None)
    statement = (
        "SELECT title, count(*), to_json(first(words)) FROM for_you JOIN watches USING (user_id) "
        "GROUP BY title ORDER BY 2 LIMIT 10"
    )
    for use_snapshots in False, True:
        run_query(store, statement, use_snapshots=use_snapshots).collect()


if __name__ == "__main__":
    os.nice(19)
    build_aot_cache(Path(sys.argv[1]))
