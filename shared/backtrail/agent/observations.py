"""A tool's result as the step that the agent reads."""

from collections.abc import Sequence

from backtrail.agent.calculator import calculate
from backtrail.agent.tools import Calculate, Call, Compare, Extract, Open, Outline, Search
from backtrail.records.document import Document
from backtrail.records.trajectory import Step
from backtrail.text.authors import byline
from backtrail.text.markup import inert
from backtrail.text.phrases import shared_phrases


def heading(document: Document) -> str:
    credit = ", ".join(filter(None, (byline(document.authors), (document.date or "")[:4])))
    return f"[{document.id}] {document.title}" + (f" ({credit})" if credit else "")


def searched(query: str, hits: Sequence[Document]) -> Step:
    lines = [
        heading(hit) + (f" (start {hit.start})" if hit.start else "") + (f": {hit.text}" if hit.text else "")
        for hit in hits
    ]
    return _step(Search(query=query), "\n".join(lines) or "No results.", hits)


def opened(document: Document) -> Step:
    return _step(Open(id=document.id, start=document.start or 0), f"{heading(document)}\n{document.text}", [document])


def extracted(query: str, passage: Document) -> Step:
    text = passage.text or "No sentence bears on the query."
    return _step(Extract(id=passage.id, query=query), f"[{passage.id}] {text}", [passage])


def compared(documents: Sequence[Document]) -> Step:
    shared = "; ".join(shared_phrases(documents)[:5]) or "none"
    lines = [*map(heading, documents), f"Shared phrases: {shared}"]
    return _step(Compare(ids=tuple(document.id for document in documents)), "\n".join(lines))


def calculated(expression: str) -> Step:
    """Raises `ValueError` if it cannot be worked out."""
    return _step(Calculate(expression=expression), f"{expression} = {calculate(expression)}")


def outlined(outline: Outline) -> Step:
    sources = {source for section in outline.sections for source in section.sources}
    return _step(outline, f"Outline saved. Sections: {len(outline.sections)}. Sources: {len(sources)}.")


def _step(call: Call, observation: str, shown: Sequence[Document] = ()) -> Step:
    return Step(
        action=call.action,
        arguments=call.model_dump(mode="json", exclude_defaults=True),
        observation=inert(observation),
        # The agent sees a byline, so no author beyond it counts as shown.
        shown=tuple(d.model_copy(update={"authors": d.authors[:3], "text": inert(d.text)}) for d in shown),
    )
