from dataclasses import replace

import numpy as np
import pytest
import torch

from mlam.errors import InputError
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.ranking.candidates import Shelf
from mlam.ranking.nightly import build_scorer
from mlam.ranking.pair_scores import compute_pair_scores
from mlam.ranking.scorer import Scorer
from mlam.ranking.top_k import rank_top_k
from mlam.ranking.user_batch import UserBatch
from mlam.settings import load_settings
from mlam.training import splits
from mlam.training.content_regression import ContentFeatures
from mlam.training.examples import Examples
from mlam.training.gate_fitting import GateTrainer
from mlam.training.metrics import compute_ndcg
from mlam.training.signals import fit_signals
from mlam.training.towers import build_towers
from mlam.training.train import train_model
from mlam.training.windows import build_windows
from mlam.training.word_vectors import open_word_vectors


def measure_ndcg(trained, model, split):
    scorer = build_scorer(model, trained.parsed_catalog, split.train, trained.settings.score)
    users, candidates = split.test_user_indices, np.arange(len(scorer.catalog))
    user_batch = UserBatch.from_interactions(scorer, split.train.take(users))
    lists = rank_top_k(scorer, user_batch, Shelf.from_indices(candidates), 10, len(candidates))
    return compute_ndcg(lists, split.test.take(users)).mean()


def test_default_model_trains_forward_and_beats_popularity(trained):
    validation = trained.validation
    assert validation.kind == "forward"
    assert validation.ndcg > 2 * validation.popularity_ndcg
    assert validation.model.reference_time < validation.split.test.times.min()


def test_windows_are_random_without_times_or_with_few_users(trained):
    timeless = replace(trained.interactions, times=trained.interactions.times * np.nan)
    few_users, movie_count = trained.interactions.take(np.arange(100)), len(trained.parsed_catalog)
    assert build_windows(timeless, movie_count, None, 0)[0] == "random"
    assert build_windows(few_users, movie_count, None, 0)[0] == "random"
    with pytest.raises(InputError, match="needs watches with times"):
        build_windows(timeless, movie_count, "next", 0)


def test_towers_compute_the_regression(trained):
    features = ContentFeatures.from_catalog(trained.parsed_catalog, None)
    rng = np.random.default_rng(0)
    targets = rng.standard_normal((len(features.catalog), 48), np.float32)
    coefficients = features.regress(np.ones(len(targets), bool), targets, 2)
    network, filter_map = build_towers(features, coefficients, targets, Hyperparameters())
    model = replace(trained.model, network=network.export_weights(), filter_map=filter_map)
    actual = Scorer.from_model(model, features.catalog).base.tower_embeddings.sum(0)[:, :48]
    expected = features.matrix @ coefficients
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)


def test_training_scores_equal_serving_scores(trained):
    """The examples hold signals at the initial gates, which the trainer combines for any others."""
    split, scorer = trained.validation.split, trained.ranker.scorer

    def replace_gates(gates):
        return replace(scorer, base=replace(scorer.base, model=replace(scorer.model, gates=gates)))

    examples = Examples.from_window(replace_gates(Gates.create_initial(0)), split, 0)
    trainer = GateTrainer([examples], scorer.model.gates, 0, 0)
    scorer = replace_gates(trainer.fit([np.arange(50)], effort=0).gates)
    user_batch = UserBatch.from_interactions(scorer, split.train.take(examples.user_indices[:50]))
    movies = examples.movie_indices[:50]
    users = np.arange(50).repeat(movies.shape[1])
    served = compute_pair_scores(scorer, user_batch, users, movies.ravel()).parts.sum(1)
    fitted = trainer.compute_scores(trainer.windows[0], torch.arange(50)).detach().numpy()
    errors = served.reshape(movies.shape) - fitted
    # The attention's direction differs a little between the two sets of gates.
    assert np.abs(errors - errors.mean(1, keepdims=True)).mean() < 0.01 * served.std()


def test_paper_preset_learns_and_falls_back_for_new_users(trained, tmp_path):
    overrides = ["train.preset=paper", "paper.width=16", "paper.cast_epochs=4", "paper.epochs=5"]
    split = splits.split_released(trained.interactions, 0)
    settings = load_settings(tmp_path, None, [*overrides, "paper.learning_rate=0.02"])
    model, validation = train_model(
        trained.parsed_catalog, split.train.take(np.arange(1400)), settings
    )
    untrained = replace(model, user_embeddings=np.roll(model.user_embeddings, 1, axis=0))
    assert validation is None
    assert measure_ndcg(trained, model, split) > 1.3 * measure_ndcg(trained, untrained, split)
    scorer = Scorer.from_model(model, trained.parsed_catalog)
    personal = UserBatch.from_interactions(scorer, split.train).personal_mask
    assert personal[:1400].mean() > 0.99
    assert not personal[1400:].any()


def test_training_for_next_learns_a_planted_order(trained, tmp_path):
    rng, count = np.random.default_rng(0), len(trained.parsed_catalog)
    order = (rng.integers(count, size=(800, 1)) + np.arange(24)) % count
    users, times = np.repeat(np.arange(800), 24), 1e9 + np.tile(np.arange(24.0), 800) * 1e5
    interactions = type(trained.interactions).from_plays(
        trained.interactions.user_ids.take(users), order.ravel(), times, times * np.nan
    )
    settings = load_settings(tmp_path, None, ["train.tune_for=next"])
    split = splits.split_next(interactions, 7)
    model, _ = train_model(trained.parsed_catalog, split.train, settings)
    assert measure_ndcg(trained, model, split) > 0.8


def test_glove_vectors_give_meaning_to_related_words(trained, tmp_path):
    themes, glove = trained.dataset.theme_words, tmp_path / "glove.txt"
    lines = [
        " ".join([word, *map(str, np.eye(len(themes))[row])])
        for row, words in enumerate(themes.values())
        for word in words
    ]
    glove.write_text("\n".join(lines))
    vectors = open_word_vectors(str(glove), trained.parsed_catalog.vocabulary.words)
    split = splits.split_new(trained.interactions, 0, share=0.85)
    plain, pretrained = (
        fit_signals(
            ContentFeatures.from_catalog(trained.parsed_catalog, source),
            split.train,
            Hyperparameters(),
            Gates.create_fixed(),
        )
        for source in (None, vectors)
    )
    assert measure_ndcg(trained, pretrained, split) > 1.05 * measure_ndcg(trained, plain, split)
    glove.write_text("unrelatedword 1 2\n")
    with pytest.raises(InputError, match="none of the stories' words"):
        open_word_vectors(str(glove), trained.parsed_catalog.vocabulary.words)
