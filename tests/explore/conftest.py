import pytest

import mlam
from mlam.settings import load_settings
from mlam.storage.store import Store


@pytest.fixture(scope="session")
def recommender(demo_home):
    return mlam.load(demo_home)


@pytest.fixture(scope="session")
def read_published(demo_home, recommender):
    """Returns a function that reads rows of the latest run from a table, in rank order."""

    def read_rows(table_name, **filters):
        table = Store(load_settings(demo_home)).table(table_name)
        rows = table.read(filters={"run_date": recommender.context.date, **filters})
        return rows.sort_by("rank").to_pandas()

    return read_rows
