"""Who makes an episode's choices. Hindsight selects among what was written and shown; it never writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from backtrail.agent.transcript import Transcript
from backtrail.records.anchor import Anchor, Names
from backtrail.records.document import Document
from backtrail.text.overlap import coverage
from backtrail.text.words import terms
from backtrail_reconstruction.writer import Writer

_DETOUR_RATE = 0.35


class Guide(Protocol):
    @property
    def names(self) -> Names:
        """Names that a query must not be the first to use."""

    @property
    def query_candidates(self) -> int: ...

    @property
    def follow_ups(self) -> int:
        """How many more candidates are put together from what was read. They cost no model call."""

    def wants_more(self, theme: str) -> bool:
        """Whether another search for this theme could pay."""

    def best_search(self, theme: str, results: Sequence[Sequence[str]], needed: bool) -> int | None:
        """Which candidate's results to take. None, unless a search is `needed`, if none is worth a step."""

    async def to_open(self, theme: str, results: Sequence[Document], most: int, needed: bool) -> list[str]:
        """Ids to open, all of them already shown. `results` are the unopened ones of this theme's last search."""

    def vouches_for(self, document_id: str) -> bool: ...


@dataclass(frozen=True)
class Foresight:
    """The forward baseline: no anchor, so the model's first query and its own picks stand."""

    writer: Writer
    names: Names
    query_candidates: int = 2
    follow_ups: int = 0

    def wants_more(self, theme: str) -> bool:
        return True

    def best_search(self, theme: str, results: Sequence[Sequence[str]], needed: bool) -> int | None:
        return 0

    async def to_open(self, theme: str, results: Sequence[Document], most: int, needed: bool) -> list[str]:
        return await self.writer.pick(theme, results, most) if results else []

    def vouches_for(self, document_id: str) -> bool:
        return False


class Hindsight:
    def __init__(self, anchor: Anchor, transcript: Transcript, query_candidates: int, random: Random) -> None:
        self.names = anchor.names
        self.query_candidates = query_candidates
        self.follow_ups = 3 * query_candidates
        self._transcript = transcript
        self._random = random
        self._cited = {evidence.id for evidence in anchor.evidence}
        self._own = dict(zip(anchor.brief.themes, map(set, anchor.theme_sources), strict=True))
        # What the expert cited outside the task's themes may serve any of them.
        self._unthemed = self._cited.difference(*anchor.theme_sources)

    def wants_more(self, theme: str) -> bool:
        return bool((self._own[theme] | self._unthemed) - self._transcript.shown.keys())

    def best_search(self, theme: str, results: Sequence[Sequence[str]], needed: bool) -> int | None:
        new = [set(ids) - self._transcript.shown.keys() for ids in results]
        gains = [2 * len(ids & self._own[theme]) + len(ids & self._cited) for ids in new]
        best = max(range(len(results)), key=lambda at: (gains[at], bool(results[at])))
        return best if gains[best] or needed else None

    async def to_open(self, theme: str, results: Sequence[Document], most: int, needed: bool) -> list[str]:
        transcript = self._transcript
        cited = [i for i in transcript.shown if i in self._own[theme] and i not in transcript.opened]
        earlier = (hit for hit in transcript.shown.values() if hit.id not in transcript.opened)
        spare = results or [hit for hit in earlier if coverage(terms(theme), hit.title)]
        cited += [hit.id for hit in spare if hit.id in self._unthemed]
        others = [result.id for result in results if result.id not in self._cited]
        chosen = self._random.sample(cited, min(most, len(cited)))
        if needed and not chosen:
            return others[: min(most, 2)]
        # A researcher also opens papers that come to nothing, and a student should see them set aside.
        tempting = [r.id for r in results if r.id in others and coverage(terms(theme), r.title)]
        if 0 < len(chosen) < most and tempting and self._random.random() < _DETOUR_RATE:
            chosen.append(self._random.choice(tempting[:5]))
        order = list(dict.fromkeys([*(result.id for result in results), *transcript.shown]))
        return sorted(chosen, key=order.index)

    def vouches_for(self, document_id: str) -> bool:
        return document_id in self._cited
