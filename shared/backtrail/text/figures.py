"""Whether a claim's figures follow from its evidence: by a change of unit, rounding, a sum, a difference or a share.

Among the hundreds of numbers in a filing, some pair gives almost any result. So figures are combined only within a row
or sentence that the claim speaks of, down a column of such rows, or among the claim's own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from backtrail.text.sentences import sentences
from backtrail.text.tables import cells, unit_of
from backtrail.text.words import terms

SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_FIGURE = re.compile(
    r"(?P<open>[(−-] ?\$? ?)?(?<![A-Za-z\d.])"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,30})(?:\.\d{1,12})?|\.\d{1,12})\)?"
    r"(?:\s?(?P<percent>%|percent)|\s(?P<points>basis points)|\s?(?P<scale>thousand|[mb]illion|trillion|bn|[KMB])\b)?"
)
_DATE = re.compile(r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? $")
_MOST_FIGURES = 12
_MOST_GROUPS = 6


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    """As it is written, with its sign."""
    step: float
    """The place of its last digit."""
    scale: float | None
    percent: bool
    is_date: bool

    @property
    def amount(self) -> float:
        return self.value * (self.scale or 1)

    def says(self, value: float, amount: float) -> bool:
        """Whether it is a rounding of a number that is written `value` and comes to `amount`."""
        room, own = self.step * 0.5001, abs(self.value)
        if self.scale:
            return abs(abs(amount) / self.scale - own) <= room
        return min(abs(abs(value) - own), abs(abs(amount) - own)) <= room


def figures(text: str, unit: str | None = None) -> list[Figure]:
    """`unit` is that of a table, for figures that name none."""
    found = []
    for match in _FIGURE.finditer(text):
        digits, percent = match["digits"], bool(match["percent"] or match["points"])
        shrink = 100 if match["points"] else 1
        negative = (
            match["open"] and (match["open"][0] != "(" or ")" in match[0]) and not text[: match.start()][-1:].isalnum()
        )
        is_year = (
            len(digits) == 4 and digits[:2] in ("19", "20") and "$" not in text[max(0, match.start() - 1) : match.end()]
        )
        is_date = (is_year or bool(_DATE.search(text, max(0, match.start() - 11), match.start()))) and not percent
        found.append(
            Figure(
                text=match[0].lstrip("(−- $").replace(")", ""),
                value=float(digits.replace(",", "")) * (-1 if negative else 1) / shrink,
                step=10.0 ** -len(digits.partition(".")[2]) / shrink,
                scale=None if percent else SCALES.get((match["scale"] or ("" if is_date else unit) or "").lower()),
                percent=percent,
                is_date=is_date and not match["scale"],
            )
        )
    return found


def unfounded_figure(claim: str, source: str) -> str | None:
    """The first figure of the claim that the source neither holds nor gives by one step of arithmetic."""
    claimed, said = figures(claim), set(terms(claim))
    if not claimed:
        return None
    held, groups, rows, unit = [], [], [], None
    for line in source.splitlines():
        unit = unit_of(line) or (None if line.startswith("[") else unit)
        is_row = line.startswith("|")
        for part in [line] if is_row else sentences(line):
            found = figures(part, unit if is_row and "per share" not in part.lower() else None)
            held += found
            about = {term for term in terms(cells(part)[0] if is_row else part) if term.isalpha()} - SCALES.keys()
            if about and len(about & said) >= min(2, len(about)):
                groups.append([figure for figure in found if not figure.is_date][:_MOST_FIGURES])
                rows += [groups[-1]] if is_row else []
    stated = {figure: next((other for other in held if _is_stated(figure, other)), None) for figure in claimed}
    own = [other for figure, other in stated.items() if other and not figure.is_date][:_MOST_FIGURES]
    columns = [list(column) for column in zip(*rows[:_MOST_GROUPS], strict=False)]
    for figure, other in stated.items():
        if not other and (
            figure.is_date or not any(_follows(figure, g) for g in (own, *groups[:_MOST_GROUPS], *columns))
        ):
            return figure.text
    return None


def _is_stated(figure: Figure, other: Figure) -> bool:
    if figure.is_date or other.is_date:
        return abs(figure.value) == abs(other.value)
    # A column of shares often has its sign in the heading alone.
    if figure.percent != other.percent:
        return figure.percent and abs(figure.value) == abs(other.value)
    return figure.says(other.value, other.amount)


def _follows(figure: Figure, group: Sequence[Figure]) -> bool:
    return any(figure.says(value, amount) for value, amount in _results(group, figure.percent))


def _results(group: Sequence[Figure], percent: bool) -> Iterator[tuple[float, float]]:
    alike = [figure for figure in group if figure.percent == percent]
    if len(alike) > 2:
        yield sum(figure.value for figure in alike), sum(figure.amount for figure in alike)
    for one, other in permutations(group, 2):
        if one.percent == other.percent == percent:
            yield one.value + other.value, one.amount + other.amount
            yield one.value - other.value, one.amount - other.amount
        elif percent and not (one.percent or other.percent) and other.amount:
            for share in (one.amount / other.amount, (one.amount - other.amount) / other.amount):
                yield 100 * share, 100 * share
