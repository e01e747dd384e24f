"""The BM25 postings of an index, as flat arrays on disk.

Passages are taken in segments of 65,536, so building needs the same memory for any corpus and any vocabulary. A segment
has its terms' hashes in order, and for each term its passages and their impacts: the part of BM25 that does not depend
on the query.
"""

import hashlib
from array import array
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail.jobs.aside import Aside
from backtrail.text.chinese import has_han, split_pairs
from backtrail.text.words import stem, words

K1, B = 1.2, 0.75
SEGMENT = 2**16
_MOST_TERM_CHARACTERS = 60


class Postings(NamedTuple):
    segments: NDArray[np.int64]
    """Where each segment's terms start, and where the last one's end."""
    terms: NDArray[np.uint64]
    starts: NDArray[np.int64]
    """Where each term's postings start, and where the last one's end."""
    peaks: NDArray[np.uint16]
    """Each term's highest impact."""
    passages: NDArray[np.uint16]
    impacts: NDArray[np.uint16]

    @classmethod
    def in_folder(cls, folder: Path) -> "Postings":
        return cls(**{name: mapped(folder / f"postings.{name}", kind) for name, kind in _KINDS.items()})


_KINDS = dict(zip(Postings._fields, ("<i8", "<u8", "<i8", "<u2", "<u2", "<u2"), strict=True))


def mapped(file: Path, kind: str) -> NDArray[Any]:
    return np.asarray(np.memmap(file, kind, "r")) if file.stat().st_size else np.frombuffer(b"", kind)


def search_words(text: str) -> list[str]:
    if not has_han(text):
        return words(text)
    rest, pairs = split_pairs(text)
    return words(rest) + pairs


def term_of(word: str) -> str:
    """Empty for a word that is not searched."""
    return word if has_han(word) and len(word) > 1 else stem(word) if len(word) <= _MOST_TERM_CHARACTERS else ""


def term_hash(term: str) -> int:
    """0 for no term. Among ten million terms, two share a hash in one corpus of 400,000."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) if term else 0


class _Numbers(dict[str, int]):
    def __missing__(self, word: str) -> int:
        self[word] = number = len(self)
        return number


class PostingsWriter:
    """Full segments are worked out in another process, while this one reads the next."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder = folder
        self._waiter = stack.enter_context(ThreadPoolExecutor(1))
        self._aside = stack.enter_context(closing(Aside()))
        self._texts: list[str] = []
        self._lengths: list[Future[int]] = []

    def add(self, text: str) -> None:
        self._texts.append(text)
        if len(self._texts) == SEGMENT:
            if self._lengths:
                self._lengths[-1].result()
            file = self._staged(len(self._lengths))
            self._lengths.append(self._waiter.submit(self._aside.run_now, _stage, self._texts, file))
            self._texts = []

    def finish(self) -> None:
        """Impacts are worked out last, since they need the mean length."""
        full = len(self._lengths)
        length = _stage(self._texts, self._staged(full)) + sum(future.result() for future in self._lengths)
        mean, terms, postings = max(length, 1) / max(full * SEGMENT + len(self._texts), 1), 0, 0
        with ExitStack() as stack:
            files = {name: stack.enter_context((self._folder / f"postings.{name}").open("wb")) for name in _KINDS}

            def write(**arrays: Sequence[int] | NDArray[Any]) -> None:
                for name, values in arrays.items():
                    np.asarray(values).astype(_KINDS[name]).tofile(files[name])

            for file in map(self._staged, range(full + 1)):
                with np.load(file) as staged:
                    hashes, starts, passages, counts, lengths = (staged[name] for name in staged.files)
                norms = (K1 * (1 - B + B * lengths / mean)).astype(np.float32)
                impacts = np.rint(65_535.0 * (counts / (counts + norms[passages])))
                write(segments=[terms], terms=hashes, starts=starts + postings, passages=passages, impacts=impacts)
                write(peaks=np.maximum.reduceat(impacts, starts))
                terms, postings = terms + len(hashes), postings + len(passages)
                file.unlink()
            write(segments=[terms], starts=[postings])

    def _staged(self, segment: int) -> Path:
        return self._folder / f"staged-{segment}.npz"


def _stage(texts: Sequence[str], file: Path) -> int:
    """Save a segment with counts in place of impacts. Returns how many terms its passages have in all."""
    numbers, found, sizes = _Numbers(), array("I"), array("I")
    for own in map(search_words, texts):
        found.fromlist(list(map(numbers.__getitem__, own)))
        sizes.append(len(own))
    # The hash of no term sorts first.
    of_words = np.array([0, *(term_hash(term_of(word)) for word in numbers)], np.uint64)
    hashes, places = np.unique(of_words, return_inverse=True)
    terms = places[1:].astype(np.uint32)[np.frombuffer(found, np.uint32)]
    passages = np.repeat(np.arange(len(texts), dtype=np.uint16), np.frombuffer(sizes, np.uint32))[terms > 0]
    pairs, counts = np.unique(terms[terms > 0].astype(np.int64) * SEGMENT + passages, return_counts=True)
    starts = np.searchsorted(pairs, np.arange(1, len(hashes)) * SEGMENT)
    lengths = np.bincount(passages, minlength=len(texts))
    np.savez(file, hashes[1:], starts, pairs.astype(np.uint16), counts.clip(max=65_535).astype(np.uint16), lengths)
    return len(passages)
