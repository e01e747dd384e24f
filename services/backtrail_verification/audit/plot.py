"""The audit as a chart, in SVG."""

from collections.abc import Iterator, Sequence

from backtrail_verification.audit.trial import Rate, Row

_LEFT, _WIDTH, _TOP, _STEP = 170, 420, 64, 28
_OURS, _THEIRS = "#17703a", "#a04a00"


def plot(rows: Sequence[Row]) -> str:
    """No user's or model's text is in it."""
    bottom, right = _TOP + _STEP * len(rows), _LEFT + _WIDTH
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right + 80} {bottom + 20}">',
        "<style>text { font: 13px sans-serif }</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20">Share of traces stopped, with 95% intervals. For sound ones, less is better.</text>',
        f'<text x="{_LEFT}" y="40" fill="{_OURS}">● Backtrail</text>',
    ]
    if any(row.plain for row in rows):
        parts.append(f'<text x="{_LEFT + 100}" y="40" fill="{_THEIRS}">● four plain prompts</text>')
    for percent in range(0, 101, 25):
        x = _LEFT + _WIDTH * percent // 100
        parts.append(f'<path d="M{x} {_TOP - 12}V{bottom - 10}" stroke="#d9dee4"/>')
        parts.append(f'<text x="{x}" y="{bottom + 6}" text-anchor="middle">{percent}%</text>')
    for at, row in enumerate(rows):
        y = _TOP + _STEP * at
        parts.append(f'<text x="{_LEFT - 14}" y="{y + 4}" text-anchor="end">{row.kind.replace("_", " ")}</text>')
        parts.append(f'<text x="{right + 14}" y="{y + 4}">{row.stopped.count}/{row.stopped.total}</text>')
        parts += [*_marks(row.stopped, y - 4 * bool(row.plain), _OURS), *_marks(row.plain, y + 5, _THEIRS)]
    return "\n".join([*parts, "</svg>\n"])


def _marks(rate: Rate | None, y: int, colour: str) -> Iterator[str]:
    if rate and rate.share is not None:
        low, high, x = (round(_LEFT + _WIDTH * value) for value in (*rate.interval, rate.share))
        yield f'<path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="2"/>'
        yield f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>'
