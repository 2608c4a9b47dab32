import pyarrow as pa

from mlam.data.catalog import Vocabulary, parse_catalog
from mlam.storage.schemas import load_schema


def test_known_tokens_keep_their_spelling_and_order():
    rows = [
        {"movie_id": "a", "title": "Bare"},
        {
            "movie_id": "b",
            "title": "The Storm",
            "story": "Nothing known here. A STORM meets a storm in 1999. Pirates hire Vale.",
            "cast": ["Ann Vale", "Nobody Else", "ann vale"],
            "genres": ["Drama"],
            "year": 1999,
        },
    ]
    known = Vocabulary(["vale", "storm", "pirates", "1999"], ["ann vale"], ["1990s drama"])
    catalog = parse_catalog(
        pa.Table.from_pylist(rows, load_schema("movies").arrow)
    ).with_vocabulary(known)

    def get_texts(tokens):
        return tokens.spellings.take(tokens.spelling_indices).to_pylist()

    assert get_texts(catalog.sentences) == ["A STORM meets a storm in 1999.", "Pirates hire Vale."]
    assert get_texts(catalog.words) == ["STORM", "1999", "Pirates", "Vale"]
    assert catalog.content.words.tolist() == [1, 3, 2, 0]
    assert catalog.readable_mask.tolist() == [False, False, True, False]
    assert catalog.content.story_offsets.tolist() == [0, 0, 4]
    assert (get_texts(catalog.cast), get_texts(catalog.tags)) == (["Ann Vale"], ["1990s Drama"])
