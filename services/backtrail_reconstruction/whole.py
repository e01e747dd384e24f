"""The writer for capable models. Each call is the transcript so far, with an instruction after its last turn.

The instruction is not kept, so every call extends the same prefix, which the server has cached.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from backtrail.agent.calculator import figure_check
from backtrail.agent.tools import Outline, OutlineSection
from backtrail.llm.prompts import Prompt
from backtrail.llm.request import Message, Request
from backtrail.llm.shapes import list_of, one_of, shape
from backtrail.records.base import Record
from backtrail.records.document import Document
from backtrail.text.citations import without_citations
from backtrail.text.markup import inert
from backtrail.text.names import unseen_coinages
from backtrail.text.sentences import sentences
from backtrail.text.support import claim_fault
from backtrail.text.words import one_line
from backtrail_reconstruction.writer import Gathered, Query, Writer

_NOTE_TOKENS = 160
_WORDS_FOR_A_SOURCE = 40


class _Note(Record):
    note: str = Field(min_length=1)


class _Search(Record):
    note: str
    query: str = Field(min_length=1)


class _Calculation(Record):
    expression: str = Field(min_length=1)


@dataclass
class WholeWriter(Writer):
    def request(self, prompt: Prompt, max_tokens: int, **options: object) -> Request:
        # Some chat templates refuse two user turns in a row, so the instruction joins the last one.
        *earlier, last = self.transcript.messages(self.settings.window_characters)
        messages = (*earlier, Message(role="user", content=f"{last.content}\n\n{prompt.text}"))
        return super().request(prompt, max_tokens, **options).model_copy(update={"messages": messages})

    async def plan(self) -> str:
        approach = await super().plan()
        note = await self._note("plan", approach=approach)
        return approach if unseen_coinages(note, self.transcript.seen) or "[" in note else note

    async def queries(self, theme: str, read: Sequence[str], count: int) -> list[Query]:
        prompt = self.prompts.render("whole_query", theme=theme, manner=self.voice.manner)
        replies = await self.model.structured("write.query", self.request(prompt, 120, samples=count), _Search)
        return [Query(one_line(reply.query), one_line(without_citations(reply.note)) or None) for reply in replies]

    async def finding(self, document_id: str) -> str | None:
        return self._checked(await self._note("finding", id=document_id, result=False), [document_id])

    async def result(self, passage: Document) -> str | None:
        return self._checked(await self._note("finding", id=passage.id, result=True), [passage.id])

    async def restated(self, sentence: str, document_id: str) -> str | None:
        return self._checked(await self._note("restated", sentence=sentence, id=document_id), [document_id])

    async def comparison(self, first: str, second: str) -> str | None:
        return self._checked(await self._note("comparison", ids=(first, second)), [first, second])

    async def calculation(self, document_id: str, theme: str) -> str | None:
        prompt = self.prompts.render("whole_calculation", id=document_id, theme=theme)
        (reply, *_) = await self.model.structured("write.calculation", self.request(prompt, 80), _Calculation)
        return one_line(reply.expression)

    async def calculated(self, document_id: str) -> str | None:
        return self._checked(await self._note("calculated", id=document_id), [document_id])

    async def outline(self, gathered: Gathered) -> Outline | None:
        usable = tuple(document_id for ids in gathered.values() for document_id in ids)
        section = shape(
            "Section",
            heading=(str, Field(min_length=1)),
            sources=list_of(one_of(usable), 1, len(usable)),
            points=list_of(str, 0, 3 if self.style.detailed_outline else 0),
        )
        outline = shape("Outline", sections=list_of(section, 1, len(gathered) + 1))
        prompt = self.prompts.render("whole_outline", gathered=gathered, detailed=self.style.detailed_outline)
        budget = 120 * len(gathered) + sum(len(document_id) + 2 for document_id in usable)
        (reply, *_) = await self.model.structured("write.outline", self.request(prompt, budget), outline)
        return Outline(
            sections=tuple(
                OutlineSection(
                    heading=inert(one_line(part["heading"])) or "Sources",
                    sources=tuple(dict.fromkeys(part["sources"])),
                    points=tuple(inert(one_line(point)) for point in part["points"]),
                )
                for part in reply.model_dump()["sections"]
            )
        )

    async def draft(self, outline: Outline, max_tokens: int) -> str:
        sources = [source for section in outline.sections for source in section.sources]
        length = min(_WORDS_FOR_A_SOURCE * (len(sources) + 1), max_tokens // 3)
        prompt = self.prompts.render("whole_draft", words=length, example=sources[0])
        (text, *_) = await self.model.write("write.draft", self.request(prompt, max_tokens))
        return text.strip().removeprefix("Final Answer:").strip()

    async def _note(self, kind: str, **values: object) -> str:
        prompt = self.prompts.render(f"whole_{kind}", manner=self.voice.manner, **values)
        (reply, *_) = await self.model.structured(f"write.{kind}", self.request(prompt, _NOTE_TOKENS), _Note)
        return one_line(reply.note)

    def _checked(self, note: str, ids: Sequence[str]) -> str | None:
        """The note with every sentence cited, so that each is verified. A note with an evident fault is dropped."""
        transcript = self.transcript
        fault = claim_fault(without_citations(note), transcript.evidence(ids), figure_check(self.style))
        if fault or not set(transcript.citations(note)) <= set(ids):
            return None
        citation = f"[{', '.join(ids)}]"
        return " ".join(part if transcript.citations(part) else _cited(part, citation) for part in sentences(note))


def _cited(sentence: str, citation: str) -> str:
    return f"{sentence[:-1]}{citation}。" if sentence.endswith("。") else f"{sentence.rstrip('.')} {citation}."
