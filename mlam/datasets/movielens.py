"""Downloads MovieLens 1M and the stories that the paper's authors published for it."""

import logging
import zipfile
import zlib
from pathlib import Path

import pooch

from mlam.errors import InputError, SetupError
from mlam.progress import report_step

RATINGS_URL = "https://files.grouplens.org/datasets/movielens/ml-1m.zip"
STORIES_URL = (
    "https://raw.githubusercontent.com/rainmilk/ijcai18mlma/"
    "9e65d6a5acf4fa7e8a7a405d588a0148bcfa37d0/data/MovieLens/movielens_abstract_cast.json"
)
STORIES_SHA256 = "4b2b5df92e65a9ef88a838460f16c31454b9e146c910c1b5a992a802a919dae9"


def fetch_movielens(
    directory: Path,
    ratings_url: str = RATINGS_URL,
    stories_url: str = STORIES_URL,
    stories_sha256: str = STORIES_SHA256,
) -> tuple[list[Path], Path]:
    """Return the movies files, in the order to ingest them, and the watches file, all in UTF-8.

    Downloads are cached in `directory`. Files that are already there are not downloaded again.
    """
    archive, stories = directory / "ml-1m.zip", directory / "movielens_abstract_cast.json"
    movies, ratings = directory / "movies.dat", directory / "ratings.dat"
    if not (movies.exists() and ratings.exists()):
        _download_file(ratings_url, archive)
        _extract_files(archive, [movies, ratings], ratings_url)
    _download_file(stories_url, stories, stories_sha256)
    # The published movies.dat is Latin-1, and ingest reads UTF-8.
    converted_movies = directory / "movies-utf8.dat"
    converted_movies.write_bytes(movies.read_bytes().decode("latin-1").encode())
    return [converted_movies, stories], ratings


def _download_file(url: str, path: Path, sha256: str | None = None) -> None:
    if path.exists():
        return
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with report_step(f"Downloading {path.name}"):
            pooch.retrieve(url, sha256, path.name, path.parent)
    except OSError as error:
        raise SetupError(f"Cannot download {url}: {error}. {_describe_workaround(path)}") from None
    except ValueError:
        raise InputError(
            f"{url} did not send the expected file (SHA-256 {sha256}). {_describe_workaround(path)}"
        ) from None


def _extract_files(archive: Path, paths: list[Path], url: str) -> None:
    """The archive's own checksums validate it. An invalid one is renamed, so a retry works."""
    try:
        with zipfile.ZipFile(archive) as members:
            for path in paths:
                # Only a complete file gets the name that later runs trust.
                partial_path = path.with_suffix(".partial")
                partial_path.write_bytes(members.read(f"ml-1m/{path.name}"))
                partial_path.replace(path)
    except zipfile.BadZipFile, zlib.error, KeyError:
        archive.replace(rejected_path := archive.with_suffix(".invalid"))
        raise InputError(
            f"{archive.name} is not the MovieLens 1M archive of {url}, and was renamed to "
            f"{rejected_path.name}. {_describe_workaround(archive)}"
        ) from None


def _describe_workaround(path: Path) -> str:
    return f"You can also download it yourself and save it as {path}."
