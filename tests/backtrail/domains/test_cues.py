import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.domains.scientific.cues import find_cues
from backtrail.domains.scientific.sections import split_sections
from backtrail.records.artifact import Reference, Section

REFERENCES = [
    Reference(key="adam", title="Adam", authors=("Diederik Kingma", "Jimmy Ba"), year=2015),
    Reference(key="ln", title="Layer Normalization", authors=("Jimmy Ba", "Jamie Kiros", "Geoffrey Hinton"), year=2016),
    Reference(key="int8", title="LLM.int8()", authors=("Tim Dettmers", "Mike Lewis", "Younes Belkada"), year=2022),
    Reference(key="qlora", title="QLoRA", authors=("Tim Dettmers", "Artidoro Pagnoni", "Ari Holtzman"), year=2023),
    Reference(key="chrf", title="chrF", authors=("Maja Popović",), year=2015),
]


def cited(text, references=REFERENCES):
    cues = find_cues([Section(heading=None, text=text)], references)
    return sorted({at for cue in cues for at in cue.references})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Known [@adam; @QLoRA; @absent], on [1, 2].", [0, 3]),
        ("Recently, Kingma and Ba (2015) did it.", [0]),
        ("It helps (Kingma & Ba, 2015; Ba et al., 2016).", [0, 1]),
        ("It helps (Dettmers et al., 2022, 2023).", [2, 3]),
        ("Dettmers et al.'s (2023a) method, on [1, 2].", [3]),
        ("A metric (Popovic´, 2015).", [4]),
        ("A preprint (Kingma and Ba, 2014).", [0]),
        ("Earlier work [1, 3–4].", [0, 2, 3]),
        ("Unknown work (Vaswani et al., 2017).", []),
    ],
)
def test_only_the_cited_references_are_cued(text, found):
    assert cited(text) == found


def test_a_text_stripped_of_citations_takes_its_references_as_cited():
    assert cited("No citation here.") == [0, 1, 2, 3, 4]


def test_numbers_follow_the_references_own_labels_where_they_have_them():
    assert cited("See [12].", [Reference(key="7", title="A"), Reference(key="[12]", title="B")]) == [1]


@given(st.sets(st.integers(1, 5), min_size=1), st.sampled_from([", ", ",", "; ", "], ["]))
def test_numbered_citations_point_at_their_positions(numbers, separator):
    assert cited(f"Work [{separator.join(map(str, numbers))}] exists.") == sorted(n - 1 for n in numbers)


@given(st.text("Ba et al.,()[]@;-2016 ", max_size=60))
def test_any_text_cues_only_references_that_exist(text):
    assert set(cited(text)) <= set(range(len(REFERENCES)))


def test_plain_text_headings_are_told_from_prose():
    body = "Some work (Ba et al., 2016) has studied this question at length in\nseveral settings."
    text = f"2.1 Dense Retrieval\n{body}\nRandom Projection and Subspaces. {body}\nIt is hard. {body}"
    sections = split_sections(text, guess_headings=True)
    assert [section.heading for section in sections] == ["Dense Retrieval", "Random Projection and Subspaces"]
    assert sections[0].text == body.replace("\n", " ")
