"""Finding titles, methods and authors that a text names before anything has shown them."""

import re
from functools import lru_cache

from backtrail.records.anchor import Names
from backtrail.text.chinese import has_han
from backtrail.text.words import spelled_words, stems, terms, words

_ET_AL = re.compile(r"\b([^\W\d_][\w'’-]{0,40}),? et\.? al\b", re.IGNORECASE)


def is_coined(word: str) -> bool:
    """Whether a word is spelled like a coined name: `FastSpeech`, `BERT`, `T5`, `vLLM`."""
    rest = word[1:]
    plain = rest.islower() and rest.isalpha()
    return not plain and not word[:1].isdigit() and any(c.isupper() or c.isdigit() for c in rest)


def method_in_title(title: str) -> str | None:
    """`Longformer` in `Longformer: The Long-Document Transformer`."""
    head, colon, _ = title.partition(":")
    return head.strip() if colon and 1 <= len(head.split()) <= 2 else None


def named_authors(text: str) -> list[str]:
    return _ET_AL.findall(text)


class Mentions:
    """What a body of text names. Text can be added as a transcript grows."""

    def __init__(self, text: str = "") -> None:
        self._unread = [text]
        self._terms: list[str] = []
        self._vocabulary: set[str] = set()
        # Joined without spaces, so that `Fast Speech`, `fast-speech` and `FastSpeech` are one name.
        self._letters = ""
        self._edges = bytearray(b"\1")
        """For each offset into the letters, whether a word starts or ends there."""

    def add(self, text: str) -> None:
        self._unread.append(text)

    def has_term(self, term: str) -> bool:
        self._read()
        return term in self._vocabulary

    def has_name(self, name: str) -> bool:
        self._read()
        key = _name_key(name)
        singular, at = key.removesuffix("s"), -1
        while singular and (at := self._letters.find(singular, at + 1)) >= 0:
            spellings = (singular, key, f"{key}s")
            if self._edges[at] and any(self._letters.startswith(s, at) and self._edges[at + len(s)] for s in spellings):
                return True
        return False

    def has_title(self, title: str) -> bool:
        """All of a title's content words in a row, or most of a long one's. Two words are just a topic."""
        self._read()
        wanted, needed = _title_terms(title)
        if len(wanted) < 3 or sum(map(self._vocabulary.__contains__, wanted)) < needed:
            return False
        held = f" {' '.join(self._terms)} "
        return any(f" {' '.join(wanted[at : at + needed])} " in held for at in range(len(wanted) - needed + 1))

    def _read(self) -> None:
        """Text is read only when it is asked about, which much of it never is."""
        while self._unread:
            tokens = words(text := self._unread.pop(0))
            found = terms(text) if has_han(text) else stems(tokens)
            self._terms += found
            self._vocabulary.update(found)
            self._letters += "".join(tokens) + " "
            self._edges += b"".join([b"\1".rjust(len(token), b"\0") for token in tokens]) + b"\1"


@lru_cache(maxsize=2**15)
def _name_key(name: str) -> str:
    return "".join(words(name))


@lru_cache(maxsize=2**14)
def _title_terms(title: str) -> tuple[list[str], int]:
    """A title's terms, and how many of them in a row name it."""
    wanted = terms(title)
    return wanted, min(len(wanted), max(5, round(0.7 * len(wanted))))


def unseen_names(text: str, names: Names, seen: Mentions) -> list[str]:
    """The titles, methods and authors that `text` names and `seen` does not."""
    said = Mentions(text)
    people_and_methods = (*names.methods, *names.authors, *named_authors(text))
    found = [title for title in names.titles if said.has_title(title) and not seen.has_title(title)]
    found += [name for name in people_and_methods if said.has_name(name) and not seen.has_name(name)]
    return list(dict.fromkeys(found))


def unseen_coinages(text: str, seen: Mentions) -> list[str]:
    """Words spelled like a method's name that `seen` does not hold."""
    return [word for word in spelled_words(text) if is_coined(word) and not seen.has_name(word)]
