"""Comparing short answers, with SQuAD's normalisation."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_HAN = re.compile("[\u3400-\u9fff]")


def normalise(text: str) -> str:
    return " ".join(_ARTICLES.sub(" ", _PUNCTUATION.sub("", text.lower())).split())


def answer_tokens(text: str) -> list[str]:
    """Chinese is split by character."""
    plain = normalise(text)
    return (plain if plain.isascii() else _HAN.sub(r" \g<0> ", plain)).split()


def exact_match(answer: str | None, references: Iterable[str]) -> int:
    """An answer that normalises to nothing never matches."""
    plain = normalise(answer or "")
    return int(bool(plain) and any(plain == normalise(reference) for reference in references))


def token_f1(answer: str | None, references: Iterable[str]) -> float:
    """The best over the references."""
    said = Counter(answer_tokens(answer or ""))
    wanted = (Counter(answer_tokens(reference)) for reference in references)
    return max((_f1((said & gold).total(), said.total(), gold.total()) for gold in wanted), default=0.0)


def _f1(shared: int, said: int, wanted: int) -> float:
    return 2 * shared / (said + wanted) if shared else 0.0


def is_yes_no(references: Iterable[str]) -> bool:
    return any(normalise(reference) in ("yes", "no") for reference in references)


class Spans:
    """The answers that can be read off some passages: runs of whole tokens within one of them."""

    def __init__(self, passages: Iterable[str]) -> None:
        self._passages = [f" {' '.join(answer_tokens(passage))} " for passage in passages]

    def holds(self, answer: str) -> bool:
        run = " ".join(answer_tokens(answer))
        return bool(run) and any(f" {run} " in passage for passage in self._passages)

    def f1_ceiling(self, references: Sequence[str]) -> float:
        """No such answer has a higher F1: at best, it is just the reference's tokens that one passage holds."""
        ceiling = 0.0
        for wanted in map(answer_tokens, references):
            for passage in self._passages:
                shared = sum(f" {token} " in passage for token in wanted)
                ceiling = max(ceiling, _f1(shared, shared, len(wanted)))
        return ceiling
