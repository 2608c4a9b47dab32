"""Experiment arms: their settings, and the stable assignment of users to them."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from mlam.errors import SettingsError
from mlam.settings import ArmSettings, ExperimentSettings, ScoreSettings

# These describe the whole run, so an arm cannot override them.
RUN_SETTINGS = ("partitions", "experiment")


@dataclass(frozen=True)
class Arm:
    name: str | None  # None outside an experiment
    model_version: str | None  # None for the run's own model
    settings: ScoreSettings


def build_arms(settings: ScoreSettings) -> list[Arm]:
    """Return the arms in the order of `get_arm_names`, or one unnamed arm without an experiment."""
    experiment = settings.experiment
    if experiment is None:
        return [Arm(None, None, settings)]
    total_share = math.fsum(arm.share for arm in experiment.arms.values())
    if not math.isclose(total_share, 1, abs_tol=1e-6):
        raise SettingsError(
            f"The shares of score.experiment.arms sum to {total_share:g}, expected 1."
        )
    return [
        Arm(name, experiment.arms[name].model, _apply_overrides(settings, name, arm))
        for name, arm in sorted(experiment.arms.items())
    ]


def get_arm_names(experiment: ExperimentSettings) -> list[str]:
    """Return the names sorted, so that their order in a config file does not reassign users."""
    return sorted(experiment.arms)


def assign_arms(experiment: ExperimentSettings, user_ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return [users] indices into `get_arm_names(experiment)`.

    A user's position in [0, 1) is the first 32 bits of the SHA-256 of "NAME:USER_ID". The arms
    divide that interval by their shares. SQL can compute the same position.
    """
    prefixes = b"".join(
        hashlib.sha256(f"{experiment.name}:{user_id}".encode()).digest()[:4]
        for user_id in user_ids.to_pylist()
    )
    positions = np.frombuffer(prefixes, ">u4") / 2**32
    bounds = np.cumsum([experiment.arms[name].share for name in get_arm_names(experiment)])
    return np.searchsorted(bounds / bounds[-1], positions, side="right")


def _apply_overrides(settings: ScoreSettings, name: str, arm: ArmSettings) -> ScoreSettings:
    prefix, overrides = f"score.experiment.arms.{name}", dict(arm.model_extra or {})
    nested = overrides.pop("score", {})
    if not isinstance(nested, dict):
        raise SettingsError(f"Setting {prefix}.score is {nested!r}, expected a mapping.")
    overrides = _merge_values(nested, overrides)
    for key in RUN_SETTINGS:
        if key in overrides:
            raise SettingsError(f"Setting {prefix}.{key}: score.{key} applies to the whole run.")
    try:
        return ScoreSettings.model_validate(_merge_values(settings.model_dump(), overrides))
    except ValidationError as error:
        problems = (
            f"Setting {prefix}.{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
            for problem in error.errors()
        )
        raise SettingsError(" ".join(problems)) from None


def _merge_values(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge_values(base.get(key), value) for key, value in override.items()}
