"""A whole document with its front matter and references, whatever its file was."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from backtrail.domains.scientific.bibliography import from_text
from backtrail.formats.blocks import LINK, Block
from backtrail.records.artifact import Reference
from backtrail.records.dates import parse_date

MAX_REFERENCES = 5000
_NUMBER = re.compile(r"(?:(?:\d+|[A-Z]|[IVX]+)(?:\.\d+)*[.):]? +|§ ?\d+ )")
_REFERENCES = re.compile(
    r"(?:list of )?(?:references?|bibliography|works cited|literature cited|sources|参考文献)"
    r"(?: and notes| list| cited)?",
    re.IGNORECASE,
)
_ABSTRACT = re.compile(r"(?:abstract|summary|摘要)(?:$| ?[.:：—–-]+ ?)", re.IGNORECASE)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = rf"(?:\d{{1,2}} )?{_MONTH} (?:\d{{1,2}}, )?\d{{4}}|\d{{4}}-\d\d-\d\d"
_DATES = (
    rf"arXiv:\d{{4}}\.\d+v\d+ \[[\w.-]+\] ({_DAY})",
    rf"(?i:published|date|posted)(?: online| on)?:? ({_DAY})",
    rf"^({_DAY})$",
    r"(?:©|\bc|Copyright|Published (?:as|in|at)\b[^\n]{0,60}?) ?((?:19|20)\d\d)\b",
)


@dataclass(frozen=True)
class Manuscript:
    title: str
    abstract: str
    date: str | None
    body: Sequence[Block]
    references: tuple[Reference, ...]
    marked_up: bool = False
    """Whether its format marks every heading, so that none need be guessed."""
    to_text: Callable[[str], str] = str
    """For a body that is still markup, since converting a whole paper to read one section would be slow."""
    missing: tuple[str, ...] = ()

    def under(self, heading: Callable[[str], object]) -> list[Block]:
        """The first section with such a heading, less that heading. One that stands out more comes first."""
        body = self.body
        found = [at for at, block in enumerate(body) if block.kind == "heading" and heading(unnumbered(block.text))]
        for at in sorted(found, key=lambda at: body[at].level):
            rest = body[at + 1 :]
            end = next((n for n, b in enumerate(rest) if b.kind == "heading" and _closes(b, body[at])), None)
            if any(block.kind == "paragraph" for block in rest[:end]):
                return list(rest[:end])
        return []

    def horizon(self) -> str | None:
        """Undated, a document is taken to be no older than the year after its latest reference."""
        years = [reference.year for reference in self.references if reference.year]
        return self.date or (str(max(years) + 1) if years else None)


def unnumbered(heading: str) -> str:
    number = _NUMBER.match(heading)
    return heading[number.end() if number else 0 :].strip(" .:*")


def arxiv_month(name: str) -> str | None:
    found = re.search(r"(?<![\d.])([012]\d)(0[1-9]|1[0-2])\.\d{4,5}(?!\d)", name)
    return found and f"20{found[1]}-{found[2]}"


def date_or_none(text: str | None) -> str | None:
    with suppress(ValueError):
        return parse_date(text)
    return None


def from_blocks(fields: dict[str, str], blocks: Sequence[Block]) -> Manuscript:
    headings = [block for block in blocks[:12] if block.kind == "heading"]
    first = min(headings, key=lambda block: block.level, default=None)
    is_title = first and not (_NUMBER.match(first.text) or _ABSTRACT.match(first.text))
    alone = is_title and first and sum(b.kind == "heading" and b.level == first.level for b in blocks) == 1
    title = fields.get("title") or (first.text if first and (alone or (is_title and first is blocks[0])) else "")
    starts = [at for at, block in enumerate(blocks) if _REFERENCES.fullmatch(unnumbered(block.text[:60]))]
    listed = blocks[starts[-1] + 1 :] if starts else []
    listed = listed[: next((at for at, block in enumerate(listed) if block.kind == "heading"), None)]
    references = [_listed(block.text) for block in _rejoined(listed)[:MAX_REFERENCES]]
    body = [block for block in blocks[: starts[-1] if starts else None] if block.text != title]
    body = _with_links_cited(body, references)
    front = "\n".join(block.text for block in blocks[:25] if len(block.text) < 400)
    dates = (date_or_none(found[1]) for pattern in _DATES if (found := re.search(pattern, front, re.MULTILINE)))
    return Manuscript(
        title=LINK.sub("", title),
        abstract=fields.get("abstract") or _abstract(body),
        date=parse_date(fields.get("date") or fields.get("year")) or next(filter(None, dates), None),
        body=body,
        references=tuple(references),
    )


def _closes(block: Block, opening: Block) -> bool:
    """Where all headings look alike, their numbers still tell a subsection."""
    number = re.match(r"\d+(?:\.\d+)*", opening.text)
    return block.level <= opening.level and not (number and re.match(rf"{re.escape(number[0])}\.\d", block.text))


def _abstract(body: Sequence[Block]) -> str:
    for at, block in enumerate(body[:30]):
        if found := _ABSTRACT.match(block.text):
            following = takewhile(lambda later: later.kind == "paragraph", body[at + 1 : at + 4])
            return block.text[found.end() :] or " ".join(later.text for later in following)
    return ""


def _rejoined(listed: Sequence[Block]) -> list[Block]:
    """An entry that was taken for two has no year in its first half."""
    entries: list[Block] = []
    for block in listed:
        if entries and not re.search(r"\d{4}|[.\ue005]$", entries[-1].text) and not re.match(r"\[?\d", block.text):
            block = replace(block, text=f"{entries.pop().text} {block.text}")
        entries.append(block)
    return entries


def _listed(text: str) -> Reference:
    reference, link = from_text(LINK.sub("", text)), LINK.search(text)
    titled = link and len(link[1].split()) > 2
    return (
        reference.model_copy(update={"url": link[2], **({"title": link[1]} if titled else {})}) if link else reference
    )


def _with_links_cited(body: Sequence[Block], references: list[Reference]) -> list[Block]:
    """Each link and footnote becomes a reference, unless the list of references is what the text cites."""
    keys: dict[tuple[str, str], str] = {}
    has_list = bool(references)

    def cited(link: re.Match[str]) -> str:
        if has_list or len(references) == MAX_REFERENCES:
            return ""
        if (link[1], link[2]) not in keys:
            keys[link[1], link[2]] = key = f"link{len(keys) + 1}"
            reference = Reference(title=link[1] or None, url=link[2]) if link[2] else from_text(link[1])
            references.append(reference.model_copy(update={"key": key}))
        return f" [@{keys[link[1], link[2]]}]"

    return [replace(block, text=LINK.sub(cited if block.kind != "heading" else "", block.text)) for block in body]
