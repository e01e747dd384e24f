"""Filling each part of a mixture to its share, in memory that does not grow with the samples' text."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, NamedTuple

from backtrail.errors import InputError
from backtrail.records.base import digest
from backtrail.records.datasets import CHAT, Amount, Drop, Mixing, Part, Split
from backtrail_trainer.data.overlap import EvaluationSets
from backtrail_trainer.data.rendering import Renderer, Tokens
from backtrail_trainer.data.samples import Sample
from backtrail_trainer.data.shares import held_out, shares_of

_BATCH_BYTES = 2**21
_LEAST_BATCH = 16
_MOST_BYTES_A_TOKEN = 32
"""A text with more is over the limit whatever the tokenizer, and is not tokenized."""

Sink = Callable[[Split, list[tuple[Sample, Tokens]]], None]


class _Spooled(NamedTuple):
    order: bytes
    source: str
    offset: int
    size: int


@dataclass
class Pool:
    """Every sample on offer, in a file. Only those that are drawn are tokenized."""

    spool: IO[bytes]
    seed: int
    parts: defaultdict[str, list[_Spooled]] = field(default_factory=lambda: defaultdict(list))
    duplicates: Counter[str] = field(default_factory=Counter)
    _seen: set[bytes] = field(default_factory=set)

    def add(self, sample: Sample) -> None:
        order = hashlib.sha256(digest(self.seed, sample.messages).encode()).digest()[:16]
        if order in self._seen:
            self.duplicates[sample.part] += 1
            return
        self._seen.add(order)
        offset = self.spool.tell()
        size = self.spool.write(sample.model_dump_json().encode())
        self.parts[sample.part].append(_Spooled(order, sample.source, offset, size))

    def load(self, spooled: _Spooled) -> Sample:
        self.spool.seek(spooled.offset)
        return Sample.model_validate_json(self.spool.read(spooled.size))


@dataclass
class Mixer:
    pool: Pool
    mixing: Mixing
    renderer: Renderer
    evaluation: EvaluationSets
    sink: Sink

    def mix(self) -> dict[str, Part]:
        shares = shares_of(self.pool.parts, self.mixing.shares)
        parts = {name: self._part(name, share, self.mixing.tokens) for name, share in shares.items() if name != CHAT}
        if CHAT in shares:
            # Where the other parts fall short, chat shrinks with them. At its full size it would be padding.
            supplied = sum(part.train.tokens for part in parts.values())
            budget = round(supplied / (1 - shares[CHAT])) if parts else self.mixing.tokens
            short = any(part.shortfall_tokens for part in parts.values())
            parts[CHAT] = self._part(CHAT, shares[CHAT], budget if short else self.mixing.tokens)
        if not any(part.train.samples for name, part in parts.items() if name != CHAT or len(parts) == 1):
            dropped = sum((Counter(part.dropped) for part in parts.values()), Counter[Drop]())
            causes = ", ".join(f"{count} {cause}" for cause, count in dropped.items())
            raise InputError(f"no sample is left to train on: {causes or 'none fits its part of the budget'}")
        return parts

    def _part(self, name: str, share: float, budget: int) -> Part:
        offered, wanted, duplicates = sorted(self.pool.parts[name]), int(share * budget), self.pool.duplicates[name]
        apart = held_out({one.source for one in offered}, self.mixing.validation, self.mixing.seed)
        dropped = Counter[Drop]({"duplicate": duplicates})
        train, full = self._fill("train", (one for one in offered if one.source not in apart), wanted, dropped)
        room = max(int(wanted * self.mixing.validation), self._most_tokens)
        validation, _ = self._fill("validation", (one for one in offered if one.source in apart), room, dropped)
        return Part(
            share=share,
            wanted_tokens=wanted,
            shortfall_tokens=0 if full else wanted - train.tokens,
            offered=len(offered) + duplicates,
            train=train,
            validation=validation,
            dropped=dict(sorted((+dropped).items())),
        )

    @property
    def _most_tokens(self) -> int:
        return min(self.mixing.max_tokens, self.renderer.context_tokens)

    def _fill(
        self, split: Split, offered: Iterator[_Spooled], room: int, dropped: Counter[Drop]
    ) -> tuple[Amount, bool]:
        """Up to the first sample that does not fit, since looking further would favour short ones. True if one came."""
        counts, sources, full = Counter[str](), set[str](), False
        while not full and (batch := _batch(offered, min(_BATCH_BYTES, 4 * (room - counts["tokens"])))):
            taken = []
            for sample, tokens in self._rendered(batch):
                if isinstance(tokens, str):
                    dropped[tokens] += 1
                elif full := counts["tokens"] + len(tokens.ids) > room:
                    break
                else:
                    taken.append((sample, tokens))
                    sources.add(sample.source)
                    counts.update(samples=1, tokens=len(tokens.ids), assistant_tokens=int(tokens.mask.sum()))
            self.sink(split, taken)
        return Amount(sources=len(sources), **counts), full

    def _rendered(self, batch: list[_Spooled]) -> Iterable[tuple[Sample, Tokens | Drop]]:
        samples, most = list(map(self.pool.load, batch)), self._most_tokens
        causes = list(map(self._plain_cause, samples))
        sound = [(sample.messages, sample.tools) for sample, cause in zip(samples, causes, strict=True) if not cause]
        rendered = iter(self.renderer.render(sound))
        for sample, cause in zip(samples, causes, strict=True):
            tokens: Tokens | Drop = next(rendered) if cause is None else cause
            yield sample, "too_long" if isinstance(tokens, Tokens) and len(tokens.ids) > most else tokens

    def _plain_cause(self, sample: Sample) -> Drop | None:
        if sum(len(message.content) for message in sample.messages) > self._most_tokens * _MOST_BYTES_A_TOKEN:
            return "too_long"
        return "evaluation_overlap" if self.evaluation.overlap(sample) else None


def _batch(offered: Iterator[_Spooled], size: int) -> list[_Spooled]:
    batch = list(islice(offered, _LEAST_BATCH))
    size -= sum(one.size for one in batch)
    while size > 0 and (one := next(offered, None)):
        batch.append(one)
        size -= one.size
    return batch
