"""Search against BM25 worked out from its formula."""

import math
import random
from collections import Counter
from itertools import islice

import pytest
import tantivy
from hypothesis import given
from hypothesis import strategies as st

from backtrail.records.document import Document
from backtrail_tools.entries import fill
from backtrail_tools.index import Index
from backtrail_tools.schema import schema

WORDS = [f"w{n}" for n in range(150)]
DRAW = random.Random(0)
# Up to 40 words, tantivy stores a length exactly.
TEXTS = [Counter(DRAW.choices(WORDS, [1 / (n + 1) for n in range(150)], k=DRAW.randint(2, 12))) for _ in range(3000)]
YEARS = [DRAW.choice(["2001", "2002", "2003", None]) for _ in TEXTS]
HOLDING = Counter(word for text in TEXTS for word in text)
MEAN = sum(text.total() for text in TEXTS) / len(TEXTS)


def score(words, text):
    norm = 1.2 * (0.25 + 0.75 * text.total() / MEAN)
    idf = {
        word: math.log(1 + (len(TEXTS) - HOLDING[word] + 0.5) / (HOLDING[word] + 0.5)) for word in words if word in text
    }
    return sum(weight * 2.2 * text[word] / (text[word] + norm) for word, weight in idf.items())


@pytest.fixture(scope="module")
def index():
    texts = (" ".join(text.elements()) for text in TEXTS)
    return Index.in_memory([Document(id=str(n), title="", text=t, date=YEARS[n]) for n, t in enumerate(texts)], "v")


@given(st.sets(st.sampled_from(WORDS[:8]) | st.sampled_from(WORDS), max_size=7), st.integers(1, 30), st.booleans())
def test_the_top_k_is_exhaustive_searchs_with_ties_in_the_corpus_order(index, words, count, dated):
    allowed = [row for row, year in enumerate(YEARS) if not dated or year in ("2001", None)]
    scored = sorted((-round(found, 9), row) for row in allowed if (found := score(words, TEXTS[row])))[:count]
    matches = list(islice(index.ranked(" ".join(words), "2001" if dated else None, 5), count))
    assert [match.row for match in matches] == [row for _, row in scored]
    assert [match.score for match in matches] == pytest.approx([-found for found, _ in scored], rel=1e-5)


def test_ties_are_in_the_corpus_order_across_segments():
    padding = (" ".join(f"p{row}x{n}" for n in range(39)) for row in range(15_000))
    documents = (Document(id=str(row), title="", text=f"alike {text}") for row, text in enumerate(padding))
    raw = tantivy.Index(schema())
    index = Index(raw, "v", fill(raw, documents, 15_000_000, split=False))
    assert raw.searcher().num_segments > 1
    assert [match.row for match in islice(index.ranked("alike", None, 5), 30)] == list(range(30))
