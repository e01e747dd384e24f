"""The rubric. Items that follow from the artifact's themes and cues are derived; the model adds the rest."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from backtrail.errors import InvalidReplyError
from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompts
from backtrail.llm.request import Request
from backtrail.llm.tokens import clip_tokens
from backtrail.records.anchor import OUTCOME, Brief, RubricItem
from backtrail.records.artifact import Artifact
from backtrail.records.base import Record
from backtrail.text.citations import without_citations
from backtrail.text.overlap import copied_share, coverage, grams, similarity
from backtrail.text.support import claim_terms
from backtrail.text.words import one_line
from backtrail_reconstruction.wording import RubricWording


class _Item(Record):
    category: Literal["synthesis", "structure"]
    description: str


class _Items(Record):
    items: list[_Item] = Field(max_length=2)


def derived_items(
    brief: Brief, theme_sources: Sequence[tuple[str, ...]], outcome: str | None, wording: RubricWording
) -> list[RubricItem]:
    items = []
    for number, (theme, sources) in enumerate(zip(brief.themes, theme_sources, strict=True), 1):
        covers, cites = (text.format(theme=theme) for text in (wording.coverage, wording.citation))
        items.append(RubricItem(id=f"coverage-{number}", category="coverage", description=covers, theme=theme))
        if sources:
            items.append(
                RubricItem(
                    id=f"citation-{number}", category="citation", description=cites, counted="sources", sources=sources
                )
            )
    items += [
        RubricItem(id="structure", category="structure", counted="sections", description=wording.structure),
        RubricItem(id="synthesis", category="synthesis", counted="relations", description=wording.synthesis),
    ]
    if outcome:
        description = wording.outcome.format(outcome=clip_tokens(outcome, 600))
        items.append(RubricItem(id=OUTCOME, category="synthesis", description=description))
    return [item for item in items if item.description]


async def model_items(artifact: Artifact, brief: Brief, model: Model, prompts: Prompts) -> list[RubricItem]:
    """Only items that are about this artifact count: a small model's are often boilerplate, or its sentences copied."""
    text = clip_tokens(without_citations(artifact.text), min(4000, model.info.context_tokens // 8))
    request = Request.of(prompts.render("rubric", text=text, topic=brief.topic), max_tokens=160)
    try:
        (reply, *_) = await model.structured("anchor.rubric", request, _Items)
    except InvalidReplyError:
        return []
    items: list[RubricItem] = []
    for item in reply.items:
        description = one_line(item.description)
        wanted = claim_terms(description)
        if (
            3 < len(wanted) < 30
            and coverage(wanted, text) >= 0.5
            and copied_share(description, grams(text)) <= 0.5
            and all(similarity(description, other.description) < 0.7 for other in items)
        ):
            items.append(RubricItem(id=f"model-{len(items) + 1}", category=item.category, description=description))
    return items
