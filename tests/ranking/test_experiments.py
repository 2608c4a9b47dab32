import numpy as np
import pyarrow as pa
import pytest

from mlam.errors import SettingsError
from mlam.ranking.experiments import assign_arms, build_arms
from mlam.settings import load_settings

USER_IDS = pa.array([f"u{index}" for index in range(20_000)])


def load_score_settings(arms, name="trial"):
    return load_settings(".", None, [f"score.experiment={{name: {name}, arms: {arms}}}"]).score


def assign_users(arms, name="trial"):
    return assign_arms(load_score_settings(arms, name).experiment, USER_IDS)


def test_assignment_follows_shares_and_ignores_arm_order():
    arm_indices = assign_users("{a: {share: 0.9}, b: {share: 0.1}, c: {share: 0}}")
    assert np.bincount(arm_indices) / len(USER_IDS) == pytest.approx([0.9, 0.1], abs=0.01)
    np.testing.assert_equal(assign_users("{b: {share: 0.1}, a: {share: 0.9}}"), arm_indices)
    assert assign_users("{a: {share: 0.7}, b: {share: 0.3}}")[arm_indices == 1].all()


def test_experiments_with_different_names_are_independent():
    arms = "{a: {share: 0.5}, b: {share: 0.5}}"
    assert (assign_users(arms, "x") == assign_users(arms, "y")).mean() == pytest.approx(0.5, 0.03)


def test_arm_keys_override_score_settings():
    control, test = build_arms(
        load_score_settings(
            "{test: {share: 0.1, model: 7, top_k: 3, score: {impressions: {discount: 0}}},"
            " control: {share: 0.9}}"
        )
    )
    assert (control.name, control.model_version, control.settings.top_k) == ("control", None, 10)
    assert (test.name, test.model_version, test.settings.top_k) == ("test", "7", 3)
    assert test.settings.impressions.discount == 0
    assert test.settings.impressions.half_life_days == control.settings.impressions.half_life_days


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ("{a: {share: 0.5}, b: {share: 0.4}}", "sum to 0.9, expected 1"),
        ("{a: {share: 1, topk: 3}}", r"arms\.a\.topk"),
        ("{a: {share: 1, diversity: 2}}", r"arms\.a\.diversity"),
        ("{a: {share: 1, partitions: 2}}", "whole run"),
    ],
)
def test_invalid_arms_are_refused(arms, message):
    with pytest.raises(SettingsError, match=message):
        build_arms(load_score_settings(arms))
