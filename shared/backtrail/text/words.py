"""Words and content terms, folded so that case, accents and inflection do not hide a match."""

import re
import threading
import unicodedata
from collections.abc import Iterable

import Stemmer

from backtrail.text import chinese
from backtrail.text.chinese import HAN

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")

_STOP_WORDS = """
    a about above across after again against al all along also although am among an and another any are
    as at be because been before being below between both but by can could did do does doing done down
    during e each eg either et etc for from further g had has have having he her here him his how however
    i ie if in into is it its itself just may me might more most much must my of off on once only onto or
    other others our out over own s same several shall she should so some such t than that the their them
    then there thereby therefore these they this those though through thus to too under until up upon us
    very via was we well were what when where whereas whether which while who whom whose why will with
    within would yet you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split()) | chinese.STOP_WORDS

_ASCII_WORDS = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_MAX_STEMS = 2**17


class _Stems(dict[str, str]):
    """Each word's stem, worked out once. A stop word's is empty."""

    _stemmer = Stemmer.Stemmer("english", 0)
    _lock = threading.Lock()

    def __missing__(self, word: str) -> str:
        with self._lock:
            if len(self) >= _MAX_STEMS:
                self.clear()
            self[word] = found = "" if word in STOP_WORDS else str(self._stemmer.stemWord(word))
        return found


stem = _Stems().__getitem__


def spelled_words(text: str) -> list[str]:
    """Words with their letter case kept. Each Chinese character is a word."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    # Most text with another character is still nearly all ASCII, for which the table is several times quicker.
    found: list[str] = []
    for piece in text.encode(errors="replace").translate(_ASCII_WORDS).decode().split():
        if piece.isascii():
            found.append(piece)
        else:
            found += _WORD.findall(_MARKS.sub("", unicodedata.normalize("NFKD", piece)))
    return found


def words(text: str) -> list[str]:
    return spelled_words(text.casefold())


def segments(text: str) -> list[str]:
    """`words`, but with Chinese characters joined into the words that they form."""
    if not chinese.has_han(text):
        return words(text)
    found: list[str] = []
    for piece in chinese.spaced(text).split():
        found += [piece] if chinese.has_han(piece[0]) else words(piece)
    return found


def terms(text: str) -> list[str]:
    """Stems of the content words, in order."""
    return stems(segments(text))


def stems(found: Iterable[str]) -> list[str]:
    return list(filter(None, map(stem, found)))


def title_key(title: str) -> str:
    """Equal for two spellings of one title. A plus sign counts: it tells a method from its successor."""
    return "".join(words(title.replace("&", " and ").replace("+", "plus")))


def sentence_case(phrase: str, prose: str = "") -> str:
    """Title Case undone, but for words with capitals inside them and the names that `prose` capitalises."""
    names = set(re.findall(r"(?<=[a-z] )[A-Z][a-z]+(?= [a-z]|[,.])", prose)) - {w.title() for w in plain_words(prose)}
    return re.sub(r"\b[A-Z][a-z]+\b", lambda word: word[0] if word[0] in names else word[0].lower(), phrase)


def plain_words(prose: str) -> set[str]:
    return {word for word in spelled_words(prose) if word.islower()}


def one_line(text: str) -> str:
    return " ".join(text.split())


def clip(text: str, characters: int) -> str:
    """At most that many characters, ending at a word where there is one."""
    if len(text) <= characters:
        return text
    head = text[: max(characters - 1, 0)]
    return (head.rpartition(" ")[0] or head).rstrip(",;: ") + "…"
