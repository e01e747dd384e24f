"""From a query to its hits, in any mode. What a scope hides is dropped before anything is cut to a top k."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from backtrail.errors import BacktrailError, InputError
from backtrail.llm.batching import Batcher
from backtrail.records.document import Document
from backtrail.records.tools import Mode
from backtrail_tools.index import Index
from backtrail_tools.matches import Match

if TYPE_CHECKING:
    from backtrail_tools.vectors import Vectors

FUSION_DEPTH = 50
_FUSION_OFFSET = 60
"""The constant of reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""


class Hit(NamedTuple):
    score: float
    row: int
    passage: Document


@dataclass(frozen=True, slots=True)
class Way:
    """How the queries of one request are searched. What is left unset is as the index was built."""

    top_k: int
    not_after: str | None = None
    shows: Callable[[Document], bool] = bool
    one_each: bool = False
    """Only the best passage of each document."""
    mode: Mode | None = None
    rerank: bool | None = None
    rerank_depth: int | None = None


_Search = tuple[str, Way]


class Ranking:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._settings = index.manifest.search
        self._vectors: Vectors | None = None
        self._loading = threading.Lock()
        # BM25 lets go of the interpreter while it searches. A model already uses every core.
        self._lexical = Batcher(self._run, size=16, lanes=min(os.cpu_count() or 1, 6))
        self._neural = Batcher(self._run, size=64, lanes=1)

    async def hits(self, queries: Sequence[str], way: Way) -> list[list[Hit]]:
        if self._mode(way) != "bm25" and self._settings.mode == "bm25":
            raise InputError(f"mode: this corpus has no vectors; index it with --mode {way.mode}")
        if way.rerank and not self._settings.rerank:
            raise InputError("rerank: this corpus has no reranker; index it with --rerank")
        batcher = self._lexical if self._mode(way) == "bm25" and not self._reranks(way) else self._neural
        distinct = list(dict.fromkeys(queries))
        found = dict(zip(distinct, await batcher.map([(query, way) for query in distinct]), strict=True))
        return [found[query] for query in queries]

    def load(self) -> None:
        """Whatever code, models and vectors the index needs."""
        with self._loading:
            next(self._index.ranked("warm", None, 1), None)
            if self._settings.mode != "bm25" and not self._vectors:
                from backtrail_tools.vectors import Vectors

                self._vectors = Vectors(self._index)
            if self._settings.rerank:
                from backtrail_tools.neural import reranker

                reranker(self._settings.reranker)

    def _run(self, searches: list[_Search]) -> list[list[Hit]]:
        dense = self._dense(searches)
        found = [self._candidates(query, way, dense.get(at, ())) for at, (query, way) in enumerate(searches)]
        chosen = [at for at, (_, way) in enumerate(searches) if self._reranks(way) and found[at]]
        if chosen:
            from backtrail_tools.neural import reranker

            self._require_loaded()
            pairs = [(searches[at][0], hit.passage) for at in chosen for hit in found[at]]
            scores = iter(reranker(self._settings.reranker).scores(pairs))
            for at in chosen:
                found[at] = _best_first(hit._replace(score=next(scores)) for hit in found[at])
        return [hits[: way.top_k] for hits, (_, way) in zip(found, searches, strict=True)]

    def _dense(self, searches: list[_Search]) -> dict[int, Iterator[Match]]:
        wanted = {
            at: (query, way)
            for at, (query, way) in enumerate(searches)
            if self._mode(way) != "bm25" and any(map(str.isalnum, query))
        }
        if not wanted:
            return {}
        self._require_loaded()
        assert self._vectors
        first = max(FUSION_DEPTH, *(self._depth(way) for _, way in wanted.values()))
        ranked = self._vectors.ranked([(query, way.not_after) for query, way in wanted.values()], first)
        return dict(zip(wanted, ranked, strict=True))

    def _candidates(self, query: str, way: Way, dense: Iterable[Match]) -> list[Hit]:
        mode, depth = self._mode(way), self._depth(way)
        if mode == "dense":
            return self._shown(dense, way, depth)
        deep = max(depth, FUSION_DEPTH) if mode == "hybrid" else depth
        lexical = self._shown(self._index.ranked(query, way.not_after, deep + 2 * way.one_each), way, deep)
        return lexical if mode == "bm25" else _fused((lexical, self._shown(dense, way, deep)), way.one_each)[:depth]

    def _shown(self, matches: Iterable[Match], way: Way, most: int) -> list[Hit]:
        def hits() -> Iterator[Hit]:
            taken = set()
            for match in matches:
                passage = self._index.passage(match.row)
                if passage.id not in taken and way.shows(passage):
                    taken |= {passage.id} if way.one_each else set()
                    yield Hit(match.score, match.row, passage)

        return list(islice(hits(), most))

    def _require_loaded(self) -> None:
        """By now it is the server's trouble, and not the request's."""
        try:
            self.load()
        except (InputError, ModuleNotFoundError) as error:
            raise BacktrailError(f"the index {self._index.version} cannot be searched here: {error}") from error

    def _mode(self, way: Way) -> Mode:
        return way.mode or self._settings.mode

    def _reranks(self, way: Way) -> bool:
        return self._settings.rerank and way.rerank is not False

    def _depth(self, way: Way) -> int:
        return max(way.top_k, way.rerank_depth or self._settings.rerank_depth) if self._reranks(way) else way.top_k


def _fused(lists: Iterable[Sequence[Hit]], by_document: bool) -> list[Hit]:
    scores, first = defaultdict[object, float](float), dict[object, Hit]()
    for hits in lists:
        for rank, hit in enumerate(hits, 1):
            key = hit.passage.id if by_document else hit.row
            scores[key] += 1 / (_FUSION_OFFSET + rank)
            first.setdefault(key, hit)
    return _best_first(hit._replace(score=scores[key]) for key, hit in first.items())


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.row))
