"""The quick paths give what the plain definitions give."""

import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from backtrail.records.document import Document, Scope
from backtrail.text.copies import Screen
from backtrail.text.names import Mentions
from backtrail.text.overlap import grams
from backtrail.text.words import spelled_words

SECRET = [f"w{n % 37}x{n % 11}" for n in range(120)]
pieces = st.lists(st.tuples(st.integers(0, 119), st.integers(0, 70), st.integers(0, 40)), max_size=4)


@given(st.text(" aZ9_-.é\u0301\u00ad…中ﬁ²\u00a0\u2028"))
def test_words_are_runs_of_letters_and_digits(text):
    plain = re.sub("[\u0301\u00ad]", "", unicodedata.normalize("NFKD", text))
    assert spelled_words(text) == re.findall(r"中|[^\W_中]+", plain)


@given(pieces, st.integers(8, 120))
def test_the_screen_hides_what_its_rules_say(pieces, length):
    secret = " ".join(SECRET[:length])
    text = " ".join(w for at, n, own in pieces for w in [*SECRET[at : at + n], *(f"o{at}y{k}" for k in range(own))])
    found, screen = grams(text), Screen(Scope(secrets=(secret,)))
    shared = found & grams(secret)
    copy = len(shared) >= min(25, len(grams(secret)) / 2) or len(shared) > len(found) / 2
    assert screen.hides(Document(id="d", title="", text=text)) == copy
    assert screen.shared([text]) == shared


@given(st.lists(st.lists(st.text("abs", min_size=1, max_size=3), max_size=5), max_size=3), st.text("ab", min_size=1))
def test_a_name_is_whole_words_in_a_row_or_their_plural(texts, name):
    seen = Mentions()
    for text in texts:
        seen.add(" ".join(text))
    runs = {"".join(text[a:b]) for text in texts for a in range(len(text)) for b in range(a + 1, len(text) + 1)}
    assert seen.has_name(name) == bool({name, f"{name}s"} & runs)
