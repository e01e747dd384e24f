"""Corpora by name. A name points at one version of an index, and can be moved to another in one step."""

import re
import secrets
from pathlib import Path

from backtrail.errors import InputError
from backtrail_tools.index import Index

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names = folder / "names"
        self._open: dict[str, Index] = {}

    def build(self, corpus: Path, name: str) -> Index:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name a corpus: use up to 64 letters, digits, dots, dashes or underscores"
            )
        index = Index.of(corpus, self._folder)
        self._names.mkdir(exist_ok=True)
        staged = self._names / f".{secrets.token_hex(8)}"
        staged.write_text(index.version)
        staged.replace(self._names / name)
        return index

    def named(self, name: str) -> Index:
        """Safe for a name that a request gives: it is never read as a path."""
        if not self._has(name):
            raise InputError(f"no corpus is named {name[:64]!r}; make one with: backtrail index FILE --name NAME")
        version = (self._names / name).read_text()
        if version not in self._open:
            self._open[version] = Index(self._folder / version)
        return self._open[version]

    def named_or_file(self, corpus: Path) -> Index:
        if not corpus.is_file() and self._has(str(corpus)):
            return self.named(str(corpus))
        return Index.of(corpus, self._folder)

    def _has(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and (self._names / name).is_file()
