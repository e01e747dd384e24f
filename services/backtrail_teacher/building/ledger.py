"""A build's budget. A call counts once, whether the model or the journal answers it, so a resumed build stops where
an unbroken one would.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from backtrail.llm.model import Journal, Model
from backtrail.llm.request import Reply, Request
from backtrail.records.base import digest
from backtrail.records.contract import Budget
from backtrail.records.usage import Usage


@dataclass(frozen=True)
class Cost:
    calls: int = 0
    tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.tokens + other.tokens)

    def __mul__(self, times: int) -> "Cost":
        return Cost(self.calls * times, self.tokens * times)


@dataclass
class Ledger:
    budget: Budget
    used: Usage = field(default_factory=Usage)
    _counted: set[str] = field(default_factory=set)

    def affords(self, cost: Cost) -> bool:
        tokens = self.used.prompt_tokens + self.used.completion_tokens
        return self.used.calls + cost.calls <= self.budget.calls and tokens + cost.tokens <= self.budget.tokens

    def metered(self, model: Model, apart: object = None) -> Model:
        """An invalid reply is not asked for again, since that is what is measured.

        With `apart`, no call made under any other name can answer one of these.
        """
        return Model(model.transport, _Metered(model.journal, self, apart), attempts=1)

    def count(self, key: str, reply: Reply) -> None:
        if key not in self._counted:
            self._counted.add(key)
            self.used += reply.usage


@dataclass(frozen=True)
class _Metered:
    journal: Journal
    ledger: Ledger
    apart: object

    async def recall(self, key: str) -> Reply | None:
        if reply := await self.journal.recall(self._own(key)):
            self.ledger.count(self._own(key), reply)
        return reply

    async def record(self, key: str, purpose: str, request: Request, reply: Reply) -> Reply:
        reply = await self.journal.record(self._own(key), purpose, request, reply)
        self.ledger.count(self._own(key), reply)
        return reply

    async def forget(self, keys: Collection[str]) -> None:
        """Nothing is, or a resumed build could take another path."""

    def _own(self, key: str) -> str:
        return key if self.apart is None else digest(self.apart, key)
