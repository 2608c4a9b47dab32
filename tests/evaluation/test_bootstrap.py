import numpy as np
import pytest

from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.report.comparisons import MethodComparison

USERS = np.arange(2500)
NOISE = np.random.default_rng(0).normal(size=(2, len(USERS)))


def test_interval_spans_two_standard_errors_and_differences_are_paired():
    first, second = (Estimate.from_values(NOISE[0] + shift, USERS) for shift in (0.01, 0))
    assert np.subtract(first.interval, first.value) == pytest.approx([-0.039, 0.039], abs=0.005)
    assert (first - second).interval == pytest.approx([0.01, 0.01])


def test_same_users_in_several_folds_do_not_narrow_interval():
    estimate = Estimate.from_values(NOISE[0], USERS)
    assert Estimate.from_folds([estimate] * 3).interval == pytest.approx(estimate.interval)


def test_resampling_folds_widens_interval():
    estimates = [Estimate.from_values(np.full(len(USERS), value), USERS) for value in (0.0, 1.0)]
    assert Estimate.from_folds(estimates).interval == pytest.approx([0.5, 0.5])
    assert Estimate.from_folds(estimates, resample_folds=True).interval == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("gain", "noise", "expected"),
    [(0.1, 0.1, "Yes"), (0.01, 0.01, "Barely"), (-0.01, 0.1, "No"), (0.1, 9, "Cannot tell")],
)
def test_comparison_requires_significant_and_large_gain(gain, noise, expected):
    values = {"new": 1 + gain + noise * NOISE[1], "old": np.ones(len(USERS))}
    estimates = {name: Estimate.from_values(each, USERS) for name, each in values.items()}
    assert MethodComparison("?", "new", "old", estimates).answer == expected
