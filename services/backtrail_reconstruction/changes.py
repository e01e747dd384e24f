"""A row's change between two periods, read from a table by code. A small model cannot be trusted with columns."""

import re
from collections import Counter
from dataclasses import dataclass

from backtrail.text.overlap import coverage
from backtrail.text.tables import cells, head_and_body, unit_of
from backtrail.text.words import sentence_case, terms

_DATE = re.compile(r"(?:[A-Z][a-z]{2,8}\.? \d{1,2}, ?)?((?:19|20)\d\d)")
_WHOLE_AMOUNT = re.compile(r"\$? ?([1-9]\d{0,2}(?:,\d{3})*(?:\.\d)?)")
_OTHER_UNIT = re.compile(
    r"share|%|percent|\brates?\b|number|units|ratio|average|days|years|basic|diluted|^other$|^net$", re.I
)
_NOT_A_PERIOD = re.compile(r"change|%|\bvs\b|versus|increase|quarter|due", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    label: str
    new: str
    period: str
    old: str
    earlier: str
    expression: str


def find_change(table: str, theme: str) -> Change | None:
    """The row nearest to the theme. None unless the table says its unit and its periods beyond doubt."""
    head, body = head_and_body(table)
    unit, heads = unit_of(" ".join(head)), [cells(line) for line in head if line.startswith("|")]
    rows = [cells(line) for line in body]
    if not (unit and rows and "$" in table):
        return None
    width = max(map(len, rows))
    titles = [" ".join(row[at] for row in heads if len(row) == width) for at in range(width)]
    dated = [(found[0], at) for at, title in enumerate(titles) if at and len(found := list(_DATE.finditer(title))) == 1]
    dated = [(date, at) for date, at in dated if not _NOT_A_PERIOD.search(titles[at])]
    # Two columns of one year are parts of something, such as segments, which a row's label does not name.
    if len(dated) < 2 or len({date[1] for date, _ in dated}) < len(dated):
        return None
    (period, new_at), (earlier, old_at) = sorted(dated, key=lambda entry: entry[0][1], reverse=True)[:2]
    changes, group, labels = [], "", Counter(row[0] for row in rows)
    for row in rows:
        group = group if any(row[1:]) else row[0]
        new, old = (_WHOLE_AMOUNT.fullmatch(row[at]) if len(row) == width else None for at in (new_at, old_at))
        label = re.sub(r" ?\(\w{1,2}\)|[:*]+$", "", row[0])
        # Under a group's heading, only a total says by itself what it is.
        is_named = (
            labels[row[0]] == 1 and label.lower() != "total" and (not group or label.startswith(("Total", "Net")))
        )
        if new and old and is_named and terms(label) and not _OTHER_UNIT.search(f"{label}\n{group}"):
            one, other = new[1].replace(",", ""), old[1].replace(",", "")
            amounts = (f"${new[1]} {unit}", period[0], f"${old[1]} {unit}", earlier[0])
            changes.append(Change(sentence_case(label), *amounts, f"({one} - {other}) / {other} * 100"))
        group = "" if label.startswith("Total") else group
    return max(changes, key=lambda c: (coverage(terms(theme), c.label), c.label.startswith("total")), default=None)
