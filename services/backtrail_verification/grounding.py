"""The grounding signal: each claim against the passages that it cites, as they had been shown by then."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from backtrail.agent.calculator import figure_check
from backtrail.agent.drafts import draft_sections
from backtrail.agent.observations import heading
from backtrail.agent.transcript import Transcript
from backtrail.llm.model import Model, together
from backtrail.llm.prompts import Prompt, Prompts
from backtrail.records.document import Document
from backtrail.records.trajectory import Action, Claim, Style, Trajectory
from backtrail.text.citations import without_citations
from backtrail.text.names import Mentions, named_authors
from backtrail.text.overlap import coverage
from backtrail.text.sentences import sentences
from backtrail.text.support import claim_fault, claim_terms
from backtrail.text.tables import best_passage
from backtrail.text.words import terms
from backtrail_verification.moments import moments

FULL_OVERLAP = 0.7
"""A faithful paraphrase keeps about this share of its source's words, so more earns nothing."""
_PASSAGE_SENTENCES = 4
_CLEARLY_BETTER = 0.2
_SUBSTANTIAL_TERMS = 5
_STRAY_OVERLAP = 0.25
_MOVEMENT_TERMS = frozenset(terms("increase decrease rise rose fall fell grew change filing thousand million billion"))
_OF_EACH = re.compile(r"^(?:both|all|each)\b", re.IGNORECASE)


def support(overlap: float, probability: float) -> float:
    """The words set the most that a claim can earn, and a judge that leans to "no" takes from that.

    So a judge that always agrees cannot carry a claim, and one that is undecided does not decide.
    """
    return min(1.0, overlap / FULL_OVERLAP) * min(1.0, 2 * probability)


async def ground(trajectory: Trajectory, model: Model, prompts: Prompts, given: str = "") -> list[Claim]:
    """`given` holds the facts that the task states, on which a claim may rest too."""
    return await together(_judged(claim, model, prompts) for claim in find_claims(trajectory, given))


def grounding_score(claims: Sequence[Claim]) -> float:
    """A claim made in a note and again in the draft counts once."""
    return fmean({claim.text: claim.support for claim in claims}.values()) if claims else 0.0


def find_claims(trajectory: Trajectory, given: str = "") -> Iterator[Claim]:
    """Every sentence of the draft, and the cited sentences of notes, with what can be checked without a model."""
    for number, step, before in moments(trajectory):
        candidates = [(text, cited) for text in sentences(step.note or "") if (cited := before.citations(text))]
        if step.action == Action.DRAFT:
            for section in draft_sections(trajectory.draft):
                nearby = before.citations(section.text) or list(before.opened)
                candidates += [(text, nearby) for text in sentences(section.text)]
        for text, nearby in candidates:
            if claim := _checked(text, number, nearby, before, trajectory.provenance.style, given):
                yield claim


def _checked(
    text: str, step: int, nearby: Sequence[str], transcript: Transcript, style: Style | None, given: str
) -> Claim | None:
    """A sentence with no citation is held to its section's sources. None if it asserts nothing."""
    cited = transcript.citations(text)
    sources = [transcript.opened[found] for found in cited or nearby if found in transcript.opened]
    plain = without_citations(text)
    credits = " ".join(author for source in sources for author in source.authors)
    wanted = claim_terms(plain) - set(terms(credits)) - {(source.date or "")[:4] for source in sources}
    if style and style.calculator:
        # Figures have a check of their own, which allows what is worked out, as word overlap would not.
        wanted = {term for term in wanted if not term.isdigit()} - _MOVEMENT_TERMS or wanted
    if not (wanted if cited else wanted - set(terms(transcript.task.removesuffix(given)))):
        return None
    passages = [_passage(source, wanted) for source in sources]
    shares = [coverage(wanted, f"{passage.title} {passage.text}") for passage in passages]
    if not cited:
        passages = [passage for _, passage in sorted(zip(shares, passages, strict=True), key=lambda p: -p[0])[:3]]
    if given and (facts := _passage(Document(id="task", title="", text=given), wanted)).text:
        passages.append(facts)
    overlap = coverage(wanted, " ".join(f"{passage.title} {passage.text}" for passage in passages))
    if cited and shares and _OF_EACH.match(plain):
        overlap = min(shares)

    shown = transcript.evidence(source.id for source in sources)
    faults = [
        *(f"{found} had not been opened" for found in cited if found not in transcript.opened),
        *(f"{name} wrote no source cited here" for name in named_authors(plain) if not Mentions(shown).has_name(name)),
        *(f"{s.id} says nothing of this" for s, share in zip(sources, shares, strict=True) if cited and not share),
        claim_fault(plain, shown, figure_check(style)),
        _better_source(wanted, overlap, cited, transcript),
        "no source speaks of this" if len(wanted) >= _SUBSTANTIAL_TERMS and overlap < _STRAY_OVERLAP else None,
    ]
    return Claim(
        text=text,
        step=step,
        cited=bool(cited),
        passages=tuple(passages),
        overlap=overlap,
        fault=next(filter(None, faults), None),
        support=0.0,
    )


def _better_source(wanted: set[str], overlap: float, cited: Sequence[str], transcript: Transcript) -> str | None:
    """Papers on one theme share many words, so a swapped citation shows best against the source that was meant."""
    if not cited or overlap >= FULL_OVERLAP:
        return None
    for other in transcript.opened.values():
        fit = coverage(wanted, f"{other.title} {_passage(other, wanted).text}")
        if other.id not in cited and fit >= max(FULL_OVERLAP, overlap + _CLEARLY_BETTER):
            return f"it describes {other.id}, which it does not cite"
    return None


def _passage(source: Document, wanted: set[str]) -> Document:
    return source.model_copy(update={"text": best_passage(wanted, source.text, _PASSAGE_SENTENCES)})


async def _judged(claim: Claim, model: Model, prompts: Prompts) -> Claim:
    if claim.fault or not claim.overlap:
        return claim
    verdict = await model.choose("judge.claim", _prompt(claim, prompts), ("yes", "no"))
    probability = verdict.probabilities["yes"]
    return claim.model_copy(
        update={
            "probability": probability,
            "support": support(claim.overlap, probability),
            "call": verdict.call,
        }
    )


def _prompt(claim: Claim, prompts: Prompts) -> Prompt:
    passages = [f"{heading(passage)}: {passage.text}" for passage in claim.passages]
    return prompts.render("claim", passages=passages, claim=claim.text)
