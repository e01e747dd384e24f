"""What an agent has been told, has done and has been shown. It only grows."""

from collections import Counter
from collections.abc import Iterable

from backtrail.agent.formats import conversation, turn
from backtrail.agent.observations import heading
from backtrail.llm.request import Message
from backtrail.llm.tokens import estimate_messages
from backtrail.records.document import Document
from backtrail.records.trajectory import Action, CallFormat, Step
from backtrail.text.citations import cited_ids
from backtrail.text.names import Mentions
from backtrail.text.words import terms


class Transcript:
    def __init__(self, system: str, task: str, call_format: CallFormat = "json") -> None:
        self.system = system
        self.task = task
        self.call_format = call_format
        self.steps: list[Step] = []
        self.shown: dict[str, Document] = {}
        """Every search result, by id."""
        self.opened: dict[str, Document] = {}
        """Opened documents, each with all of its text that has been shown."""
        self.seen = Mentions(f"{system}\n{task}")
        """What the task and the tools have named. The agent's own words show it nothing."""
        self._tokens = estimate_messages(self.messages())
        self._counted = 0

    @property
    def tokens(self) -> int:
        self._tokens += sum(map(self.cost, self.steps[self._counted :]))
        self._counted = len(self.steps)
        return self._tokens

    def cost(self, step: Step) -> int:
        return estimate_messages(turn(step, self.call_format))

    def append(self, step: Step) -> None:
        self.steps.append(step)
        self.seen.add(step.observation or "")
        for document in step.shown:
            if step.action == Action.SEARCH:
                self.shown[document.id] = document
            elif earlier := self.opened.get(document.id):
                if document.text not in earlier.text:
                    text = f"{earlier.text}\n{document.text}"
                    self.opened[document.id] = earlier.model_copy(update={"text": text})
            else:
                self.opened[document.id] = document

    @property
    def queries(self) -> list[str]:
        return [str(step.arguments.get("query")) for step in self.steps if step.action == Action.SEARCH]

    def evidence(self, ids: Iterable[str]) -> str:
        """What a statement about these opened documents may rest on: they, the task, and what was calculated."""
        sources = (self.opened[found] for found in ids if found in self.opened)
        results = (step.observation or "" for step in self.steps if step.action == Action.CALCULATE)
        # A result is a share as often as an amount.
        worked = (f"[=] {text} ({text.rpartition(' ')[2]}%)" for text in results)
        return "\n".join([self.task, *(f"{heading(source)}\n{source.text}" for source in sources), *worked])

    def commonplace(self) -> set[str]:
        """The terms of the task, and those in many results' titles. They tell no source from another."""
        counts = Counter(term for hit in self.shown.values() for term in set(terms(hit.title)))
        return {*terms(self.task), *(term for term, count in counts.items() if count > max(2, len(self.shown) / 6))}

    def citations(self, text: str) -> list[str]:
        """The ids that a text cites. A bracket that a source's own text holds, such as [CLS], cites nothing."""
        return [
            cited
            for cited in cited_ids(text, self.shown)
            if cited in self.shown
            or cited.isdigit()
            or not any(f"[{cited}]" in f"{read.title} {read.text}" for read in self.opened.values())
        ]

    def messages(self, window_characters: int | None = None) -> list[Message]:
        """With a window, only the latest steps that fit in it follow the task."""
        start, used = 0, 0
        if window_characters is not None:
            for at in reversed(range(len(self.steps))):
                used += sum(len(message.content) for message in turn(self.steps[at], self.call_format))
                if used > window_characters and at < len(self.steps) - 1:
                    start = at + 1
                    break
        return conversation(self.system, self.task, self.steps[start:], self.call_format)
