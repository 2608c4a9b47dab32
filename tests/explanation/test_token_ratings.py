import pyarrow as pa
import pytest

from mlam.data.catalog import parse_catalog
from mlam.explanation.credits import rate_credits
from mlam.explanation.features import MovieFeatures
from mlam.explanation.sensitive import SensitiveTerms
from mlam.explanation.story_words import rate_words
from mlam.storage.schemas import load_schema


def rate_stories(stories, genres=None):
    """Return the priority of each word of the first story, and those that a line may quote."""
    rows = [
        {"movie_id": f"{i:03}", "story": story, "genres": genres and [genres[i]], "cast": cast}
        for i, story in enumerate(stories)
        for cast in [["Holly Hunter"]]
    ]
    catalog = parse_catalog(pa.Table.from_pylist(rows, load_schema("movies").arrow))
    genre_vectors = MovieFeatures.from_catalog(catalog).genre_vectors
    ratings = rate_words(catalog, genre_vectors, SensitiveTerms())
    token_indices = range(catalog.content.story_offsets[1])
    priorities = {
        catalog.words.get_text(index): ratings.priorities[index] for index in token_indices
    }
    return priorities, set(ratings.texts.take(ratings.quotable[[0]].indices).to_pylist())


def test_english_subjects_rank_first_and_only_listed_words_are_quoted():
    story = "A Jewish sheriff hunts sharks near Amity, genetically, in a 1975 film with Hunter."
    priorities, quotable = rate_stories([story, "A dog sleeps.", "A cat wakes."])
    assert quotable == {"sharks", "sheriff"}
    ranked = [priorities[w] for w in ("sharks", "sheriff", "hunts", "genetically", "film")]
    assert ranked == sorted(set(ranked), reverse=True)
    assert priorities["film"] > 0
    assert priorities["Jewish"] == priorities["Hunter"] == priorities["1975"] == 0


def test_other_languages_quote_words_that_predict_a_genre():
    topics = ["vampiro", "naufragio", "atraco", "boda"] * 12
    _, quotable = rate_stories([f"La historia de un {topic} judío." for topic in topics], topics)
    assert quotable == {"vampiro"}


@pytest.mark.parametrize("story", ["सैनिक समुद्र पार करता है", "海賊が宝を探す", "zorp blick fnar"])
def test_words_keep_a_priority_without_letter_case_or_genres(story):
    priorities, _ = rate_stories([story, story])
    assert len(priorities) >= 3
    assert min(priorities.values()) > 0


def test_sensitive_terms_match_whole_words_wildcards_and_unspaced_scripts():
    sensitive = ["JEWS", "suicidal", "LGBTQ Movies", "Faith & Spirituality", "同性恋", "еврейский"]
    harmless = ["jewel", "grape", "Essex", "海賊", "Comedy"]
    matches = SensitiveTerms().match_words(pa.array(sensitive + harmless))
    assert matches.tolist() == [True] * len(sensitive) + [False] * len(harmless)


def test_titles_ignore_ambiguous_terms_and_match_extra_phrases_whole():
    terms = SensitiveTerms(["The Troubles", "gambl*", "(.", "*"])
    titles = ["Men in Black", "The Thing", "The Virgin Suicides", "The Troubles", "The Gambler"]
    assert terms.match_titles(pa.array(titles)).tolist() == [False, False, True, True, True]
    words = pa.array(["black", "troubles", "gambling", "thing"])
    assert terms.match_words(words).tolist() == [True, True, True, False]


def test_minor_credits_are_nameable_only_for_known_or_mentioned_people():
    extras = [f"Extra {letter}" for letter in "DCBA"]
    casts = [[*extras, "Bit Player", "Famous Cameo", "Named Lead", "Pen Name", "Unknown"]]
    casts += [["Abe Z", "Bea B", "Cy C", "Di D", "Ed E"]]
    casts += [["Famous Cameo", "Unknown", "Star One", "Star Two"]] * 6
    rows = [
        {
            "movie_id": str(index),
            "story": "It stars Lead, from a screenplay by Pen Name.",
            "cast": cast,
        }
        for index, cast in enumerate(casts)
    ]
    catalog = parse_catalog(pa.Table.from_pylist(rows, load_schema("movies").arrow))
    features = MovieFeatures.from_catalog(catalog)
    nameable = rate_credits(catalog, features).nameable
    billed, alphabetical = (features.person_names.take(nameable[[i]].indices) for i in (0, 1))
    assert set(billed.to_pylist()) == {*extras, "Famous Cameo", "Named Lead"}
    assert not alphabetical.to_pylist()
