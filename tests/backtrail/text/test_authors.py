import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.text.authors import byline, parse_authors, surname


@pytest.mark.parametrize(
    "written",
    [
        "Diederik P. Kingma and Jimmy Ba",
        "Kingma, Diederik P. and Ba, Jimmy and others",
        "Diederik Kingma; Jimmy Ba; et al.",
        "Diederik Kingma, Jimmy Ba",
        "Diederik Kingma, and Jimmy Ba",
        "Kingma, D. P., & Ba, J.",
        "Kingma, D. P., Ba, J.",
        "Kingma DP, Ba J",
        "Diederik Kingma 0001 and Jimmy Ba",
        ["Kingma, Diederik", "Jimmy Ba"],
    ],
)
def test_author_lists_give_the_same_surnames(written):
    assert byline(parse_authors(written)) == "Kingma and Ba"


def test_a_surname_with_a_particle_stays_one_person():
    assert parse_authors("van der Maaten, Laurens and Hinton, Geoffrey") == (
        "Laurens van der Maaten",
        "Geoffrey Hinton",
    )


@given(st.text("aAB ,;.&{}nd1", max_size=40))
def test_every_parsed_author_has_a_surname(written):
    assert all(map(surname, parse_authors(written)))
