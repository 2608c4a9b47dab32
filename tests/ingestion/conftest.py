import pyarrow.parquet as pq
import pytest

from mlam.ingestion.reader import read_file
from mlam.settings import load_settings


@pytest.fixture(scope="session")
def default_settings(tmp_path_factory):
    return load_settings(tmp_path_factory.mktemp("home"))


@pytest.fixture
def load_file(tmp_path, default_settings):
    """Parses text, bytes or a path. Returns the `ParsedFile` and its first rows, sorted."""

    def load_file(kind, content, *overrides, name="input.csv", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = load_settings(tmp_path, overrides=overrides) if overrides else default_settings
        (tmp_path / "scratch").mkdir(exist_ok=True)
        parsed = read_file(kind, path, settings, tmp_path / "scratch", **options)
        rows = pq.read_table(parsed.path, columns=parsed.columns).slice(0, 10_000)
        return parsed, sorted(rows.to_pylist(), key=str)

    return load_file
