from mlam.evaluation.baselines.regression import CONTENT_RIDGE, EASE
from mlam.evaluation.evaluator import evaluate_methods
from mlam.evaluation.folds import iter_folds
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.report.findings import REPORT_METHODS, RETAINED_METHODS, build_findings
from tests.evaluation.data import generate_data


def test_report_answers_no_when_content_is_noise():
    context, interactions = generate_data(users=700, movies=450, watches=18_000, content_share=0)
    results = {}
    for name, baseline in ("released", EASE), ("new", CONTENT_RIDGE):
        fold = next(iter_folds(context, name, interactions))
        # The answer compares only baselines, so MLAM is not trained.
        fold.cache[MLAM] = fold.get_cached(baseline)
        methods, retained = [MLAM, baseline], RETAINED_METHODS.get(name, ())
        results[name] = evaluate_methods([fold], methods, REPORT_METHODS[name], retained)
    assert build_findings(results).answer.startswith("No")
