import datetime as dt
import json

import pyarrow.compute as pc
import pytest
from typer.testing import CliRunner

from mlam.cli.train import app
from mlam.commands.train import train
from mlam.datasets.synthetic import generate_dataset
from mlam.storage.registry import find_champion

END_DATE = dt.date(2025, 3, 1)


def test_model_of_two_users_does_not_replace_champion_of_200(make_store, tmp_path, capsys):
    dataset, store = generate_dataset(200, 80, 3000, end=END_DATE), make_store()
    store.table("movies").append(dataset.movies)
    store.table("watches").append(dataset.watches)
    assert train(store) == "1"
    assert "It is now the champion." in capsys.readouterr().out

    collapsed_store = make_store(f"tables.watches={tmp_path / 'collapsed'}")
    two_users = dataset.watches.filter(pc.field("user_id").isin(["u1", "u2"]))
    collapsed_store.table("watches").append(two_users)
    assert train(collapsed_store) == "2"
    output = capsys.readouterr().out
    assert (
        "not the champion: it was trained on 2 users, under 50% of the 200 of version 1" in output
    )
    assert "`mlam promote 2`" in output
    assert "% of the top-10 rows of the champion (version 1)" in output
    assert find_champion(store.settings).version == "1"


def test_json_reports_comparison_on_newer_watches_and_sampling(store):
    def run_train(*options):
        result = CliRunner().invoke(app, ["--home", str(store.settings.home), "--json", *options])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout), result.stderr

    dataset = generate_dataset(1500, 100, 18_000, end=END_DATE)
    is_early = pc.field("watched_at") < dt.datetime(2024, 6, 1, tzinfo=dt.UTC)
    store.table("movies").append(dataset.movies)
    store.table("watches").append(dataset.watches.filter(is_early))
    first, messages = run_train("--set", "train.max_watches=2000")
    assert (first["promoted"], first["sampled"], first["previous_champion"]) == (True, True, None)
    assert first["watches"] == pytest.approx(2000, rel=0.25)
    assert "since train.max_watches is 2,000" in messages

    store.table("watches").append(dataset.watches.filter(~is_early))
    second, messages = run_train()
    assert (second["model_version"], second["promoted"], second["sampled"]) == ("2", True, False)
    assert second["comparison_users"] >= 100
    assert second["comparison_ndcg"] > second["comparison_champion_ndcg"]
    assert 0 < second["list_change"] < 1
    assert "NDCG@10 on watches newer than the champion's data" in messages
