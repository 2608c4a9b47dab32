import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pyarrow.parquet as pq
import pytest

from mlam.datasets.movielens import fetch_movielens
from mlam.errors import InputError, SetupError
from mlam.ingestion.reader import read_file
from mlam.settings import load_settings

STORIES = b'{"data": [{"item_id": "1", "abstract": "A kite flies.", "cast": []}]}'
DIGEST = hashlib.sha256(STORIES).hexdigest()


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.writestr("ml-1m/movies.dat", "1::Café (1999)::Drama\n".encode("latin-1"))
        archive.writestr("ml-1m/ratings.dat", "5::1::4::978300000\n")
    (tmp_path / "stories.json").write_bytes(STORIES)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_downloaded_files_are_ingestible_and_cached(server_url, tmp_path):
    def read_first_row(kind, path):
        loaded = read_file(kind, path, load_settings(tmp_path), tmp_path)
        return pq.read_table(loaded.path).to_pylist()[0]

    cache, missing_url = tmp_path / "cache", f"{server_url}/missing"
    movies, watches = fetch_movielens(
        cache, f"{server_url}/ml.zip", f"{server_url}/stories.json", DIGEST
    )
    assert fetch_movielens(cache, missing_url, missing_url) == (movies, watches)
    assert read_first_row("movies", movies[0])["title"] == "Café (1999)"
    assert read_first_row("movies", movies[1])["story"] == "A kite flies."
    assert read_first_row("watches", watches)["user_id"] == "5"


@pytest.mark.parametrize(("name", "error"), [("missing", SetupError), ("stories.json", InputError)])
def test_failed_download_names_target_path_and_can_be_retried(server_url, tmp_path, name, error):
    cache, stories_url = tmp_path / "cache", f"{server_url}/stories.json"
    with pytest.raises(error, match=r"save it as .*ml-1m\.zip"):
        fetch_movielens(cache, f"{server_url}/{name}", stories_url, DIGEST)
    _, watches = fetch_movielens(cache, f"{server_url}/ml.zip", stories_url, DIGEST)
    assert watches.read_text() == "5::1::4::978300000\n"


def test_stories_with_wrong_checksum_are_refused(server_url, tmp_path):
    with pytest.raises(InputError, match="did not send the expected file"):
        fetch_movielens(tmp_path / "cache", f"{server_url}/ml.zip", f"{server_url}/stories.json")
    assert not list((tmp_path / "cache").glob("*.json"))
