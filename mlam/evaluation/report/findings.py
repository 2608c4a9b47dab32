"""The report's questions, each with the estimates that answer it."""

from collections.abc import Iterator, Mapping

from mlam.evaluation.baselines.als import SPARK_ALS
from mlam.evaluation.baselines.popularity import POPULARITY, RETURNING_TRENDING
from mlam.evaluation.baselines.regression import CONTENT_RIDGE, EASE
from mlam.evaluation.evaluator import (
    CATALOGUE,
    NDCG,
    RELIANCE,
    SAMPLED,
    Estimates,
    ResultRow,
    SplitResult,
)
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.rankers import Method
from mlam.evaluation.report import studies
from mlam.evaluation.report.blend import BLEND, CONTENT_BLEND
from mlam.evaluation.report.comparisons import (
    BarChart,
    Findings,
    LineChart,
    MethodComparison,
    Section,
)
from mlam.evaluation.report.methods import (
    AVERAGE_CONTENT,
    EARLY_FUSION,
    LATE_FUSION,
    NEIGHBOURS,
    RANDOM,
)
from mlam.evaluation.report.studies import BOTH, WATCHES
from mlam.evaluation.sampled import RECALL_KS, SAMPLED_SPLITS

_RANKING_METHODS = (NEIGHBOURS, CONTENT_RIDGE, BLEND, CONTENT_BLEND)
# Per split: the methods to evaluate besides its baselines, and the fits that the studies reuse.
REPORT_METHODS: dict[str, tuple[Method, ...]] = {
    "forward": _RANKING_METHODS,
    "released": (*_RANKING_METHODS, EARLY_FUSION, LATE_FUSION),
    "new": (AVERAGE_CONTENT, RANDOM),
}
RETAINED_METHODS = {"released": tuple(studies.BUCKET_METHODS.values())}
_METHOD_LABELS = {
    POPULARITY.name: "baseline predictors (popularity)",
    RETURNING_TRENDING.name: "temporal effects (trending)",
    SPARK_ALS.name: "factorisation (Spark ALS)",
    NEIGHBOURS.name: NEIGHBOURS.name,
    EASE.name: "optimised neighbourhood (EASE)",
    CONTENT_RIDGE.name: "content alone",
    **{method.name: method.name for method in (BLEND, CONTENT_BLEND, MLAM)},
}
_SPLIT_LABELS = {"forward": "the next 30 days", "released": "random held-out watches"}


def build_findings(results: Mapping[str, SplitResult]) -> Findings:
    """`results` holds the released split, and forward and new where the watches allow them."""
    fold = results["released"].first_fold
    buckets = studies.measure_by_watcher_count(fold)
    similarity, tagging = studies.measure_similarity(fold), studies.measure_tagging(fold)
    ranking, new_movies = _build_ranking_section(results), _build_new_section(results.get("new"))
    sections = [
        ranking,
        new_movies,
        _build_bucket_section(buckets),
        _build_similarity_section(similarity),
        _build_tagging_section(tagging),
        _build_fusion_section(results["released"]),
        _build_blend_section(results),
        _build_recall_section(results),
    ]
    rows = [
        *(row for label in buckets for row in _iter_rows("watches", label, NDCG, buckets[label])),
        *_iter_rows("similarity", CATALOGUE, "held_out_cosine", similarity),
        *_iter_rows("tagging", CATALOGUE, "average_precision", tagging),
    ]
    watch_count = len(fold.train.movie_indices) + len(fold.test.movie_indices)
    user_count, movie_count = fold.matrix.shape
    return Findings(
        _summarize_answer(ranking, new_movies),
        f"{watch_count:,} watches by {user_count:,} users, {movie_count:,} movies",
        [section for section in sections if section.charts],
        rows,
    )


def _summarize_answer(ranking: Section, new_movies: Section) -> str:
    if any(comparison.is_improvement for comparison in ranking.comparisons):
        return "Yes, even for movies that people have watched."
    if any(comparison.is_improvement for comparison in new_movies.comparisons):
        return "Yes, for new movies. For watched ones it adds no clear gain."
    if any(comparison.answer == "No" for comparison in new_movies.comparisons):
        return "No: it adds no clear gain to recommendations, even for new movies."
    return "These watches are too few to tell."


def _build_ranking_section(results: Mapping[str, SplitResult]) -> Section:
    comparisons, charts = [], []
    for name, split_label in _SPLIT_LABELS.items():
        if name in results:
            ndcgs = _get_ndcgs(results[name])
            question = f"Does content improve recommendations for {split_label}?"
            comparisons.append(MethodComparison(question, CONTENT_BLEND.name, BLEND.name, ndcgs))
            bars = {label: ndcgs[key] for key, label in _METHOD_LABELS.items() if key in ndcgs}
            charts.append(BarChart(f"{name}: {split_label}", "NDCG@10", bars))
    text = (
        "The methods of the Netflix Prize, ranking the whole catalogue. The blend is a set of "
        "boosted trees over their scores, trained once on watches alone and once with content too."
    )
    return Section("Recommending", text, comparisons, charts)


def _build_new_section(result: SplitResult | None) -> Section:
    text = (
        "Movies that nobody has watched, ranked among themselves. Content can predict that a movie "
        "will be popular, or who will like it. The verdict asks for the second."
    )
    if not result:
        return Section("New movies", text, [], [])
    ndcgs, methods = _get_ndcgs(result), (RANDOM, AVERAGE_CONTENT, CONTENT_RIDGE, MLAM)
    question = "Does content tell who will watch a new movie?"
    comparison = MethodComparison(question, CONTENT_RIDGE.name, AVERAGE_CONTENT.name, ndcgs)
    chart = BarChart("new", "NDCG@10", {method.name: ndcgs[method.name] for method in methods})
    return Section("New movies", text, [comparison], [chart])


def _build_bucket_section(buckets: dict[str, Estimates]) -> Section:
    comparisons = [
        MethodComparison(f"Does content help movies with {label} watches?", BOTH, WATCHES, ndcgs)
        for label, ndcgs in buckets.items()
    ]
    text = (
        "Movies ranked among others with about as many watches, by content ridge, by EASE, and "
        "by one regression over both. Buckets differ in size, so compare the methods within one."
    )
    chart = LineChart("released, by a movie's watches", "NDCG@10", "training watches", buckets)
    return Section("Where content stops mattering", text, comparisons, [chart] if buckets else [])


def _build_similarity_section(cosines: Estimates) -> Section:
    text = (
        "Each movie's ten nearest neighbours, measured by how many held-out watchers they share "
        "with it."
    )
    comparison = MethodComparison("Does content find better neighbours?", BOTH, WATCHES, cosines)
    chart = BarChart("neighbours by", "held-out co-watch cosine", cosines)
    return Section("Similarity", text, [comparison], [chart] if cosines else [])


def _build_tagging_section(precisions: Estimates) -> Section:
    text = (
        "Half the movies' genres are hidden, then predicted from the story, from the co-watch "
        "graph, and by a classifier of the story that is regularised over that graph. A story "
        "that names its genre makes this easy for content."
    )
    comparison = MethodComparison("Does the story improve tagging?", BOTH, WATCHES, precisions)
    chart = BarChart("genres from", "average precision", precisions)
    return Section("Tagging", text, [comparison], [chart] if precisions else [])


def _build_fusion_section(result: SplitResult) -> Section:
    ndcgs, methods = _get_ndcgs(result), (CONTENT_RIDGE, EASE, LATE_FUSION, EARLY_FUSION)
    text = (
        "Early fusion is one regression over watches and content. Late fusion adds the scores of "
        "a regression over each."
    )
    question = "Does early fusion beat late?"
    comparison = MethodComparison(question, EARLY_FUSION.name, LATE_FUSION.name, ndcgs)
    chart = BarChart("released", "NDCG@10", {method.name: ndcgs[method.name] for method in methods})
    return Section("Fusion", text, [comparison], [chart])


def _build_blend_section(results: Mapping[str, SplitResult]) -> Section:
    comparisons, charts = [], []
    for name, split_label in _SPLIT_LABELS.items():
        if name in results:
            question, ndcgs = (
                f"Does the blend beat MLAM for {split_label}?",
                _get_ndcgs(results[name]),
            )
            comparisons.append(MethodComparison(question, CONTENT_BLEND.name, MLAM.name, ndcgs))
            importances = results[name].methods[CONTENT_BLEND.name].estimates[RELIANCE]
            bars = dict(sorted(importances.items(), key=lambda item: -item[1].value))
            charts.append(BarChart(f"{name}: the blend's features", "share of reliance", bars))
    text = (
        "Reliance is permutation importance: the error added by shuffling one feature among a "
        "user's movies, as a share of the sum over all features."
    )
    return Section("The blend and MLAM", text, comparisons, charts)


def _build_recall_section(results: Mapping[str, SplitResult]) -> Section:
    charts = []
    for name in SAMPLED_SPLITS:
        if name in results:
            recalls = {
                str(k): {
                    method: result.estimates[SAMPLED][f"recall_at_{k}"]
                    for method, result in results[name].methods.items()
                    if SAMPLED in result.estimates
                }
                for k in RECALL_KS
            }
            charts.append(LineChart(f"{name} movies", "recall", "list length", recalls))
    text = "The paper's Figure 3: held-out watches ranked among ten times as many random movies."
    return Section("Recall at 5 to 50", text, [], charts)


def _get_ndcgs(result: SplitResult) -> Estimates:
    return {name: method_result.ndcg for name, method_result in result.methods.items()}


def _iter_rows(split: str, protocol: str, metric: str, estimates: Estimates) -> Iterator[ResultRow]:
    return (ResultRow(split, protocol, name, metric, value) for name, value in estimates.items())
