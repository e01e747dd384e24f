"""Splitting an observation into passages, without the ranks that would make one passage look like several."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_RANKED = re.compile(r"(?:^|\n)(?:---\n)?(?:Doc \d+ ?\(Title: ?|\(\d+\) ?(?=\S)(?:Title: ?)?)")
_TITLE = re.compile(r'"(.{0,300}?)"\) ?|(.{0,300}?)(?:\)\n| Text: ?)|([^()\n]{0,300}(?:\([^()\n]*\)[^()\n]*)?)\) ')
_NOTICE = re.compile(
    r"""\W{0,3}(?:My previous action is invalid|(?:tool )?(?:error|exception)\b[^.\n]{0,60}[:"']|Traceback \(most"""
    r"""|invalid (?:\w+ )?(?:format|argument|query|tool|action)|unknown (?:tool|function)"""
    r"""|no (?:\w+ )?(?:results?|documents?)(?: (?:were |was )?found| for|\W*$)|none\W*$)""",
    re.IGNORECASE,
)
_BODY_KEYS = ("text", "contents", "content", "snippet", "result", "results", "document", "documents")
_MAX_DEPTH = 6


class Passage(NamedTuple):
    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.title}: {self.text}" if self.title else self.text


def passages(observation: str, depth: int = 0) -> Iterator[Passage]:
    """An error message is not evidence. It often repeats the call, and so would let an actor write its own."""
    text = observation.strip()
    if text[:1] in ("{", "[") and depth < _MAX_DEPTH:
        try:
            found = list(_from_json(json.loads(text), depth))
        except (ValueError, RecursionError):
            pass
        else:
            yield from found
            return
    if _NOTICE.match(text):
        return
    pieces = _RANKED.split(text) if _RANKED.match(text) or "\nDoc 1" in text else [text]
    for at, piece in enumerate(pieces):
        title = _TITLE.match(piece) if at else None
        name = (title[title.lastindex or 0] if title else "").strip(' "')
        if body := " ".join(piece[title.end() if title else 0 :].split()):
            yield Passage(name, body)


def _from_json(value: object, depth: int) -> Iterator[Passage]:
    if isinstance(value, str):
        # A JSON string can hold what a request cannot: half of a surrogate pair.
        yield from passages(value.encode(errors="replace").decode().replace("\x00", " "), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _from_json(item, depth)
    elif isinstance(value, dict) and not value.get("error"):
        title = " ".join(str(value.get("title") or "").encode(errors="replace").decode().split())
        bodies = [value[key] for key in _BODY_KEYS if key in value]
        # A result that repeats the query is kept without it, since the actor wrote that.
        rest = {key: item for key, item in value.items() if key not in ("query", "q", "input")}
        if not bodies and rest:
            yield Passage("", json.dumps(rest, ensure_ascii=False).encode(errors="replace").decode())
        for passage in _from_json(bodies, depth):
            yield Passage(passage.title or title, passage.text)
