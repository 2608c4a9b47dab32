"""Optional pretrained word vectors: a GloVe text file, or a Hugging Face encoder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mlam.errors import InputError, SetupError

# Words to vectors: centred, of unit length, and zero for a word that the source lacks.
WordVectors = Callable[[list[str]], np.ndarray]


def open_word_vectors(source: str | None, words: list[str]) -> WordVectors | None:
    """Look all of `words` up once. The result serves any subset of them."""
    if not source:
        return None
    name = source.removeprefix("hf:")
    table = _encode(name, words) if name != source else _read_glove(Path(source), words)
    known_mask = table.any(1)
    if not known_mask.any():
        raise InputError(f"The word vectors {source} hold none of the stories' words.")
    table[known_mask] -= table[known_mask].mean(0)
    table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-9)
    indices = {word: index for index, word in enumerate(words)}
    return lambda requested: table[[indices[word] for word in requested]]


def _read_glove(path: Path, words: list[str]) -> np.ndarray:
    requested, vectors = set(words), {}
    try:
        with path.open(encoding="utf-8") as lines:
            size = len(next(lines, "").split()) - 1
            lines.seek(0)
            for line in lines:
                word, _, numbers = line.partition(" ")
                # Some published files have a few "words" that hold a space.
                if word in requested and len(values := numbers.split()) == size:
                    vectors[word] = np.array(values, np.float32)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as GloVe word vectors: {error}") from None
    missing = np.zeros(max(size, 1), np.float32)
    return np.array([vectors.get(word, missing) for word in words]).reshape(
        len(words), len(missing)
    )


def _encode(name: str, words: list[str]) -> np.ndarray:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise SetupError('A Hugging Face encoder needs: pip install ".[encoder]"') from None
    try:
        encoder = SentenceTransformer(name)
    except OSError as error:
        raise InputError(f"Cannot load the encoder {name}: {error}") from None
    return np.array(encoder.encode(words, batch_size=512), np.float32)
