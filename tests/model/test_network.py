"""The module against the paper's equations written out, and the kernel against the module."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mlam.data.catalog import Vocabulary
from mlam.data.content import Content
from mlam.data.ragged import build_offsets
from mlam.model.kernel import compute_neutral_embeddings, compute_tower_scores
from mlam.model.layers import Layers
from mlam.model.layout import CAST, FILTERS, MOVIE, SENTENCE, TAG, WORD
from mlam.model.network import Network

TOKEN_COUNT = 9
tokens = st.lists(st.integers(0, TOKEN_COUNT - 1), max_size=6)
movies = st.tuples(st.lists(tokens.filter(len), max_size=4), tokens, tokens)
cases = given(
    catalog=st.lists(movies, min_size=1, max_size=4),
    width=st.sampled_from([3, 16]),
    scale=st.sampled_from([0.1, 1.0, 8.0]),
    seed=st.integers(0, 99),
)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def build_content(catalog):
    def build_ragged(lists):
        flat = [item for items in lists for item in items]
        return build_offsets(np.array([len(items) for items in lists], int)), np.array(
            flat, np.int32
        )

    stories, casts, tags = zip(*catalog, strict=True)
    sentences = [sentence for story in stories for sentence in story]
    sentence_offsets = build_offsets(np.array([len(story) for story in stories]))
    return Content(
        sentence_offsets, *build_ragged(sentences), *build_ragged(casts), *build_ragged(tags)
    )


def build_random_network(width, scale, seed):
    torch.manual_seed(seed)
    network = Network(TOKEN_COUNT, TOKEN_COUNT, TOKEN_COUNT, width).requires_grad_(False)
    for table in (network.words, network.cast, network.tags):
        table.weight *= scale
    # An odd seed gives diagonal join layers, for which the kernel has a shortcut.
    for level in network.levels.values() if seed % 2 else ():
        level.join.weight *= torch.eye(width).repeat(1, 2)
    return network


def build_layers(network):
    return Layers.from_weights(network.export_weights(), Vocabulary(*[[""] * TOKEN_COUNT] * 3))


def evaluate_equations(weights, story, cast, filters):
    """Eqs. 1 to 20, one item at a time, in float64."""

    def softmax_isr(logits, alpha):
        bounded = np.array([x / np.sqrt(1 + alpha * x**2) for x in logits])
        return np.exp(bounded) / np.exp(bounded).sum()

    def level(name, items, user_filter, alpha, free_alpha):
        g, b, w, bias = (
            weights[f"levels.{name}.{key}"].astype(float)
            for key in ("free.weight", "free.bias", "join.weight", "join.bias")
        )
        attention = softmax_isr([user_filter @ item for item in items], alpha)
        free = softmax_isr([g[0] @ item + b[0] for item in items], free_alpha)
        personal_sum = sum(a * item for a, item in zip(attention, items, strict=True))
        free_sum = sum(a * item for a, item in zip(free, items, strict=True))
        return np.tanh(np.concatenate([personal_sum, free_sum]) @ w.T + bias), attention

    words = [level("word", weights["words.weight"][s], filters[WORD], 4, 32) for s in story]
    h_t, sentences = level("sentence", [h for h, _ in words], filters[SENTENCE], 2, 16)
    h_c, members = level("cast", weights["cast.weight"][cast], filters[CAST], 1, 16)
    score = filters[MOVIE : MOVIE + 2].ravel() @ np.concatenate([h_t, h_c])
    return score, {WORD: np.concatenate([a for _, a in words]), SENTENCE: sentences, CAST: members}


def run_kernel(network, content, filters, movie):
    """One movie's tower scores, and for each level [user, token, (attention, contribution)]."""
    offsets = content.story_offsets, content.sentence_offsets, content.cast_offsets
    sizes = [int(np.diff(each)[movie]) for each in (*offsets, content.tag_offsets)]
    users = np.arange(len(filters), dtype=np.int32)
    bounds = build_offsets(np.repeat(sizes, len(users)))
    attributions = np.zeros((bounds[-1] + 1, 2), np.float32)
    starts = bounds[:-1].reshape(4, -1)
    layers = build_layers(network)
    scores = compute_tower_scores(
        layers,
        content,
        filters,
        np.ones((content.movie_count, 3), np.float32),
        users,
        0 * users + movie,
        starts,
        attributions,
    )
    return scores, [
        attributions[starts[level, :, None] + np.arange(n)] for level, n in enumerate(sizes)
    ]


@quick
@cases
def test_network_and_attention_match_the_equations(catalog, width, scale, seed):
    catalog = [([*story, [0, 1]], [*cast, 2], []) for story, cast, _ in catalog]
    network, content = build_random_network(width, scale, seed), build_content(catalog)
    filters = torch.randn(len(catalog), FILTERS, width)
    scores = network(content, filters).sum(1)
    for movie, (story, cast, _) in enumerate(catalog):
        score, attention = evaluate_equations(
            network.export_weights(), story, cast, filters[movie].double().numpy()
        )
        assert scores[movie].item() == pytest.approx(score, abs=2e-4)
        _, levels = run_kernel(network, content, filters.numpy(), movie)
        for level, expected in attention.items():
            np.testing.assert_allclose(levels[level][movie, :, 0], expected, atol=1e-4)


@quick
@cases
def test_kernel_matches_the_network(catalog, width, scale, seed):
    network, content = build_random_network(width, scale, seed), build_content(catalog)
    network.length_prior.fill_(1)
    network.gain_powers.copy_(torch.tensor([0.7, 0.8, 0.4]))
    filters = torch.randn(37, FILTERS, width)
    for movie in range(len(catalog)):
        expected = network(content.take(np.full(len(filters), movie)), filters)
        scores, _ = run_kernel(network, content, filters.numpy(), movie)
        np.testing.assert_allclose(scores, expected, atol=1e-3, rtol=1e-4)


@quick
@cases
def test_contributions_sum_to_their_tower_without_biases(catalog, width, scale, seed):
    network, content = build_random_network(width, scale, seed), build_content(catalog)
    network.gain_powers.fill_(0.5)
    for level in network.levels.values():
        level.join.bias.zero_()
    scores, levels = run_kernel(network, content, torch.randn(5, FILTERS, width).numpy(), 0)
    for level, tower in ((WORD, 0), (SENTENCE, 0), (CAST, 1), (TAG, 2)):
        np.testing.assert_allclose(levels[level][:, :, 1].sum(1), scores[:, tower], atol=1e-3)


@quick
@cases
def test_neutral_embeddings_match_the_network_without_filters(catalog, width, scale, seed):
    network, content = build_random_network(width, scale, seed), build_content(catalog)
    expected = network.encode(content, torch.zeros(len(catalog), FILTERS, width))
    actual = compute_neutral_embeddings(build_layers(network), content)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
