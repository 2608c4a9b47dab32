import pytest

from mlam.errors import SettingsError
from mlam.settings import load_settings


def test_overrides_beat_the_config_file_which_beats_the_defaults(tmp_path):
    config = tmp_path / "mlam.yaml"
    config.write_text("score: {top_k: 5, new_days: 7}\nspark: {spark.executor.cores: 2}")
    overrides = ["score.top_k=3", "ingest.date_format=%d/%m/%Y", "spark.driver.memory=1g"]
    settings = load_settings(tmp_path, config, [*overrides, "columns.movies.cast=[a, b]"])
    assert (settings.score.top_k, settings.score.new_days, settings.score.diversity) == (3, 7, 0)
    assert settings.ingest.date_format == "%d/%m/%Y"
    assert settings.spark == {"spark.executor.cores": "2", "spark.driver.memory": "1g"}
    assert settings.columns == {"movies": {"cast": ["a", "b"]}}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("score.topk=3", "Did you mean score.top_k?"),
        ("top_k=3", "Did you mean score.top_k?"),
        ("score.top_k=1001", "less than or equal to 1000"),
        ("train.preset=best", "'default' or 'paper'"),
        ("score.top_k", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, override, message):
    with pytest.raises(SettingsError) as raised:
        load_settings(tmp_path, None, [override])
    assert message in str(raised.value)
