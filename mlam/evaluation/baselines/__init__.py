"""The recommenders that a team might run in place of MLAM, by split."""

from mlam.evaluation.baselines.als import SPARK_ALS
from mlam.evaluation.baselines.item_knn import ITEM_KNN, REPLAY_ITEM_KNN, UNTIMED_ITEM_KNN
from mlam.evaluation.baselines.popularity import POPULARITY, RETURNING_TRENDING, TRENDING
from mlam.evaluation.baselines.regression import CONTENT_RIDGE, EASE
from mlam.evaluation.rankers import Method

_POPULARITY_BASELINES = (POPULARITY, TRENDING, RETURNING_TRENDING)
BASELINES: dict[str, tuple[Method, ...]] = {
    "forward": (*_POPULARITY_BASELINES, ITEM_KNN, SPARK_ALS, EASE),
    # These are cheap enough to refit on every day of the replay.
    "replay": (*_POPULARITY_BASELINES, REPLAY_ITEM_KNN),
    "released": (POPULARITY, UNTIMED_ITEM_KNN, SPARK_ALS, EASE),
    "new": (CONTENT_RIDGE,),
    "next": (*_POPULARITY_BASELINES, ITEM_KNN, SPARK_ALS, EASE),
}
