"""A LaTeX project as one text with its bibliography. Only files of the project itself are read."""

import posixpath
import re
from collections.abc import Callable

from backtrail.formats.blocks import decoded
from backtrail.records.base import Record

MAX_INPUTS = 2000
MAX_DEPTH = 20
MAX_CHARACTERS = 32_000_000
_COMMENT = re.compile(r"(\\.)|^[ \t]*%.*\n?|%.*", re.MULTILINE)
_INPUT = re.compile(
    r"\\(?:input|include|subfile)\s*\{(?P<name>[^{}]{1,300})\}|\\input[ \t]+(?P<bare>[\w./-]{1,300})"
    r"|\\(?:sub)?import\*?\{(?P<folder>[^{}]{0,300})\}\{(?P<file>[^{}]{1,300})\}"
)
_BIBLIOGRAPHY = re.compile(r"\\(?:bibliography|addbibresource(?:\[[^\]]{0,100}\])?)\s*\{([^{}]{1,1000})\}")

Read = Callable[[str], bytes | None]
"""The content of a file by its path within the project; None if there is none."""


class Project(Record):
    tex: str
    bib: str
    bbl: str
    missing: tuple[str, ...]
    """Files that it names and that are absent, or lie outside its folder."""


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", text)


def gather(main: str, read: Read) -> Project:
    missing: list[str] = []
    inputs = characters = 0

    def text_of(name: str, suffix: str, *folders: str) -> tuple[str, str] | None:
        nonlocal inputs, characters
        if (inputs := inputs + 1) > MAX_INPUTS:
            raise ValueError(f"a LaTeX project may read {MAX_INPUTS:,} files")
        for folder in folders:
            path = posixpath.normpath(posixpath.join(folder, name.strip().strip('"')))
            for candidate in () if path.startswith(("../", "/")) else (path + suffix, path):
                if (content := read(candidate)) is not None:
                    if (characters := characters + len(content)) > MAX_CHARACTERS:
                        raise ValueError(f"a LaTeX project may hold {MAX_CHARACTERS:,} characters")
                    return candidate, decoded(content)
        missing.append(name)
        return None

    def expanded(path: str, text: str, within: tuple[str, ...]) -> str:
        if path in within or len(within) > MAX_DEPTH:
            raise ValueError(f"{path} reads itself, or \\input is nested more than {MAX_DEPTH} deep")

        def replacement(found: re.Match[str]) -> str:
            name = found["name"] or found["bare"] or posixpath.join(found["folder"], found["file"])
            part = text_of(name, ".tex", "", posixpath.dirname(path))
            body = part and re.search(r"\\begin\{document\}(.*)\\end\{document\}", part[1], re.DOTALL)
            return f"\n{expanded(part[0], body[1] if body else part[1], (*within, path))}\n" if part else ""

        return _INPUT.sub(replacement, without_comments(text))

    tex = expanded(*text_of(main, "", "") or (main, ""), ())
    bbl = read(f"{main.rpartition('.')[0]}.bbl")
    named = dict.fromkeys(name for group in _BIBLIOGRAPHY.findall(tex) for name in group.split(","))
    bib = "\n".join(found[1] for name in named if (found := text_of(name, ".bib", "")))
    return Project(tex=tex, bib=bib, bbl=decoded(bbl) if bbl else "", missing=tuple(dict.fromkeys(missing)))
