"""Finding Item 7, and parting it from the rest of the filing."""

import re
from collections.abc import Sequence

from backtrail.domains.financial.filing import Filing
from backtrail.domains.parts import word_count
from backtrail.formats.blocks import Block
from backtrail.text.words import clip

MIN_WORDS = 150
_ITEM = re.compile(
    r"(?:part\W+[iv]+\W+)?items?\W{0,3}(\d{1,2} ?(?:\(?[a-c]\)?(?![a-z]))?)(?=$|[.:–—-]| ?[A-Z])(?!,)", re.I
)
_CROSS_REFERENCE = re.compile(r"\W*(?:of|on|in|to|for|is|under|above|below|herein)\b")
_RUNNING_HEAD = re.compile(r"(?:part [iv]+\W*)?item \d{1,2}[a-c]?(?:, ?\d{1,2}[a-c]?)*|part [iv]+", re.IGNORECASE)
_TITLE = re.compile(r"(?:combined )?management(?:['’]?s['’]?)? discussion (?:and|&) analysis", re.IGNORECASE)
_TITLE_REST = re.compile(
    r"(?:of )?(?:financial condition )?(?:and )?(?:the )?results of operations\.?|operations\.?", re.I
)
_AFTER = re.compile(
    r"(?:report of (?:independent|management)|independent (?:auditor|accountant)|management['’]s (?:annual )?report"
    r"|(?:consolidated )?(?:statements? of (?:consolidated )?(?:income|earnings|operations)|balance sheets?)$"
    r"|notes to (?:the )?(?:consolidated )?financial|(?:consolidated )?financial statements(?: and supp|$)"
    r"|(?:selected )?quarterly financial (?:data|information)|common stock (?:prices|data)"
    r"|market for (?:the )?registrant)",
    re.IGNORECASE,
)

Rest = list[tuple[str, list[Block]]]
"""Stretches of the filing, each under the name of its item or exhibit."""


def split_filing(filing: Filing) -> tuple[list[Block], Rest]:
    """Item 7 and the rest. Raises `ValueError` with the cause if the file does not hold Item 7."""
    if filing.form and not re.match(r"10-?K|EX-13|ARS", filing.form.upper()):
        raise ValueError(f"is a Form {filing.form}, not a 10-K")
    stretches = _by_item(filing.main)
    # The table of contents has such a line too, with nothing under it.
    sevens = [blocks for name, blocks in stretches if name == "Item 7"]
    own = max(sevens, key=_size, default=[])
    rest = [*stretches, *filing.exhibits]
    if _size(own[1:]) >= MIN_WORDS and not _is_pointer(own):
        return _without_title(own), [(name, blocks) for name, blocks in rest if blocks is not own]
    spans = [(at, span) for at, (_, blocks) in enumerate(rest) if blocks is not own for span in _titled_spans(blocks)]
    if best := max(spans, key=lambda found: _size(rest[found[0]][1][found[1]]), default=None):
        at, span = best
        name, blocks = rest[at]
        if _size(blocks[span]) >= 2 * MIN_WORDS:
            rest[at : at + 1] = [(name, blocks[: span.start]), (name, blocks[span.stop :])]
            return _without_title(blocks[span]), [(name, blocks) for name, blocks in rest if blocks is not own]
    said = clip(" ".join(block.text for block in own[1:]), 160)
    if _is_pointer(own):
        where = (
            "its EX-13 does not hold it" if any(n.startswith("EX-13") for n, _ in rest) else "this file has no EX-13"
        )
        raise ValueError(f"Item 7 is incorporated by reference, and {where}; use the full submission. It says: {said}")
    raise ValueError(f"Item 7 holds no discussion: {said}" if said else "has no Item 7; is it a Form 10-K?")


def _by_item(blocks: Sequence[Block]) -> Rest:
    stretches: Rest = [("Cover", [])]
    for at, block in enumerate(blocks):
        found = _ITEM.match(block.text) if block.kind != "table" else None
        # A bare item number is a running head, unless it stands out or the item's title follows it.
        titled = block.kind == "heading" or any(
            b.kind == "heading" or _TITLE.match(b.text) for b in blocks[at + 1 : at + 2]
        )
        name = found and f"Item {re.sub(r'[ ()]', '', found[1]).upper()}"
        if _RUNNING_HEAD.fullmatch(block.text) and not (titled and name and name != stretches[-1][0]):
            continue
        if found and name and not _CROSS_REFERENCE.match(block.text, found.end()) and name != stretches[-1][0]:
            is_sentence = block.kind == "paragraph" and len(block.text) > 200
            if not is_sentence or re.match(r"[.:] ?[A-Z][A-Z ,'’]{12}", block.text[found.end() :]):
                stretches.append((name, []))
        stretches[-1][1].append(block)
    return stretches


def _titled_spans(blocks: Sequence[Block]) -> list[slice]:
    """Where a discussion stands under its own title, as it does in an annual report."""
    spans: list[slice] = []
    for at, block in enumerate(blocks):
        if _TITLE.match(block.text) and len(block.text) < 160 and not (spans and at < spans[-1].stop):
            later = range(at + 1, len(blocks))
            # A subsection of the discussion may be named after a statement, but stands out less than its title.
            stops = (n for n in later if _ends(blocks[n], block))
            spans.append(slice(at, next(stops, len(blocks))))
    return spans


def _ends(block: Block, title: Block) -> bool:
    first = block.text.partition("\n")[0].strip("| ")
    is_statement = bool(re.search(r"(?i)statements? of|balance", first))
    lesser = block.kind == "heading" and block.level > title.level and is_statement and not first.isupper()
    return bool(_AFTER.match(first)) and len(first) < 120 and not lesser


def _is_pointer(blocks: Sequence[Block]) -> bool:
    text = " ".join(block.text for block in blocks[1:])
    points = re.search(r"(?i)by reference|annual report|exhibit 13|financial section|on pages? ", text)
    return bool(points) and word_count(text) < 2 * MIN_WORDS


def _without_title(blocks: Sequence[Block]) -> list[Block]:
    """The title, which may run over several lines and be repeated on each page, is no part of the text."""

    def is_title(at: int, text: str) -> bool:
        return len(text) < 200 and bool(
            _ITEM.match(text) or _TITLE.match(text) or (at < 3 and _TITLE_REST.fullmatch(text) and len(text) > 22)
        )

    return [block for at, block in enumerate(blocks) if block.kind == "table" or not is_title(at, block.text)]


def _size(blocks: Sequence[Block]) -> int:
    return sum(word_count(block.text) for block in blocks if block.kind == "paragraph")
