import pytest

from mlam.ingestion.lists import split_genres, split_people


@pytest.mark.parametrize(
    "cell",
    [
        "A|B",
        "A; B",
        "A, B, A",
        "A and B",
        "A, and B",
        "A/B",
        "A、B",
        "['A', 'B']",
        '["A", null, "B"]',
        "[A, B]",
        "[{'id': 1, 'name': 'A'}, {'id': 2, 'name': 'B'}]",
    ],
)
def test_split_people_accepts_common_list_formats(cell):
    assert split_people([cell]) == ["A", "B"]


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Robert Downey, Jr., Gwyneth Paltrow", ["Robert Downey, Jr.", "Gwyneth Paltrow"]),
        ("Ann Lee, Jr. NTR, Srinu", ["Ann Lee", "Jr. NTR", "Srinu"]),
        ("Ann (voice, songs), Bo", ["Ann (voice, songs)", "Bo"]),
        ("Lee, Ang|Earth, Wind & Fire", ["Lee, Ang", "Earth, Wind & Fire"]),
        ('["http://dbpedia.org/resource/Zo%C3%AB_Lin_(actor)"]', ["Zoë Lin (actor)"]),
        ("Unknown", []),
        ("N/A", []),
        (" ", []),
    ],
)
def test_split_people_keeps_names_whole(cell, names):
    assert split_people([cell, None]) == names


def test_split_genres_keeps_an_ampersand():
    assert split_genres(["Action & Adventure, Drama/War"]) == ["Action & Adventure", "Drama", "War"]


def test_split_people_handles_a_huge_cell():
    # A quadratic split would take many minutes on these 2 MB.
    assert split_people(["A B, " * 400_000 + "C (x, y)"]) == ["A B", "C (x, y)"]
