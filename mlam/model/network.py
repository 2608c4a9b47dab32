"""The multilevel attraction model: Eqs. 1 to 20 of Hu, Jian, Cao and Chen (IJCAI 2018)."""

import numpy as np
import torch
from torch import Tensor, nn

from mlam.data.content import Content
from mlam.data.ragged import get_row_indices
from mlam.model.layout import ALPHAS, CAST, MOVIE, SENTENCE, TAG, TOWERS, WORD


def isr(x: Tensor, alpha: float) -> Tensor:
    return x * torch.rsqrt(1 + alpha * x * x)  # Eq. 2


class Level(nn.Module):
    """Pools groups of items twice, with a user's attention and with no one's, and joins the two."""

    def __init__(self, embedding_size: int, alphas: tuple[float, float]) -> None:
        super().__init__()
        self.alphas = alphas
        self.free = nn.Linear(embedding_size, 1)
        self.join = nn.Linear(2 * embedding_size, embedding_size)

    def forward(
        self, items: Tensor, offsets: np.ndarray, filters: Tensor, prior: Tensor | float = 1.0
    ) -> Tensor:
        group = torch.as_tensor(get_row_indices(offsets), device=items.device)

        def sum_groups(values: Tensor) -> Tensor:
            return values.new_zeros(len(filters), *values.shape[1:]).index_add(0, group, values)

        def pool(logits: Tensor, alpha: float) -> Tensor:
            weights = isr(logits, alpha).exp() * prior
            attention = weights / sum_groups(weights)[group]  # Eqs. 3, 5, 9, 11, 15, 17
            return sum_groups(attention[:, None] * items)  # Eqs. 4, 6, 10, 12, 16, 18

        attraction = (filters.index_select(0, group) * items).sum(1)  # Eqs. 1, 8, 14
        personal = pool(attraction, self.alphas[0])
        free = pool(self.free(items)[:, 0], self.alphas[1])
        return torch.tanh(self.join(torch.cat([personal, free], 1)))  # Eqs. 7, 13, 19


class Network(nn.Module):
    """The story, cast and tag towers.

    Two settings go beyond the paper, and are off at zero. `length_prior` weights a sentence's
    attention by its length to that power. `gain_powers` multiplies each tower by its number of
    tokens to that power, so that a long story says more than a short one.
    """

    length_prior: Tensor
    gain_powers: Tensor

    def __init__(self, words: int, cast: int, tags: int, embedding_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, embedding_size)
        self.cast = nn.Embedding(cast, embedding_size)
        self.tags = nn.Embedding(tags, embedding_size)
        self.levels = nn.ModuleDict({name: Level(embedding_size, ALPHAS[name]) for name in ALPHAS})
        self.register_buffer("length_prior", torch.zeros(()))
        self.register_buffer("gain_powers", torch.zeros(TOWERS))

    @classmethod
    def from_weights(cls, weights: dict[str, np.ndarray]) -> Network:
        words, cast, tags = (weights[f"{name}.weight"] for name in ("words", "cast", "tags"))
        network = cls(len(words), len(cast), len(tags), words.shape[1])
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network

    def export_weights(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def forward(self, content: Content, filters: Tensor) -> Tensor:
        """The story, cast and tag scores of movie `i` under `filters[i]`, as [pairs, TOWERS]."""
        return (filters[:, MOVIE:] * self.encode(content, filters)).sum(2)  # Eq. 20

    def encode(self, content: Content, filters: Tensor) -> Tensor:
        """Each tower's embedding of movie `i` as `filters[i]` sees it. An empty tower gives 0."""

        def to_tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=filters.device)

        word_filters = filters[:, WORD].index_select(
            0, to_tensor(get_row_indices(content.sentence_offsets))
        )
        words, cast, tags = map(to_tensor, (content.words, content.cast, content.tags))
        sentences = self.levels["word"](self.words(words), content.word_offsets, word_filters)
        prior = to_tensor(np.diff(content.word_offsets)) ** self.length_prior
        towers = [
            self.levels["sentence"](
                sentences, content.sentence_offsets, filters[:, SENTENCE], prior
            ),
            self.levels["cast"](self.cast(cast), content.cast_offsets, filters[:, CAST]),
            self.levels["tag"](self.tags(tags), content.tag_offsets, filters[:, TAG]),
        ]
        sizes = to_tensor(
            np.diff([content.story_offsets, content.cast_offsets, content.tag_offsets])
        )
        gains = (sizes.T > 0) * sizes.T**self.gain_powers
        return torch.stack(towers, 1) * gains[:, :, None]
