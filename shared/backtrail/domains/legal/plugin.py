"""The legal domain's plug-in."""

import re
from collections.abc import Sequence
from pathlib import Path

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.domains.legal.citations import article_name, cited_articles, law_key
from backtrail.domains.legal.judgment import CASE_NUMBER, Judgment, case_number, is_judgment, read_judgment
from backtrail.domains.legal.statutes import article_alias, read_statute
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, Cue, Reference, Section
from backtrail.records.base import digest
from backtrail.records.dates import is_later
from backtrail.records.document import Document, Scope
from backtrail.records.options import ReadingSettings
from backtrail.text.copies import EXCERPT_GRAMS
from backtrail.text.names import Mentions
from backtrail.text.overlap import grams, less_what_repeats
from backtrail.text.rows import Raw
from backtrail.text.sentences import sentences

_FORMULA = re.compile(r"迟延履行期间|如不服本|受理费|诉讼费|保全费|判决如下")
"""Sentences that nearly every judgment has, and that therefore give none away."""
_PROCEDURE = re.compile("诉讼法|诉讼证据")


class Legal(Domain):
    name = "legal"
    threshold = 0.63
    prompts = (Path(__file__).with_name("prompts"),)
    private = True

    def recognizes(self, raw: Raw) -> bool:
        return is_judgment(raw)

    def read(self, raw: Raw, settings: ReadingSettings) -> list[Artifact]:
        judgment = read_judgment(raw, settings.anonymize)
        if not judgment.facts:
            raise ValueError("has no claims or facts to give the agent")
        source, cause = f"{judgment.reasoning}\n{judgment.result}".strip(), judgment.cause or _general_cause(judgment)
        cited = cited_articles(source, judgment.facts)
        artifact = Artifact(
            # Never the file's name, which often names the parties.
            id=judgment.number or digest(judgment.facts, source)[:12],
            domain=self.name,
            title=judgment.title,
            date=judgment.date,
            context=judgment.facts,
            context_in_task=True,
            topic=cause,
            outcome=_telling(judgment.result) or None,
            source=source,
            sections=(
                Section(heading=None, text=judgment.reasoning, theme=cause),
                Section(heading=None, text=judgment.result, theme="诉讼程序"),
            ),
            references=tuple(Reference(title=law, article=article) for law, article in cited),
            cues=tuple(
                Cue(
                    kind="statute",
                    text=f"《{law}》{article_name(number)}",
                    section=bool(_PROCEDURE.search(law)),
                    references=(at,),
                )
                for at, (law, number) in enumerate(cited)
            ),
        )
        return [artifact]

    def corpus_documents(self, raw: Raw, settings: ReadingSettings) -> list[Document]:
        """An earlier case begins with the court's view, since `open` shows only a document's start."""
        if articles := read_statute(raw):
            return articles
        if not is_judgment(raw):
            return []
        case = read_judgment(raw, settings.anonymize)
        text = "\n".join([case.reasoning, case.result, f"案情：{case.facts}"])
        title = " ".join(dict.fromkeys(filter(None, (case.title, case.cause, case.number))))
        own_id = raw.fields().get("id") or case.number or digest(text)[:12]
        return [Document(id=str(own_id), title=title, text=text, date=case.date)]

    def scope(self, artifact: Artifact) -> Scope:
        """The case's own number marks its appeals. Numbers in its history are its earlier rulings."""
        secret = less_what_repeats(_telling(artifact.source), artifact.context)
        history = (case_number(found[0]) for found in CASE_NUMBER.finditer(artifact.context))
        return Scope(
            not_after=artifact.date,
            own_id=artifact.id,
            # What is left of a very short judgment is a sentence that any right answer would share.
            secrets=(secret,) if len(grams(secret)) >= EXCERPT_GRAMS else (),
            hidden=tuple(dict.fromkeys(filter(None, history))),
            marks=(artifact.id,) if case_number(artifact.id) else (),
        )

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        """The version in force on the judgment's date; failing that, the nearest, which the agent is never shown."""
        names = [article_alias(reference.title or "", reference.article or 0) for reference in references]
        day = scope.not_after
        return [
            max((v for v in versions if not is_later(v.date, day)), key=lambda v: v.date or "", default=None)
            or min(versions, key=lambda version: version.date or "", default=None)
            for versions in await tools.lookup(names, Scope())
        ]

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        """A law or article that the parties themselves invoke is in the task, and so is no secret."""
        cited = [(law_key(r.title or ""), article_name(r.article or 0)) for r in artifact.references]
        told = Mentions(f"{artifact.context} {artifact.topic} 诉讼程序")
        names = dict.fromkeys(name for pair in cited for name in pair if not told.has_name(name))
        return Names(methods=tuple(names), results=False)


def _general_cause(judgment: Judgment) -> str:
    return "行政争议" if "行" in (judgment.number or "") or "行政" in judgment.title else "纠纷"


def _telling(text: str) -> str:
    return "".join(sentence for sentence in sentences(text) if not _FORMULA.search(sentence))
