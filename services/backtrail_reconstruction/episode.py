"""RetroGen step 2: one candidate's research, from the task to the draft, through real tool calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from random import Random

from backtrail.agent import observations
from backtrail.agent.calculator import unseen_operand
from backtrail.agent.tools import Outline, OutlineSection
from backtrail.client.tools import Tools
from backtrail.records.document import Document, Scope
from backtrail.records.trajectory import Action, Step
from backtrail.text.markup import inert
from backtrail.text.overlap import coverage, similarity
from backtrail.text.phrases import telling_phrases
from backtrail.text.tables import is_table
from backtrail.text.words import terms, words
from backtrail_reconstruction.budget import Budget
from backtrail_reconstruction.guides import Guide
from backtrail_reconstruction.queries import from_memory, from_reading, from_task, is_garbled, is_new
from backtrail_reconstruction.wording import capitalised
from backtrail_reconstruction.writer import Query, Writer

_MAX_COMPARISONS = 2
_MAX_EXTRACTS = 2
_MIN_EXTRACT_WORDS = 12
_ALIKE = 0.12
"""Two abstracts with this share of their terms in common are on one subject."""
_Searched = tuple[Query, list[Document]]


@dataclass
class _Theme:
    name: str
    searches: int = 0
    results: Sequence[Document] = ()
    """Those of the latest search."""
    sources: list[str] = field(default_factory=list)


class Episode:
    def __init__(
        self, writer: Writer, guide: Guide, tools: Tools, scope: Scope, budget: Budget, random: Random
    ) -> None:
        self._writer = writer
        self._guide = guide
        self._tools = tools
        self._scope = scope
        self._budget = budget
        self._random = random
        self._transcript = writer.transcript
        self._style = writer.style
        self._voice = writer.voice
        self._themes = [_Theme(name) for name in writer.brief.themes]
        self._pending: list[str] = []
        """Notes on the last observation, which open the next turn."""
        self.stopped = "nothing more to find"

    async def run(self) -> str:
        """Carry out the plan, and return the draft. It is empty if no source could be used."""
        await self._research()
        gathered = {theme.name: theme.sources for theme in self._themes if theme.sources}
        outline = await self._writer.outline(gathered) if gathered else None
        if outline is None:
            return ""
        self._transcript.append(self._noted(observations.outlined(outline), self._aside(self._voice.outline)))
        return inert(await self._writer.draft(outline, min(2048, self._budget.tokens_left - 150)))

    async def _research(self) -> None:
        themes, flow = self._themes, self._style.flow
        self._pending.append(await self._writer.plan())
        if flow == "outline_early":
            skeleton = tuple(OutlineSection(heading=capitalised(theme.name)) for theme in themes)
            self._take(observations.outlined(Outline(sections=skeleton)))
        if flow == "survey_first":
            for theme in themes:
                await self._search(theme)
        for at, theme in enumerate(themes):
            await self._study(theme, themes[at + 1 :])
            if flow != "survey_first":
                await self._compare(theme)
        # What one theme's search turned up for another is read now, and searches that are left over are used.
        for theme in themes:
            await self._read(theme, (), self._budget.opens(0, self._comparisons_left))
        for theme in themes:
            while self._guide.wants_more(theme.name) and self._budget.opens(1, 0) and await self._search(theme):
                await self._read(theme, theme.results, self._budget.opens(0, 0))
        for theme in themes:
            await self._read(theme, (), self._budget.opens(0, 0))
        if flow == "survey_first":
            for theme in themes:
                await self._compare(theme)
        if not self._budget.opens(0, 0):
            spent = self._budget.left(Action.OPEN) <= 0 or self._budget.research_steps <= 0
            self.stopped = "step limit" if spent else "context limit"

    async def _study(self, theme: _Theme, later: Sequence[_Theme]) -> None:
        """Search and read for one theme, within its even share of what is left."""
        budget = self._budget
        owed = sum(not other.searches for other in later)
        if not theme.searches:
            await self._search(theme)
        share = max(1, round(budget.opens(owed, self._comparisons_left) / (len(later) + 1)))
        share -= await self._read(theme, theme.results, share if share < 4 else share - 1)
        follow_ups = -(-(budget.left(Action.SEARCH) - owed) // (len(later) + 1))
        for _ in range(follow_ups):
            share = min(max(share, 0 if theme.sources else 1), budget.opens(owed + 1, 0))
            if share < 1 or (theme.sources and not self._guide.wants_more(theme.name)):
                return
            if not await self._search(theme):
                return
            share -= await self._read(theme, theme.results, share)

    async def _search(self, theme: _Theme) -> bool:
        if self._budget.left(Action.SEARCH) <= 0:
            return False
        written = await self._writer.queries(theme.name, theme.sources, self._guide.query_candidates)
        made = from_reading(theme.name, self._transcript, self._guide.follow_ups, self._random)
        offered = {
            query.text: query
            for query in (*written, *from_task(theme.name, self._writer.brief.topic), *made)
            if terms(query.text) and is_new(query, self._transcript.queries)
        }
        found = await self._tools.rank(list(offered), self._scope, self._writer.settings.hits)
        if not (chosen := await self._chosen(theme, list(zip(offered.values(), found, strict=True)))):
            return False
        query, hits = chosen[0], self._budget.view.as_shown(chosen[1])
        stock = self._aside(self._voice.search_again if theme.searches else self._voice.search, theme)
        if not self._take(observations.searched(inert(query.text), hits), stock and (query.note or stock)):
            return False
        theme.searches, theme.results = theme.searches + 1, hits
        return True

    async def _chosen(self, theme: _Theme, candidates: list[tuple[Query, list[str]]]) -> _Searched | None:
        """The best of those that may be asked. Only a winner is checked for that, which comes to the same."""
        while candidates:
            if (at := self._guide.best_search(theme.name, [ids for _, ids in candidates], not theme.sources)) is None:
                break
            query, _ = candidates.pop(at)
            (hits,) = await self._tools.search([query.text], self._scope, self._writer.settings.hits)
            garbled = self._writer.invents_words and is_garbled(query, hits, self._transcript)
            if not (garbled or from_memory(query, hits, self._guide.names, self._transcript)):
                return query, hits
        return None

    async def _read(self, theme: _Theme, results: Sequence[Document], most: int) -> int:
        """Open up to `most` documents for a theme, and return how many were opened."""
        unopened = [result for result in results if result.id not in self._transcript.opened]
        chosen = await self._guide.to_open(theme.name, unopened, most, not theme.sources) if most > 0 else []
        for count, document_id in enumerate(chosen):
            if self._budget.left(Action.OPEN) <= 0:
                return count
            start = self._transcript.shown[document_id].start or 0
            document = await self._tools.open(document_id, self._scope, self._budget.view.open_characters, start)
            if not self._take(observations.opened(document), self._aside(self._voice.open, theme)):
                return count
            if not (self._guide.vouches_for(document_id) or self._is_on_theme(document, theme)):
                self._pending.append(self._random.choice(self._voice.discard).format(theme=theme.name))
                continue
            theme.sources.append(document_id)
            if self._style.calculator and is_table(document.text):
                await self._calculate(document, theme)
                continue
            if self._reflects():
                self._hold(await self._writer.finding(document_id))
            await self._extract(document)
        return len(chosen)

    def _is_on_theme(self, document: Document, theme: _Theme) -> bool:
        """By the transcript alone, so that a note which sets a paper aside is one that a student could write."""
        text = f"{document.title} {document.text}"
        kept = (self._transcript.opened[source] for source in theme.sources)
        return coverage(terms(theme.name), text) + coverage(terms(self._writer.brief.topic), text) >= 1 or any(
            similarity(text, f"{source.title} {source.text}") >= _ALIKE for source in kept
        )

    async def _extract(self, document: Document) -> None:
        """Ask what a source found: mostly where `open` stopped short of its end."""
        done = self._count(Action.EXTRACT)
        rate = 0.6 if document.text.endswith("…") else 0.3
        if done >= _MAX_EXTRACTS or self._random.random() > rate / (1 + 2 * done) or self._budget.opens(0, 1) < 1:
            return
        query = self._random.choice(self._writer.wording.extract_queries)
        passage = await self._tools.extract(document.id, query, self._scope)
        if len(words(passage.text)) < _MIN_EXTRACT_WORDS:
            return
        if self._take(observations.extracted(query, passage), self._aside(self._voice.extract)):
            self._hold(await self._writer.result(self._transcript.steps[-1].shown[0]))

    async def _calculate(self, document: Document, theme: _Theme) -> None:
        """An expression that cannot be worked out, or holds a number that was never shown, is not a step."""
        expression = await self._writer.calculation(document.id, theme.name)
        if not expression or unseen_operand(expression, document.text):
            return
        try:
            step = observations.calculated(expression)
        except ValueError:
            return
        if self._take(step, self._aside(self._voice.calculate)):
            self._hold(await self._writer.calculated(document.id))

    async def _compare(self, theme: _Theme) -> None:
        """Compare the two sources of a theme that have most in common."""
        if not self._comparisons_left:
            return
        pairs = list(combinations((self._transcript.opened[source] for source in theme.sources), 2))
        commonplace = self._transcript.commonplace()
        pair = max(pairs, key=lambda pair: len(telling_phrases(pair, commonplace)), default=None)
        if not pair or not telling_phrases(pair, commonplace):
            return
        if self._take(observations.compared(pair), self._aside(self._voice.compare)):
            self._hold(await self._writer.comparison(pair[0].id, pair[1].id))

    @property
    def _comparisons_left(self) -> int:
        most = len(self._themes) if self._budget.view.snippets else min(len(self._themes), _MAX_COMPARISONS)
        return most - self._count(Action.COMPARE) if self._writer.wording.compares else 0

    def _count(self, action: Action) -> int:
        return sum(step.action == action for step in self._transcript.steps)

    def _reflects(self) -> bool:
        return self._random.random() < self._style.reflection

    def _aside(self, pool: Sequence[str], theme: _Theme | None = None) -> str | None:
        """A word on why the next call is made, as often as this candidate reflects, and never the same twice."""
        aside = self._random.choice(pool).format(theme=theme and theme.name)
        repeated = any(aside in (step.note or "") for step in self._transcript.steps)
        return aside if self._reflects() and not repeated else None

    def _hold(self, note: str | None) -> None:
        if note:
            self._pending.append(note)

    def _noted(self, step: Step, aside: str | None) -> Step:
        return step.model_copy(update={"note": inert(" ".join(filter(None, [*self._pending, aside]))) or None})

    def _take(self, step: Step, aside: str | None = None) -> bool:
        """Add a research step to the transcript, unless it would eat into the draft's share."""
        step = self._noted(step, aside)
        if self._budget.research_steps <= 0 or self._transcript.cost(step) > self._budget.research_tokens:
            return False
        self._transcript.append(step)
        self._pending.clear()
        return True
