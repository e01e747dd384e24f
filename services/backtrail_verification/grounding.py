"""The grounding signal: each claim against the passages that it cites, as they had been shown by then."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import fsum

from backtrail.agent.calculator import figure_check
from backtrail.agent.drafts import draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.records.document import Document
from backtrail.records.trajectory import Action, Claim, Style, Trajectory
from backtrail.text.chinese import has_han
from backtrail.text.citations import without_citations
from backtrail.text.names import Mentions, named_authors
from backtrail.text.overlap import coverage, runs
from backtrail.text.sentences import sentences
from backtrail.text.support import absent_figure, claim_fault, claim_terms, is_stitched
from backtrail.text.tables import best_passage, is_table
from backtrail.text.words import terms
from backtrail_verification.moments import moments

_FAITHFUL = 0.7
"""A faithful paraphrase keeps about this share of its source's words."""
_PREMISE_CHARACTERS = 1600
_PASSAGE_SENTENCES = 4
_CLEARLY_BETTER = 0.7
_SUBSTANTIAL_TERMS = 5
_STRAY_OVERLAP = 0.25
_MOVEMENT_TERMS = frozenset(terms("increase decrease rise rose fall fell grew change filing thousand million billion"))
_OF_EACH = re.compile(r"^(?:both|all|each)\b", re.IGNORECASE)


def claim_against(text: str, evidence: Sequence[str]) -> Claim:
    """A claim on its own, outside any trace."""
    source = Document(id="evidence", title="", text="\n".join(evidence))
    plain = without_citations(text) or text
    wanted = claim_terms(plain) or set(terms(plain))
    passage = _passage(source, wanted, _PASSAGE_SENTENCES + 1)
    return _claim(text, 0, True, [source], [passage], coverage(wanted, passage.text), claim_fault(plain, source.text))


def find_claims(trajectory: Trajectory, given: str = "") -> Iterator[Claim]:
    """Every sentence of the draft, and the cited sentences of notes, with what can be checked without a model.

    `given` holds the facts that the task states, on which a claim may rest too.
    """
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
    of_each = bool(cited and shares and _OF_EACH.match(plain))
    overlap = min(shares) if of_each else overlap

    shown = transcript.evidence(source.id for source in sources)
    faults = [
        *(f"{found} had not been opened" for found in cited if found not in transcript.opened),
        *(f"{name} wrote no source cited here" for name in named_authors(plain) if not Mentions(shown).has_name(name)),
        *(f"{s.id} says nothing of this" for s, share in zip(sources, shares, strict=True) if cited and not share),
        "it is not true of each source" if of_each and 2 * min(shares) < max(shares) else None,
        claim_fault(plain, shown, figure_check(style)),
        "it joins pieces of unrelated sentences" if len(cited) == 1 and _stitched(plain, sources) else None,
        _better_source(wanted, overlap, cited, transcript),
        "no source speaks of this" if len(wanted) >= _SUBSTANTIAL_TERMS and overlap < _STRAY_OVERLAP else None,
    ]
    return _claim(text, step, bool(cited), sources, passages, overlap, next(filter(None, faults), None))


def _claim(
    text: str,
    step: int,
    cited: bool,
    sources: Sequence[Document],
    passages: Sequence[Document],
    overlap: float,
    fault: str | None,
) -> Claim:
    """A short source is the premise whole. NLI cannot read a table or Chinese, or calculate, so those give none."""
    own = set(runs(terms(without_citations(text)), 2))
    theirs = runs(terms(" ".join(f"{passage.title} {passage.text}" for passage in passages)), 2)
    whole = cited and len(sources) == len(passages) and sum(len(s.text) for s in sources) <= _PREMISE_CHARACTERS
    read = sources if whole else passages
    premise = "\n".join(filter(None, (part for source in read for part in (source.title, source.text))))
    unreadable = has_han(text) or is_table(premise) or absent_figure(without_citations(text), premise)
    return Claim(
        text=text,
        step=step,
        cited=cited,
        passages=tuple(passages),
        overlap=overlap,
        pairs=len(own.intersection(theirs)) / len(own) if own else overlap,
        fault=fault,
        premise="" if unreadable else premise[: 3 * _PREMISE_CHARACTERS],
        support=0.0,
    )


def _stitched(text: str, sources: Sequence[Document]) -> bool:
    """A judgment quotes and joins a statute's clauses by convention."""
    return not has_han(text) and any(is_stitched(text, source.text) for source in sources)


def _better_source(wanted: set[str], overlap: float, cited: Sequence[str], transcript: Transcript) -> str | None:
    """Sources on one theme share many words, so each word is split among the opened sources that hold it."""
    if not cited or overlap >= _FAITHFUL:
        return None
    held = {found: wanted.intersection(terms(f"{d.title} {d.text}")) for found, d in transcript.opened.items()}
    holders = Counter(term for own in held.values() for term in own)
    ours = set().union(*(held.pop(found, ()) for found in cited))

    def fit(own: set[str]) -> float:
        return fsum(1 / holders[term] for term in own)

    best = max(held, key=lambda found: fit(held[found]), default=None)
    return (
        f"it fits {best} better, which it does not cite"
        if best and fit(held[best]) > fit(ours) + _CLEARLY_BETTER
        else None
    )


def _passage(source: Document, wanted: set[str], count: int = _PASSAGE_SENTENCES) -> Document:
    return source.model_copy(update={"text": best_passage(wanted, source.text, count)})
