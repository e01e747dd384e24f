"""The evidence that the teacher reads. It depends on the question and the set of passages, and on nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass

from backtrail.llm.tokens import estimate_tokens, fits
from backtrail.text.words import terms

_CHUNK_CHARACTERS = 600
_PASSAGE_TOKENS = 8
"""What a template puts around each passage."""


@dataclass(frozen=True)
class Evidence:
    passages: tuple[str, ...]
    reduced: bool = False


def canonical(question: str, passages: Iterable[str], max_tokens: int) -> Evidence:
    """Each passage once, the closest to the question first. If they are too long, the closest parts that fit.

    The rollouts of a group tend to share just those passages, so this order also gives them a common prefix.
    """
    stems = set(terms(question))

    def rank(passage: str) -> tuple[int, str]:
        lowered = passage.lower()
        return -sum(len(stem) for stem in stems if stem in lowered), passage

    ordered = sorted(set(passages), key=rank)
    if fits(ordered, max_tokens - _PASSAGE_TOKENS * len(ordered)):
        return Evidence(tuple(ordered))
    # No character counts for over three tokens, so at least one chunk always fits.
    width = max(1, min(_CHUNK_CHARACTERS, (max_tokens - _PASSAGE_TOKENS) // 3))
    chunks = {chunk for passage in ordered for chunk in _chunks(passage, width)}
    kept: list[str] = []
    for chunk in sorted(chunks, key=rank):
        max_tokens -= estimate_tokens(chunk) + _PASSAGE_TOKENS
        if max_tokens < 0 and kept:
            break
        kept.append(chunk)
    return Evidence(tuple(kept), reduced=True)


def _chunks(passage: str, width: int) -> Iterable[str]:
    start = 0
    while start < len(passage):
        end = start + width
        if end < len(passage):
            half = start + width // 2
            end = passage.rfind(". ", half, end) + 1 or passage.rfind(" ", half, end) + 1 or end
        yield passage[start:end].strip() or "…"
        start = end
