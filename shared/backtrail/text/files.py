"""The files that a path stands for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_OF_LATEX = (".tex", ".bib", ".bbl")
_MOST_BESIDE_LATEX = 20_000


def files_in(path: Path) -> list[Path]:
    """A folder's, in order; a .tex file, and those below its folder that it could name; or just the file."""
    if path.is_dir():
        return sorted(_below(path))
    beside = islice(_below(path.parent), _MOST_BESIDE_LATEX) if path.suffix.lower() == ".tex" else ()
    parts = (file for file in beside if file.suffix.lower() in _OF_LATEX and file != path)
    return [path, *sorted(file for file in parts if not _begins_a_paper(file))]


def is_main_tex(content: bytes) -> bool:
    return bool(
        re.search(rb"(?m)^[^%\n]{0,200}\\document(?:class|style)(?![^\n]*\{(?:subfiles|standalone)\})", content)
    )


def _begins_a_paper(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return is_main_tex(file.read(2**16))
    return True


def _below(folder: Path) -> Iterator[Path]:
    """Hidden files, and links that lead out of the folder, are passed over."""
    root = folder.resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for file in (Path(parent, name) for name in names if not name.startswith((".", "~$"))):
            if file.is_file() and (not file.is_symlink() or file.resolve().is_relative_to(root)):
                yield file
