"""An index's vectors, in faiss: searched exactly while they are few, and else by inverted lists of 8-bit codes."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import faiss
import numpy as np

from backtrail.errors import InputError
from backtrail.records.dates import last_day
from backtrail.records.document import Document
from backtrail.store.memory import require_memory
from backtrail_tools import neural
from backtrail_tools.index import Index
from backtrail_tools.matches import Match, paged

MOST_EXACT = 200_000
_CHUNK = 1024
_SPARE_HITS = 16
_PROBE = Document(id="", title="Probe", text="A passage whose vector tells one set of weights from another.")
_REMEDY = "use a smaller encoder, a larger machine or the bm25 mode"


def _lists(count: int) -> int:
    return 0 if count <= MOST_EXACT else round(2 * math.sqrt(count))


def estimate_bytes(count: int, dimensions: int) -> int:
    return count * (dimensions + 8 if _lists(count) else 4 * dimensions) + 4 * dimensions * _lists(count)


def build(index: Index, progress: Callable[[str, int, float], object]) -> None:
    encoder, count = neural.encoder(index.manifest.search.encoder), index.manifest.passages
    folder, probe, lists = index.folder, encoder.passages([_PROBE])[0], _lists(count)
    sample = np.sort(np.random.default_rng(0).choice(count, min(count, 40 * lists), replace=False))
    # A list that grows holds up to half as much again as it needs.
    require_memory(
        3 * estimate_bytes(count, len(probe)) // 2 + 4 * len(probe) * len(sample), "building the vectors", _REMEDY
    )
    scratch = folder / "vectors.scratch"
    table = np.memmap(scratch, np.float16 if lists else np.float32, "w+", shape=(count, len(probe)))
    for start in range(0, count, _CHUNK):
        progress("embedding", start, start / count)
        passages = [index.passage(row) for row in range(start, min(start + _CHUNK, count))]
        table[start : start + _CHUNK] = encoder.passages(passages)
    found = faiss.index_factory(len(probe), f"IVF{lists},SQ8" if lists else "Flat", faiss.METRIC_INNER_PRODUCT)
    if lists:
        progress("clustering", count, 1.0)
        found.train(table[sample].astype(np.float32))
    for start in range(0, count, 64 * _CHUNK):
        found.add(table[start : start + 64 * _CHUNK].astype(np.float32))
    scratch.unlink()
    faiss.write_index(found, str(folder / "vectors.faiss"))
    np.save(folder / "vectors.probe.npy", probe)


class Vectors:
    def __init__(self, index: Index) -> None:
        self._index, folder, name = index, index.folder, index.manifest.search.encoder
        probe = np.load(folder / "vectors.probe.npy")
        require_memory(estimate_bytes(index.manifest.passages, len(probe)), f"the index {index.version}", _REMEDY)
        self._encoder = neural.encoder(name)
        now = self._encoder.passages([_PROBE])[0]
        if now.shape != probe.shape or now @ probe < 0.999:
            raise InputError(f"{name} is no longer the model that the index {index.version} was built with")
        self._faiss: Any = faiss.read_index(str(folder / "vectors.faiss"))
        self._lists: int = getattr(self._faiss, "nlist", 0)

    def ranked(self, queries: Sequence[tuple[str, str | None]], first: int) -> list[Iterator[Match]]:
        """For each query and the date that it may not pass. All are encoded together, and searched by date."""
        vectors, cutoffs = self._encoder.queries([q for q, _ in queries]), [date for _, date in queries]
        pages: dict[int, list[Match]] = {}
        for cutoff in set(cutoffs):
            members = [at for at, own in enumerate(cutoffs) if own == cutoff]
            pages |= zip(members, self._top(vectors[members], cutoff, first), strict=True)

        def top(at: int, size: int) -> list[Match]:
            return pages[at] if size == first else self._top(vectors[at : at + 1], cutoffs[at], size)[0]

        return [paged(partial(top, at), first) for at in range(len(queries))]

    def _top(self, vectors: neural.Vectors, not_after: str | None, size: int) -> list[list[Match]]:
        allowed = None if not_after is None else np.packbits(self._index.days <= last_day(not_after), bitorder="little")
        selector = None if allowed is None else faiss.IDSelectorBitmap(len(allowed), faiss.swig_ptr(allowed))
        probes, fetched = max(32, self._lists // 16), min(size + _SPARE_HITS, self._faiss.ntotal)
        while True:
            options = faiss.SearchParametersIVF()
            options.sel, options.nprobe = selector, probes
            scores, rows = self._faiss.search(vectors, fetched, params=options)
            # The nearest lists may hold too few passages that the date allows.
            if probes >= self._lists or rows.min() >= 0:
                break
            probes *= 4
        # Rounded, since a vector's last digits depend on what it was batched with.
        lists = (zip(own, at, strict=True) for own, at in zip(scores.tolist(), rows.tolist(), strict=True))
        found = ([Match(round(score, 5), row) for score, row in pairs if row >= 0] for pairs in lists)
        return [sorted(matches, key=lambda match: (-match.score, match.row))[:size] for matches in found]
