"""Bootstrap intervals. All estimates share one set of resamples, so any two are paired."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

RESAMPLE_COUNT = 1000
# Beyond this many, users are resampled in groups, which keeps the cost constant.
GROUP_COUNT = 4096


@dataclass(frozen=True)
class Estimate:
    value: float
    count: int  # of the lists, or other observations, behind `value`
    resamples: np.ndarray | None = None  # [RESAMPLE_COUNT]

    @classmethod
    def from_values(cls, values: np.ndarray, user_indices: np.ndarray) -> Self:
        """Estimate the mean of `values`. Those with the same user index are resampled together."""
        return cls.from_sums(values, np.ones(len(values)), user_indices)

    @classmethod
    def from_sums(cls, sums: np.ndarray, counts: np.ndarray, user_indices: np.ndarray) -> Self:
        """As `from_values`, where each element of `sums` adds up that many of `counts` values."""
        sums, counts = (
            np.bincount(user_indices % GROUP_COUNT, weights, GROUP_COUNT)
            for weights in (sums, counts)
        )
        sizes, mean = _get_resample_weights() @ counts, float(sums.sum() / counts.sum())
        resamples = np.where(sizes > 0, _get_resample_weights() @ sums / np.maximum(sizes, 1), mean)
        return cls(mean, int(counts.sum()), resamples)

    @classmethod
    def from_folds(cls, estimates: Sequence[Estimate], resample_folds: bool = False) -> Self:
        """Average one estimate per fold. Set `resample_folds` for folds drawn at random."""
        mean = float(np.mean([estimate.value for estimate in estimates]))
        count = sum(estimate.count for estimate in estimates)
        if estimates[0].resamples is None:
            return cls(mean, count)
        resamples = np.array([estimate.resamples for estimate in estimates])
        if resample_folds:
            fold_indices = np.random.default_rng(0).integers(len(estimates), size=resamples.shape)
            resamples = np.take_along_axis(resamples, fold_indices, 0)
        return cls(mean, count, resamples.mean(0))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval. Both ends are NaN for an estimate without resamples."""
        if self.resamples is None:
            return np.nan, np.nan
        low, high = np.quantile(self.resamples, [0.025, 0.975])
        return float(low), float(high)

    def __sub__(self, other: Estimate) -> Estimate:
        resamples = self._get_resamples() - other._get_resamples()
        return Estimate(self.value - other.value, self.count, resamples)

    def __truediv__(self, other: Estimate) -> Estimate:
        """The result has no interval if a resample of `other` is not positive."""
        divisors = other._get_resamples()
        if not (divisors > 0).all():
            return Estimate(self.value / other.value if other.value else np.nan, self.count)
        return Estimate(self.value / other.value, self.count, self._get_resamples() / divisors)

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return ""
        low, high = self.interval
        interval = "" if self.resamples is None else f" ({low:{spec}} to {high:{spec}})"
        return f"{self.value:{spec}}{interval}"

    def _get_resamples(self) -> np.ndarray:
        return np.full(RESAMPLE_COUNT, self.value) if self.resamples is None else self.resamples


@cache
def _get_resample_weights() -> np.ndarray:
    """Return [resamples, groups] multiplicities: the Poisson bootstrap."""
    return np.random.default_rng(0).poisson(1, (RESAMPLE_COUNT, GROUP_COUNT)).astype(np.float64)
