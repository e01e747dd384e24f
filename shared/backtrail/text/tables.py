"""Tables in a document's text: lines of cells between `|`, under a caption that gives their unit."""

import re

from backtrail.text.support import best_sentences

_UNIT = re.compile(r"(?:\bin |\(|\$ ?|\b(?=\w+ of dollars))(thousand|million|billion)s\b", re.IGNORECASE)
_AMOUNT = re.compile(r"[$(\s-]*[\d,]*\.?\d+[)%\s]*")
_YEAR = re.compile(r"(?:19|20)\d\d")


def is_table(text: str) -> bool:
    return text.startswith("| ") or "\n| " in text


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip()[1:-1].split("|")]


def unit_of(text: str) -> str | None:
    return found[1].lower() if (found := _UNIT.search(text)) else None


def is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def head_and_body(text: str) -> tuple[list[str], list[str]]:
    """The caption and the rows that name the columns, and the other rows."""
    lines = text.splitlines()
    first = next(
        (at for at, line in enumerate(lines) if line[:1] == "|" and any(map(is_amount, cells(line)[1:]))), None
    )
    count = min(sum(line[:1] != "|" for line in lines[:3]) + 1, len(lines)) if first is None else first
    return lines[:count], lines[count:]


def best_passage(wanted: set[str] | list[str], text: str, count: int) -> str:
    """The sentences that hold most of the wanted terms. A table's rows come with its head, which gives them meaning."""
    if not is_table(text):
        return " ".join(best_sentences(wanted, text, count))
    head, body = head_and_body(text)
    found = best_sentences(wanted, "\n".join(body), count)
    return "\n".join([*head, *(row for row in body if any(part in row for part in found))])
