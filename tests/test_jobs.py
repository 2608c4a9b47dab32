import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
from deltalake import DeltaTable

ROOT = Path(__file__).parents[1]


def test_spark_submit_with_separate_executors_writes_the_same_rows(demo_home, tmp_path):
    bin_directory = Path(sys.executable).parent
    inputs = [f"tables.{kind}={demo_home}/tables/{kind}" for kind in ("movies", "watches")]
    overrides = [*inputs, f"mlflow.tracking_uri=sqlite:///{demo_home}/mlflow.db"]
    subprocess.run(
        [
            *(bin_directory / "spark-submit", "--master", "local-cluster[2,1,1024]"),
            *("--properties-file", ROOT / "conf" / "spark.conf", ROOT / "jobs" / "score.py"),
            *("--home", "other-home", *(part for item in overrides for part in ("--set", item))),
        ],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )

    def read_latest_lists(home):
        rows = (
            DeltaTable(home / "tables" / "recommendations")
            .to_pyarrow_dataset()
            .to_table()
            .to_pandas()
        )
        rows = rows[rows.run_date == rows.run_date.max()].drop(columns="run_id")
        flat_columns = rows.select_dtypes("float").columns.union(
            ["shelf", "user_id", "rank", "reason"]
        )
        return (
            rows[[*flat_columns, "movie_id"]].set_index(["shelf", "user_id", "rank"]).sort_index()
        )

    pd.testing.assert_frame_equal(
        read_latest_lists(tmp_path / "other-home"), read_latest_lists(demo_home), atol=1e-4
    )
