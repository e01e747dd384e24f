"""Cutting a large JSON text into its values without holding it. Each value stays text, for its own reader."""

import json
import re
from collections.abc import Iterator
from typing import IO

_BLOCK = 2**18
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r"\n[ \t]*\Z")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_LONGEST_TOKEN = 16


class JsonStream:
    def __init__(self, text: IO[str], most_characters: int) -> None:
        self._text = text
        self._most = most_characters
        self._buffer, self._at = "", 0

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._read():
                return self._buffer[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise ValueError(f"not valid JSON: expected {mark!r}")

    def value(self) -> str:
        """Raises `ValueError`, and moves on by nothing, if no value stands here."""
        self.peek()
        while True:
            try:
                end, problem = _DECODER.raw_decode(self._buffer, self._at)[1], None
            except json.JSONDecodeError as error:
                end = len(self._buffer) if error.msg.startswith("Unterminated") else error.pos
                problem = error.msg
            except RecursionError:
                raise ValueError("not valid JSON: nested too deeply") from None
            if end - self._at > self._most:
                raise ValueError(f"a record may hold {self._most:,} characters")
            # So near the buffer's end, the value or its fault may only be where the buffer happens to stop.
            if end > len(self._buffer) - _LONGEST_TOKEN and self._read():
                continue
            if problem:
                raise ValueError(f"not valid JSON: {problem}")
            start, self._at = self._at, end
            return self._buffer[start:end]

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an array or object, which the caller then consumes."""
        self.expect(opening)
        if not self.take(closing):
            yield
            while not self.take(closing):
                self.expect(",")
                yield

    def records(self) -> Iterator[str | ValueError]:
        """The objects of one or more arrays, or of none. After a bad one, it goes on at the next of its indent."""
        unclosed = self.take("[")
        while mark := self.peek():
            if mark in ",]" or (mark == "[" and not unclosed):
                self._at, unclosed = self._at + 1, mark == "[" or (unclosed and mark == ",")
                continue
            indent = _INDENT.search(self._buffer, max(0, self._at - _LONGEST_TOKEN), self._at)
            try:
                yield self.value()
            except ValueError as error:
                if not indent:
                    yield ValueError(f"{error}; the rest of the file is not read")
                    return
                yield error
                if not self._skip_to(f"{indent[0]}{{"):
                    return
        if unclosed:
            yield ValueError("the array does not end, so the file may be cut short")

    def _skip_to(self, text: str) -> bool:
        while (found := self._buffer.find(text, self._at)) < 0:
            self._at = max(self._at, len(self._buffer) - len(text))
            if not self._read():
                return False
        self._at = found
        return True

    def _read(self) -> bool:
        """Reads as much again as is unconsumed, so a long value is decoded only a few times over."""
        if more := self._text.read(max(_BLOCK, len(self._buffer) - self._at)):
            kept = max(0, self._at - _LONGEST_TOKEN)
            self._buffer, self._at = self._buffer[kept:] + more, self._at - kept
        return bool(more)
