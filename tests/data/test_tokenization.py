import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlam.data.tokenization import normalize_word, split_story


def test_sentences_survive_abbreviations_and_keep_their_spelling():
    story = "Mr. Hale's ship leaves the U.S. with $1,500.  It sinks!\n\nNobody drowns.[1]"
    assert split_story(story) == [
        (
            "Mr. Hale's ship leaves the U.S. with $1,500.",
            ["Mr", "Hale's", "ship", "leaves", "the", "U", "S", "with", "1,500"],
        ),
        ("It sinks!", ["It", "sinks"]),
        ("Nobody drowns.[1]", ["Nobody", "drowns"]),
    ]


@pytest.mark.parametrize(
    ("story", "words"),
    [
        ("侦探来到上海。他发现了秘密！", [["侦探", "来到", "上海"], ["他", "发现", "了", "秘密"]]),
        ("若い探偵が東京で眠る。", [["若い", "探偵", "が", "東京", "で", "眠る"]]),
        ("นักสืบไปกรุงเทพ", [["นักสืบ", "ไป", "กรุงเทพ"]]),
        ("यह कहानी है। वह गया।", [["यह", "कहानी", "है"], ["वह", "गया"]]),
        ("هل عادَ الولد؟ نعم، عاد.", [["هل", "عادَ", "الولد"], ["نعم", "عاد"]]),
        ("Ёжик ищет друга. Он найдёт!", [["Ёжик", "ищет", "друга"], ["Он", "найдёт"]]),
    ],
)
def test_other_scripts_give_real_words_and_sentences(story, words):
    assert [found for _, found in split_story(story)] == words


@pytest.mark.parametrize("story", ["", "  \n", "... !"])
def test_a_story_without_words_has_no_sentences(story):
    assert split_story(story) == []


@settings(max_examples=200, deadline=None)
@given(st.text(alphabet="aB 1.,'’!\n\"[]é侦探。😀कि"))
def test_every_token_is_a_substring(story):
    for sentence, words in split_story(story):
        assert sentence in story
        assert all(word in sentence for word in words)


def test_spellings_of_one_word_share_a_key():
    assert {normalize_word(word) for word in ["Café", "CAFE\u0301", "café’s", "ｃａｆé"]} == {
        "café"
    }
