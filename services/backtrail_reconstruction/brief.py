"""Inducing the task: a topic and themes that give nothing of the artifact away."""

import re
from dataclasses import dataclass

from backtrail.llm.model import Model, together
from backtrail.llm.prompts import Prompt, Prompts
from backtrail.llm.request import Request
from backtrail.llm.tokens import clip_tokens
from backtrail.records.anchor import Brief, Names
from backtrail.records.artifact import Artifact
from backtrail.records.base import seed_from
from backtrail.text.citations import without_citations
from backtrail.text.names import Mentions, unseen_names
from backtrail.text.overlap import coverage, similarity
from backtrail.text.words import STOP_WORDS, one_line, sentence_case, terms
from backtrail_reconstruction.evidence import Recovery

_ROUNDS = 2
_MAX_WORDS = 14
_SOURCE_TOKENS = 500
_APPROACH = re.compile(
    r" (?:by|using|via|through|which|that|called|such as|(?:and|it) \w*(?:propos|introduc|present))\w*\b.*"
)


@dataclass(frozen=True)
class BriefWriter:
    model: Model
    prompts: Prompts
    seed: int

    async def induce(
        self, artifact: Artifact, recovery: Recovery, max_themes: int
    ) -> tuple[Brief, list[list[int]]] | None:
        """The brief, and the artifact's sections behind each theme. None if no wording is free of leaks."""
        sections = _themed_sections(artifact, recovery, max_themes)
        context = clip_tokens(artifact.context or without_citations(artifact.text), _SOURCE_TOKENS)
        naming = [self._theme(artifact, at, recovery.names) for at in sections]
        topic, *named = await together([self._topic(artifact, context, recovery.names), *naming])
        themes: dict[str, list[int]] = {}
        for at, theme in zip(sections, named, strict=True):
            if theme:
                same = next((earlier for earlier in themes if similarity(earlier, theme) > 0.8), theme)
                themes.setdefault(same, []).append(at)
        topic = topic or next(iter(themes), None)
        if not topic:
            return None
        themes = themes or {topic: sections}
        # Phrases that are harmless alone may spell out a title when they stand side by side.
        while themes and _leaks("; ".join([topic, *themes]), recovery.names):
            themes.popitem()
        given = artifact.context if artifact.context_in_task else ""
        return (Brief(topic=topic, themes=tuple(themes), given=given), list(themes.values())) if themes else None

    async def _topic(self, artifact: Artifact, context: str, names: Names) -> str | None:
        if artifact.topic:
            return artifact.topic
        prompt = self.prompts.render("topic", title=artifact.title, context=context)
        return await self._name("anchor.topic", prompt, f"{artifact.title} {context}", names, artifact.title)

    async def _theme(self, artifact: Artifact, at: int, names: Names) -> str | None:
        section = artifact.sections[at]
        if section.theme:
            return section.theme
        heading = _phrase(section.heading or "", section.text)
        if len(heading) > 3 and terms(heading) and not _leaks(heading, names):
            return heading
        text = clip_tokens(without_citations(section.text), _SOURCE_TOKENS)
        return await self._name("anchor.theme", self.prompts.render("theme", text=text), text, names)

    async def _name(self, purpose: str, prompt: Prompt, source: str, names: Names, title: str = "") -> str | None:
        """A short phrase drawn from the source. One that leaks is asked for again and, failing that, cleaned."""
        leaking = []
        for round_ in range(_ROUNDS):
            request = Request.of(
                prompt,
                max_tokens=32,
                samples=4,
                temperature=0.5 + 0.3 * round_,
                stop=(". ", "\n", ",", ";"),
                seed=seed_from(self.seed, purpose, round_),
            )
            phrases = [_phrase(_APPROACH.sub("", text), source) for text in await self.model.write(purpose, request)]
            phrases = [p for p in phrases if len(p.split()) <= _MAX_WORDS and coverage(terms(p), source) >= 0.7]
            if safe := [phrase for phrase in phrases if not _leaks(phrase, names)]:
                # Not the title reworded; long enough to be specific, and short enough to hold no finding.
                titled = set(terms(title))
                return min(safe, key=lambda p: (len(titled.intersection(terms(p))) > 4, abs(len(terms(p)) - 5)))
            leaking += phrases
        cleaned = (_cleaned(phrase, names) for phrase in leaking)
        return next((phrase for phrase in cleaned if len(terms(phrase)) > 1), None)


def _themed_sections(artifact: Artifact, recovery: Recovery, most: int) -> list[int]:
    """The sections richest in recovered evidence, in their own order. A theme with none would only teach padding."""
    everything = range(len(artifact.sections))
    titled = [at for at in everything if artifact.sections[at].heading]
    counts = [sum(at in evidence.sections for evidence in recovery.evidence) for at in everything]
    candidates = [at for at in titled if counts[at]] or [at for at in everything if counts[at]]
    return sorted(sorted(candidates or titled or everything, key=lambda at: -counts[at])[:most])


def _leaks(text: str, names: Names) -> bool:
    """An amount or a percentage is a finding, whatever the domain."""
    return bool(unseen_names(text, names, Mentions()) or re.search(r"[$€£]\d|\d%", text))


def _phrase(text: str, prose: str) -> str:
    """As it would stand inside a sentence."""
    text = one_line(re.sub(r"\([^()]*\)?|\[[^\[\]]*\]?|[\"“”*{}]", "", text))
    return sentence_case(text, prose).removeprefix("other ").strip(" .:")


def _cleaned(phrase: str, names: Names) -> str:
    """Without the words that are names, and then shortened until it spells out no title."""
    kept = [word for word in phrase.split() if not _leaks(word, names)]
    while kept and (_leaks(" ".join(kept), names) or kept[-1] in STOP_WORDS):
        kept.pop()
    while kept and kept[0] in STOP_WORDS:
        kept.pop(0)
    return " ".join(kept)
