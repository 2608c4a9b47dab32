"""Run every command against tables on a real S3 server, which this starts on loopback.

micromamba create -y -p DIR -c conda-forge seaweedfs
python benchmarks/s3_night.py DIR/bin/weed

The first run fetches hadoop-aws and the AWS SDK bundle, about 700 MB, from Maven Central.
"""

import datetime as dt
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, S3FileSystem

from mlam.cli import app
from mlam.datasets.synthetic import generate_dataset
from mlam.settings import load_settings
from mlam.storage.inputs import get_today
from mlam.storage.store import Store

HOST, BUCKET, ACCESS_KEY, SECRET_KEY = "127.0.0.1", "lake", "mlam", "loopback-only"
HADOOP_AWS = "org.apache.hadoop:hadoop-aws:3.5.0"  # the version of Spark's own Hadoop jars
TABLE_NAMES = ("movies", "watches", "recommendations", "trends", "runs", "forgotten")
PORT_OPTIONS = [
    f"-{server}.port{suffix}"
    for server in ("master", "volume", "filer", "s3")
    for suffix in ("", ".grpc")
]


@contextmanager
def start_server(weed: str, directory: Path) -> Iterator[str]:
    """Yield the endpoint of a SeaweedFS server that stores its data in `directory`."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in PORT_OPTIONS]
        ports = dict(zip(PORT_OPTIONS, (s.getsockname()[1] for s in sockets), strict=True))
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "mlam", "credentials": credentials, "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *(weed, "server", f"-dir={directory}", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"),
        *("-s3", f"-s3.config={directory / 's3.json'}", "-s3.port.iceberg=0"),
        *(f"{option}={port}" for option, port in ports.items()),
    ]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(ports["-s3.port"])
            yield f"http://{HOST}:{ports['-s3.port']}"
        finally:
            server.kill()


def wait_for_port(port: int, timeout_seconds: int = 90) -> None:
    for _ in range(timeout_seconds):
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(1)
    raise TimeoutError(f"Nothing listens on port {port} after {timeout_seconds} s.")


def run_night(endpoint: str, directory: Path) -> None:
    file_system = S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        region="us-east-1",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    file_system.create_dir(BUCKET)
    s3a_options = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": ACCESS_KEY,
        "secret.key": SECRET_KEY,
    }
    overrides = [
        f"spark.jars.packages={HADOOP_AWS}",
        *(f"spark.hadoop.fs.s3a.{key}={value}" for key, value in s3a_options.items()),
        *(f"tables.{name}=s3a://{BUCKET}/{name}" for name in TABLE_NAMES),
    ]
    home, dataset, today = directory / "home", generate_dataset(400, 200, 12_000), get_today()

    def run_command(*arguments: object) -> None:
        options = ["--home", str(home), *(f"--set={override}" for override in overrides)]
        app([*map(str, arguments), *options], standalone_mode=False)

    for name in ("movies", "watches"):
        pq.write_table(getattr(dataset, name), directory / f"{name}.parquet")
        run_command("ingest", f"--{name}", directory / f"{name}.parquet")
    run_command("train")
    run_command("score", "--date", today - dt.timedelta(days=2))
    for top_k in 3, 5:
        run_command("score", "--top-k", top_k)
    run_command("rollback")
    run_command("expire", "--set", "retention_days=1")
    run_command("forget", "u1", "--yes")
    run_command("runs")

    output = Store(load_settings(home, None, overrides)).output(None)
    rows = output.read(columns=["rank", "user_id"])
    user_ids = {
        user_id
        for name in ("watches", "recommendations")
        for file in file_system.get_file_info(FileSelector(f"{BUCKET}/{name}", recursive=True))
        if file.base_name.startswith("part-")
        for user_id in pq.read_table(file.path, filesystem=file_system)["user_id"].to_pylist()
    }
    actual = (
        output.list_run_dates(),
        pc.max(rows["rank"]).as_py(),
        "u1" in user_ids,
        "u2" in user_ids,
    )
    if actual != (expected := ([today], 3, False, True)):
        sys.exit(f"Expected {expected} for dates, top rank, u1 stored, u2 stored; got {actual}.")
    print(f"Passed: {len(rows):,} rows on S3, and no object holds the forgotten user.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as name, start_server(sys.argv[1], Path(name)) as url:
        run_night(url, Path(name))
