"""The faithfulness of a fold's explanations, and the quality of its reason lines."""

import numpy as np

from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.evaluator import K, ResultRow
from mlam.evaluation.faithfulness import measure_faithfulness
from mlam.evaluation.folds import Fold, sample_evenly
from mlam.evaluation.model_ranker import MLAM
from mlam.explanation.quality import measure_reasons
from mlam.ranking.candidates import FOR_YOU
from mlam.ranking.user_batch import UserBatch

EXPLANATIONS, REASONS = "explanations", "reasons"
REASON_USERS = 300


def evaluate_faithfulness(fold: Fold) -> list[ResultRow]:
    ranker = fold.get_cached(MLAM).get_top_k_ranker(K)
    return [
        ResultRow(
            EXPLANATIONS, row.token_type, row.selector, metric, Estimate(value, row.row_count)
        )
        for row in measure_faithfulness(ranker, fold.train, fold.seed)
        for metric, value in (("lowered", row.lowered), ("of_best", row.of_best))
    ]


def evaluate_reasons(fold: Fold) -> list[ResultRow]:
    """Measure grounding, repetition and length on the top-K lists of a sample of users."""
    ranker = fold.get_cached(MLAM).get_top_k_ranker(K)
    user_indices = sample_evenly(np.flatnonzero(fold.train.counts), REASON_USERS)
    user_batch = UserBatch.from_interactions(ranker.scorer, fold.train.take(user_indices))
    table = ranker.explainer.explain_lists(user_batch, ranker.rank(user_batch), FOR_YOU)
    metrics = measure_reasons(ranker.scorer, user_batch, table)._asdict()
    line_count = metrics.pop("line_count")
    return [
        ResultRow(REASONS, REASONS, MLAM.name, metric, Estimate(float(value), line_count))
        for metric, value in metrics.items()
    ]
