"""The contents of a report: comparisons of two methods, and the charts behind them."""

from collections.abc import Sequence
from typing import NamedTuple

from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.evaluator import Estimates, ResultRow

# With enough users any gain is significant, so a relative gain must also reach this size.
MIN_GAIN = 0.02
# An interval that reaches this relative gain is no evidence that there is none.
LARGE_GAIN = 0.1


class MethodComparison(NamedTuple):
    """Whether the method `candidate` beats `baseline`. Both are keys of `estimates`."""

    question: str
    candidate: str
    baseline: str
    estimates: Estimates

    @property
    def relative_gain(self) -> Estimate:
        baseline = self.estimates[self.baseline]
        return (self.estimates[self.candidate] - baseline) / baseline

    @property
    def is_improvement(self) -> bool:
        baseline = self.estimates[self.baseline]
        difference = self.estimates[self.candidate] - baseline
        return difference.interval[0] > 0 and difference.value >= MIN_GAIN * baseline.value

    @property
    def answer(self) -> str:
        if self.is_improvement:
            return "Yes"
        low, high = self.relative_gain.interval
        if low > 0:
            return "Barely"
        return "No" if high < LARGE_GAIN else "Cannot tell"


class BarChart(NamedTuple):
    title: str
    value_label: str
    estimates: Estimates


class LineChart(NamedTuple):
    title: str
    value_label: str
    x_label: str
    estimates_by_x: dict[str, Estimates]


class Section(NamedTuple):
    title: str
    text: str
    comparisons: Sequence[MethodComparison]
    charts: Sequence[BarChart | LineChart]


class Findings(NamedTuple):
    answer: str
    data_description: str
    sections: list[Section]
    rows: list[ResultRow]  # those of the studies; the splits have their own

    @property
    def comparisons(self) -> list[MethodComparison]:
        return [comparison for section in self.sections for comparison in section.comparisons]
