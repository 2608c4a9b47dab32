import numpy as np
import pytest

from mlam.data.users import Impressions
from mlam.ranking.impressions import compute_impression_discounts
from mlam.settings import ImpressionSettings

DAY, RUN_DAY = 86_400, 20_000


def compute_discount(days_ago):
    """Return the offset of user 1 and movie 2, shown that many days before the run date's start."""
    ones = np.ones(len(days_ago), np.int64)
    impressions = Impressions.from_rows(3, ones, 2 * ones, (RUN_DAY - np.array(days_ago)) * DAY)
    settings = ImpressionSettings(discount=0.5, half_life_days=7)
    discounts = compute_impression_discounts(impressions, (RUN_DAY + 1) * DAY, 4, settings)
    assert (discounts.shape, discounts.dtype) == ((3, 4), np.float32)
    assert discounts.sum() == discounts[1, 2]
    return discounts[1, 2]


def test_discount_counts_distinct_days_with_decay():
    assert compute_discount([1, 8, 7.5]) == pytest.approx(-0.5 * 0.5)
    assert compute_discount([1, 2, 3, 4]) < compute_discount([1, 2]) < 0


@pytest.mark.parametrize("days_ago", [[], [0.1, 0.2, 0.3, 0.4], [1, -1, -2, np.nan, 9000]])
def test_one_day_and_future_impressions_give_no_discount(days_ago):
    assert compute_discount(days_ago) == 0


def test_discount_recovers_with_time():
    week = np.arange(1, 8)
    assert compute_discount(week) < compute_discount(week + 7) < compute_discount(week + 21) == 0
