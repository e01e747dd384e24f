"""Finding titles, methods and authors that a text names before anything has shown them."""

import re
from difflib import SequenceMatcher

from backtrail.records.anchor import Names
from backtrail.text.words import spelled_words, terms, words

_ET_AL = re.compile(r"\b([^\W\d_][\w'’-]{0,40}),? et\.? al\b", re.IGNORECASE)


def is_coined(word: str) -> bool:
    """Whether a word is spelled like a coined name: `FastSpeech`, `BERT`, `T5`, `vLLM`."""
    return len(word) > 1 and not word[0].isdigit() and any(c.isupper() or c.isdigit() for c in word[1:])


def method_in_title(title: str) -> str | None:
    """`Longformer` in `Longformer: The Long-Document Transformer`."""
    head, colon, _ = title.partition(":")
    return head.strip() if colon and 1 <= len(head.split()) <= 2 else None


def named_authors(text: str) -> list[str]:
    return _ET_AL.findall(text)


class Mentions:
    """What a body of text names. Text can be added as a transcript grows."""

    def __init__(self, text: str = "") -> None:
        self._terms: list[str] = []
        self._vocabulary: set[str] = set()
        self._phrases: set[str] = set()
        self.add(text)

    def add(self, text: str) -> None:
        found = terms(text)
        self._terms += found
        self._vocabulary.update(found)
        # Joined without spaces, so that `Fast Speech`, `fast-speech` and `FastSpeech` are one name.
        tokens = words(text)
        self._phrases.update("".join(tokens[at : at + n]) for n in range(1, 5) for at in range(len(tokens)))

    def has_term(self, term: str) -> bool:
        return term in self._vocabulary

    def has_name(self, name: str) -> bool:
        key = "".join(words(name))
        return key in self._phrases or f"{key}s" in self._phrases or key.removesuffix("s") in self._phrases

    def has_title(self, title: str) -> bool:
        """All of a title's content words in a row, or most of a long one's. Two words are just a topic."""
        wanted = terms(title)
        needed = min(len(wanted), max(5, round(0.7 * len(wanted))))
        if len(wanted) < 3 or sum(term in self._vocabulary for term in wanted) < needed:
            return False
        return SequenceMatcher(None, self._terms, wanted, autojunk=False).find_longest_match().size >= needed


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
