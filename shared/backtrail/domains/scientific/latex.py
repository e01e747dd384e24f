"""LaTeX prose as plain text, with `# Heading` lines and `[@key]` citations.

A section arrives without its preamble, so the author's own macros are unknown. Their names and positions
still say enough: `\\ours` reads as "ours", and `\\paratitle{...}` at the start of a line is a heading.
"""

import re
from functools import cache

from pylatexenc import latex2text, latexwalker

from backtrail.formats.tex import without_comments
from backtrail.text.names import is_coined
from backtrail.text.words import one_line, spelled_words

MAX_NESTING = 40

ARGUMENT = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
_HIDDEN = re.compile(r"\\iffalse\b.*?(?:\\(?:fi|else)\b|\Z)|\\begin\{comment\}.*?(?:\\end\{comment\}|\Z)", re.S)
_CITE = re.compile(r"\\(?!nocite)[a-zA-Z]{0,10}[cC]ite[a-zA-Z]{0,10}\*?(?:\s*\[[^\]]{0,200}\]){0,2}\s*\{([^{}]*+)\}")
_FLOAT = re.compile(r"\\begin\{((?:wrap)?(?:table|figure)\*?|algorithm)\}.*?(?:\\end\{\1\}|\Z)", re.S)
_HEADING = re.compile(
    r"\\(?:((?:sub){0,2})section|[a-zA-Z]{0,12}(?:paragraph|title|header|heading)[a-z]{0,8})\*?\s*" + ARGUMENT
)
_LINE_START = r"^(?:[ \t]|\\(?:noindent|par|[a-z]+skip)\b|\\vspace\*?\{[^{}]*+\}){0,9}"
_RUN_IN_HEADING = re.compile(
    _LINE_START + r"(?:(\{)?\\(?:textbf|underline|emph|textit)\{|\{\\(?:bf|em|it) )"
    r"([^{}\n]{3,100}?)(?:[.:] ?\}(?(1)\})|\}(?(1)\})[.:])",
    re.MULTILINE,
)
_SILENT = re.compile(
    rf"\\(?:nocite|label|vspace|hspace|TODO|todo|footnote|color|textcolor|[cC]?ref|autoref|eqref|href)\*?\s*{ARGUMENT}"
    r"|\\(?:noindent|[a-z]+skip|xspace)\b|(?<=\\begin\{enumerate\*\})\[[^\]]{0,100}\]"
)
_ACRONYM = re.compile(r"\\[aA]c[lsf]?(p?)\{([^{}]*+)\}")
_MACRO = re.compile(r"\\([a-zA-Z]+)(\{\})?(\s*\{)?")
_COMMON = {"etal": "et al.", "eg": "e.g.", "ie": "i.e.", "etc": "etc.", "par": "\n\n", "item": " "}
_SLOT = re.compile("\ue000(\\d+)\ue001")
_HEADING_MARK = "\ue002"


def is_latex(text: str) -> bool:
    return bool(_CITE.search(text) or _HEADING.search(text))


def visible(text: str) -> str:
    return _HIDDEN.sub("", text)


def cited_keys(text: str) -> list[str]:
    return [key.strip() for group in _CITE.findall(text) for key in group.split(",")]


def latex_to_text(source: str, context: str = "") -> str:
    """A macro whose name is a word of `context`, such as the paper's title, takes that word's spelling."""
    spellings = {word.lower(): word for word in spelled_words(context) if is_coined(word)}
    citations: list[str] = []

    def slot(match: re.Match[str]) -> str:
        keys = (f"@{key.strip()}" for key in match[1].split(",") if key.strip())
        citations.append(f"[{'; '.join(keys)}]")
        return f"\ue000{len(citations) - 1}\ue001"

    text = re.sub("[\ue000-\ue002]", "", source)
    text = visible(without_comments(text))
    _check_nesting(text)
    text = _CITE.sub(slot, text)
    # A table's cells are not prose, but what it cites is still evidence.
    text = _FLOAT.sub(lambda match: " ".join(found[0] for found in _SLOT.finditer(match[0])), text)
    text = _HEADING.sub(lambda match: _heading(match[2], 4 if match[1] is None else 1 + len(match[1]) // 3), text)
    text = _RUN_IN_HEADING.sub(lambda match: _heading(match[2], 5), text)
    text = _ACRONYM.sub(lambda match: match[2].upper() + ("s" if match[1] else ""), _SILENT.sub("", text))
    text = _convert(_MACRO.sub(lambda match: _spell(match, spellings), text))
    paragraphs = (one_line(part) for part in re.split(r"\n\s*\n", text))
    text = "\n\n".join(filter(None, paragraphs)).replace(_HEADING_MARK, "#")
    return _SLOT.sub(lambda match: citations[int(match[1])], text)


def latex_phrase(text: str) -> str:
    """A title or name from a .bib file, where `%` and `&` are often left unescaped."""
    if not re.search(r"[\\{$~]", text):
        return one_line(text)
    _check_nesting(text)
    return one_line(_convert(re.sub(r"(?<!\\)([%&])", r"\\\1", text)))


def _heading(title: str, level: int) -> str:
    return f"\n\n{_HEADING_MARK * level} {one_line(title)}\n\n"


def _check_nesting(text: str) -> None:
    depth = 0
    for token in re.findall(r"\\begin\b|\\end\b|\\.|[{}]", text):
        depth = max(0, depth + (token in ("{", r"\begin")) - (token in ("}", r"\end")))
        if depth > MAX_NESTING:
            raise ValueError(f"LaTeX is nested more than {MAX_NESTING} deep")


def _spell(match: re.Match[str], spellings: dict[str, str]) -> str:
    name, opening = match[1], match[3] or ""
    if name in _COMMON:
        return _COMMON[name] + opening
    parser, converter = _libraries()
    known = parser.get_macro_spec(name) or converter.latex_context.get_macro_spec(name)
    if known or opening or name in ("begin", "end", "em", "bf", "it", "small"):
        return match[0]
    return spellings.get(name.lower(), name)


@cache
def _libraries() -> tuple["latexwalker.macrospec.LatexContextDb", latex2text.LatexNodes2Text]:
    converter = latex2text.LatexNodes2Text(math_mode="text", strict_latex_spaces=True)
    converter.latex_context.add_context_category(
        "fonts", [latex2text.MacroTextSpec(name, discard=False) for name in ("texttt", "textsf", "mbox")]
    )
    return latexwalker.get_default_latex_context_db(), converter


def _convert(text: str) -> str:
    parser, converter = _libraries()
    try:
        return str(converter.latex_to_text(text, latex_context=parser))
    # The library fails in many ways on a macro that lacks its arguments.
    except Exception as error:
        raise ValueError(f"unreadable LaTeX ({type(error).__name__})") from error
