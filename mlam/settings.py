"""The types of the settings. Their defaults and meanings stand in conf/default.yaml."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from mlam.errors import SettingsError
from mlam.resources import get_resource_path

Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class MlflowSettings(Section):
    tracking_uri: str | None
    registry_uri: str | None
    name: str


class IngestSettings(Section):
    max_rejected: Share
    encoding: str
    date_format: str | None
    header: list[str] | None
    event_types: list[str] | None


class WatchSettings(Section):
    min_weight: float | None


class TrainSettings(Section):
    preset: Literal["default", "paper"]
    tune_for: Literal["forward", "next", "random"] | None
    promote: bool
    max_watches: PositiveInt
    word_vectors: str | None
    seed: Annotated[int, Field(ge=0)]


class PaperSettings(Section):
    towers: Annotated[list[Literal["story", "cast"]], Field(min_length=1)]
    width: PositiveInt
    cast_epochs: Annotated[int, Field(ge=0)]
    epochs: PositiveInt
    batch: PositiveInt
    learning_rate: Annotated[float, Field(gt=0)]
    margin: Annotated[float, Field(gt=0)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    l2: Annotated[float, Field(ge=0)]


class ImpressionSettings(Section):
    discount: Annotated[float, Field(ge=0)]
    half_life_days: Annotated[float, Field(gt=0)]


class ReasonSettings(Section):
    templates: dict[str, str]
    disabled: list[str]
    sensitive_terms: list[str]


class ArmSettings(Section):
    """Any further key overrides the `score` setting of that name for this arm."""

    model_config = ConfigDict(extra="allow")

    share: Share
    model: str | None = None


class ExperimentSettings(Section):
    name: str
    arms: Annotated[dict[str, ArmSettings], Field(min_length=1)]


class ScoreSettings(Section):
    top_k: Annotated[int, Field(ge=1, le=1000)]
    rank_by: Literal["score", "attraction"]
    new_days: PositiveInt
    max_exposure: Annotated[float, Field(gt=0, le=1)]
    diversity: Share
    partitions: PositiveInt | None
    impressions: ImpressionSettings
    reasons: ReasonSettings
    experiment: ExperimentSettings | None


class PublishSettings(Section):
    min_share: Share
    stale_days: PositiveInt


class Settings(Section):
    home: Path
    tables: dict[str, str]
    columns: dict[str, dict[str, str | list[str]]]
    spark: dict[str, str | bool]
    retention_days: PositiveInt | None
    device: Literal["cpu", "cuda"]
    mlflow: MlflowSettings
    ingest: IngestSettings
    watches: WatchSettings
    train: TrainSettings
    paper: PaperSettings
    score: ScoreSettings
    publish: PublishSettings


def load_settings(
    home: str | Path, config: str | Path | None = None, overrides: Sequence[str] = ()
) -> Settings:
    """The defaults, then the config file, then each `key=value` override."""
    defaults = _read(get_resource_path("conf", "default.yaml"))
    layers = [defaults, _read(Path(config)) if config else {}, *map(_override, overrides)]
    try:
        directory = Path(home).expanduser().resolve()
        return Settings.model_validate(reduce(_merge, layers) | {"home": directory})
    except ValidationError as error:
        problems = [_describe(problem, defaults) for problem in error.errors()]
        raise SettingsError(" ".join(problems)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise SettingsError(f"Cannot read the config file {path}: {error}") from None
    if not isinstance(values, dict):
        raise SettingsError(f"The config file {path} must hold `key: value` lines.")
    return values


def _override(text: str) -> dict[str, Any]:
    key, equals, raw = text.partition("=")
    if not equals:
        raise SettingsError(f"--set takes key=value, not {text!r}.")
    try:
        # Plain values stay text for pydantic to convert: YAML would mangle "%d/%m" and "no".
        value = yaml.safe_load(raw) if raw.startswith(("[", "{")) or raw == "null" else raw
    except yaml.YAMLError as error:
        raise SettingsError(f"Cannot read the value of {key}: {error}") from None
    value = None if value == "" else value
    path = ["spark", key] if key.startswith("spark.") else key.split(".")
    layer: dict[str, Any] = {path[-1]: value}
    for name in reversed(path[:-1]):
        layer = {name: layer}
    return layer


def _merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[str(key)] = _merge(base[key], value) if nested else value
    return merged


def _describe(problem: Any, defaults: dict[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"Setting {key}: {problem['msg']}."
    sections = {name: keys for name, keys in defaults.items() if isinstance(keys, dict)}
    known = [*defaults, *(f"{name}.{inner}" for name in sections for inner in sections[name])]
    close = get_close_matches(key, known, n=1)
    return f"Unknown setting {key}." + (f" Did you mean {close[0]}?" if close else "")
