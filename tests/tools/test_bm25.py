"""Search against BM25 worked out from its formula."""

import math
import random
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.records.document import Document
from backtrail_tools.index import Index

WORDS = [f"w{n}" for n in range(150)]
DRAW = random.Random(0)
TEXTS = [Counter(DRAW.choices(WORDS, [1 / (n + 1) for n in range(150)], k=DRAW.randint(2, 12))) for _ in range(3000)]
YEARS = [DRAW.choice(["2001", "2002", "2003", None]) for _ in TEXTS]
HOLDING = Counter(word for text in TEXTS for word in text)
SPACING = 60
COUNT = len(TEXTS) * SPACING
MEAN = sum(text.total() for text in TEXTS) / COUNT


def score(words, text):
    norm = 1.2 * (0.25 + 0.75 * text.total() / MEAN)
    idf = {word: math.log(1 + (COUNT - HOLDING[word] + 0.5) / (HOLDING[word] + 0.5)) for word in words if word in text}
    return sum(weight * 2.2 * text[word] / (text[word] + norm) for word, weight in idf.items())


@pytest.fixture(scope="module")
def index():
    """Several segments, since terms are pruned by what earlier segments found. The filler has no terms."""
    texts = (" ".join(text.elements()) for text in TEXTS)
    real = [Document(id=str(row), title="", text=text, date=YEARS[row]) for row, text in enumerate(texts)]
    filler = [Document(id="", title="", text="")] * (SPACING - 1)
    return Index.passing((document for one in real for document in (one, *filler)), "v")


@given(st.sets(st.sampled_from(WORDS[:8]) | st.sampled_from(WORDS), max_size=7), st.integers(1, 30), st.booleans())
def test_the_top_k_is_exhaustive_searchs_with_ties_in_the_corpus_order(index, words, count, dated):
    allowed = [row for row, year in enumerate(YEARS) if not dated or year in ("2001", None)]
    scored = sorted((-round(found, 9), row) for row in allowed if (found := score(words, TEXTS[row])))[:count]
    matches = list(islice(index.ranked(" ".join(words), "2001" if dated else None, 5), count))
    exact = [score(words, TEXTS[match.row // SPACING]) for match in matches]
    assert [match.score for match in matches] == pytest.approx(exact, rel=2e-3)
    assert exact == pytest.approx([-found for found, _ in scored], rel=2e-3)
    assert all(match.row // SPACING in allowed for match in matches)
    assert matches == sorted(matches, key=lambda match: (-match.score, match.row))
    # A page of 3,000 holds every match, and so nothing is pruned.
    assert matches == list(islice(index.ranked(" ".join(words), "2001" if dated else None, 3000), count))


def test_a_very_long_query_keeps_its_rarest_terms(index):
    rarest = sorted(WORDS, key=HOLDING.get)[:100]
    (match,) = islice(index.ranked(" ".join([*rarest, *(f"absent{n}" for n in range(500))]), None, 1), 1)
    assert match.score == pytest.approx(max(score(rarest, text) for text in TEXTS), rel=2e-3)


def test_a_corpus_of_stop_words_alone_finds_nothing():
    assert list(Index.passing([Document(id="a", title="", text="the of")], "v").ranked("the cat", None, 3)) == []
