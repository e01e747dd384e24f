"""A 10-K as blocks: one document in HTML, inline XBRL or text, a full submission, or an EDGAR-CORPUS record."""

import re
from dataclasses import dataclass, field

from lxml import etree

from backtrail.domains.scientific.manuscript import date_or_none
from backtrail.formats.blocks import Block, decoded, tidy
from backtrail.formats.documents import read_document, text_blocks
from backtrail.formats.html import html_blocks, parse_html
from backtrail.formats.plain import plain_blocks
from backtrail.text.rows import Raw

_DOCUMENT = re.compile(r"<DOCUMENT>\s*<TYPE>([^\n<]*)")
_NOT_TEXT = re.compile(r"GRAPHIC|ZIP|EXCEL|XML|JSON|PDF|EX-10[01]\b|EX-27", re.IGNORECASE)
_SECTION = re.compile(r"(?:section|item)_?(\d{1,2}[a-c]?)")
_YEAR_END = re.compile(
    r"(?i)(?:fiscal|for the) (?:\w+ )?(?:year|period) ended:?\s*([A-Za-z]{3,9}\.? \d{1,2} ?,? ?\d{4})"
)
MDA_KEYS = ("section_7", "item_7", "item7", "mda", "md&a", "mdna")


@dataclass
class Filing:
    main: list[Block]
    exhibits: list[tuple[str, list[Block]]] = field(default_factory=list)
    id: str | None = None
    form: str | None = None
    company: str | None = None
    year_end: str | None = None
    filed: str | None = None


def read_filing(raw: Raw) -> Filing:
    if raw.kind == "record":
        return _from_record(raw)
    if raw.kind in ("html", "xml", "text"):
        text = decoded(raw.content)
        filing = _from_submission(text) if _DOCUMENT.search(text, 0, 100_000) else _from_text(text, raw.kind)
    else:
        filing = Filing(read_document(raw)[1])
    cover = [line.strip(" |") for block in filing.main[:60] for line in block.text.splitlines()]
    ended = _YEAR_END.search(" ".join(cover))
    form = re.search(r"(?im)^form (10-?[KQ]\S*|20-F|8-K)", "\n".join(cover))
    filing.company = _registrant(cover) or filing.company
    filing.year_end = (ended and date_or_none(ended[1])) or filing.year_end
    filing.form = filing.form or (form and form[1].upper())
    return filing


def _from_text(text: str, kind: str) -> Filing:
    if kind == "text" and "<ix:" not in text:
        return Filing(text_blocks(text))
    root = parse_html(text)
    facts = {node.get("name"): node for node in root.iter("ix:nonnumeric") if node.get("name", "").startswith("dei:")}
    company, period, form = (
        _fact(facts.get(f"dei:{n}")) for n in ("EntityRegistrantName", "DocumentPeriodEndDate", "DocumentType")
    )
    return Filing(html_blocks(root), form=form, company=company, year_end=date_or_none(period))


def _fact(node: etree._Element | None) -> str | None:
    return None if node is None else tidy("".join(map(str, node.itertext())))


def _from_submission(text: str) -> Filing:
    header, *parts = _DOCUMENT.split(text)
    bodies = [
        (kind.strip(), body.partition("<TEXT>")[2].partition("</TEXT>")[0])
        for kind, body in zip(parts[::2], parts[1::2], strict=True)
        if not _NOT_TEXT.match(kind) and "<PDF>" not in body[:2000]
    ]
    if not bodies:
        raise ValueError("the submission holds no document in text")

    def given(name: str) -> str | None:
        return found[1].strip() if (found := re.search(rf"{name}:[ \t]*(.+)", header)) else None

    filing = _from_text(bodies[0][1], "text")
    filing.exhibits = [(kind, text_blocks(body)) for kind, body in bodies[1:] if body.strip()]
    filing.id, filing.form, filing.filed = (
        given("ACCESSION NUMBER"),
        bodies[0][0],
        date_or_none(given("FILED AS OF DATE")),
    )
    filing.company = given("COMPANY CONFORMED NAME") or filing.company
    filing.year_end = date_or_none(given("CONFORMED PERIOD OF REPORT")) or filing.year_end
    return filing


def _from_record(raw: Raw) -> Filing:
    fields = raw.fields()

    def given(*names: str) -> str | None:
        return next((str(fields[name]) for name in names if name in fields), None)

    if (discussion := given(*MDA_KEYS)) is None:
        raise ValueError("has no Item 7: section_7 is missing or empty")
    items = {found[1].upper(): str(text) for key, text in fields.items() if (found := _SECTION.fullmatch(key))}
    items |= {"7": discussion, **({"8": rest} if (rest := given("filing", "rest", "documents")) else {})}
    blocks = []
    for number, text in sorted(items.items(), key=lambda item: (int(item[0].rstrip("ABC")), item[0])):
        # These records have a paragraph a line.
        own = plain_blocks(re.sub(r"\n+", "\n\n", text))
        is_headed = own and re.match(rf"(?i)item\W*{number}\b", own[0].text) and len(own[0].text) < 200
        blocks += own if is_headed else [Block("heading", f"Item {number}."), *own]
    cik = given("cik")
    return Filing(
        blocks,
        id=given("id", "accession_number", "filename"),
        company=given("company", "company_name", "name", "ticker") or (cik and f"the registrant with CIK {cik}"),
        year_end=date_or_none(given("period_of_report", "fiscal_year_end", "fiscal_year", "year")),
        filed=date_or_none(given("filing_date", "date", "filed")),
    )


def _registrant(cover: list[str]) -> str | None:
    """The name that stands above its label on the cover."""
    for above, line in zip(["", *cover], cover, strict=False):
        if found := re.search(r"(?i)\(\s*exact name of", line):
            name = (line[: found.start()] or above).strip(" |_-")
            return name if 2 < len(name) < 80 and not re.search(r"(?i)commission|\d{4}|\|", name) else None
    return None
