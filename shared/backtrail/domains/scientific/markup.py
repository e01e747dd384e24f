"""Papers in JATS, in TEI, and as LaTeX projects. All three mark their sections and citations."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from lxml import etree

from backtrail.domains.scientific import bibliography
from backtrail.domains.scientific.latex import ARGUMENT, cited_keys, latex_to_text, visible
from backtrail.domains.scientific.manuscript import MAX_REFERENCES, Manuscript, date_or_none
from backtrail.formats.blocks import Block, tidy
from backtrail.formats.tex import MAX_CHARACTERS, Project
from backtrail.formats.xml import text_of
from backtrail.records.artifact import Reference

_NOT_PROSE = {"fig", "figure", "table-wrap", "disp-formula", "formula", "fn", "note", "tex-math", "label"}
_SECTION = re.compile(rf"\\(chapter|(?:sub){{0,2}}section|paragraph)\*?\s*(?:\[[^\]]{{0,200}}\])?\s*{ARGUMENT}")
_LEVELS = ("chapter", "section", "subsection", "subsubsection", "paragraph")
_DEFINITION = re.compile(rf"\\(?:(?:re)?newcommand\*?\s*\{{?\\([a-zA-Z]+)\}}?|def\\([a-zA-Z]+))\s*{ARGUMENT}")
_END = re.compile(r"\\(?:bibliography|printbibliography|appendix)\b|\\(?:begin\{thebibliography|end\{document)\}")


def from_xml(root: etree._Element) -> Manuscript:
    if root.tag == "TEI":
        return _tei(root)
    if (article := root if root.tag == "article" else root.find(".//article")) is None:
        raise ValueError(f"is XML, but neither JATS nor TEI: its root is <{root.tag}>")
    return _jats(article)


def _jats(root: etree._Element) -> Manuscript:
    def blocks(node: etree._Element, level: int) -> Iterator[Block]:
        for child in node:
            if child.tag == "title":
                yield Block("heading", text_of(child), level)
            elif child.tag == "p":
                yield Block("paragraph", _prose(child))
            elif child.tag not in _NOT_PROSE:
                yield from blocks(child, level + (child.tag == "sec"))

    def reference(node: etree._Element) -> Reference:
        titles = (text_of(node.find(f".//{tag}")) for tag in ("article-title", "chapter-title", "source"))
        if not (title := next(filter(None, titles), None)):
            return bibliography.from_text(text_of(node)).model_copy(update={"key": node.get("id")})
        people = node.find(".//person-group")
        names = (n for n in (node if people is None else people).iter("name", "string-name"))
        authors = [tidy(f"{text_of(n.find('given-names'))} {text_of(n.find('surname'))}") or text_of(n) for n in names]
        return Reference(
            key=node.get("id"), title=title, authors=tuple(authors), year=_year(text_of(node.find(".//year")))
        )

    dates = [
        "-".join(
            part.zfill(2)
            for part in takewhile(str.isdecimal, (text_of(node.find(tag)) for tag in ("year", "month", "day")))
        )
        for node in root.iterfind("front/article-meta/pub-date")
    ]
    published = min(filter(None, map(date_or_none, dates)), key=lambda day: (day[:4], -len(day), day), default=None)
    return Manuscript(
        title=text_of(root.find("front//title-group/article-title")),
        abstract=" ".join(text_of(node) for node in root.iterfind("front/article-meta/abstract[1]//p")),
        date=published or date_or_none(text_of(root.find("front//copyright-year"))),
        body=[block for body in root.iterfind("body") for block in blocks(body, 0)],
        references=tuple(map(reference, root.findall(".//ref-list/ref")[:MAX_REFERENCES])),
        marked_up=True,
    )


def _tei(root: etree._Element) -> Manuscript:
    body = []
    for division in root.iterfind("text/body//div"):
        for child in division:
            if child.tag == "head":
                # GROBID does not nest sections, and an unnumbered heading lies within the numbered one before it.
                number, has_numbers = child.get("n", "").strip("."), root.find("text/body//head[@n]") is not None
                level = number.count(".") + 1 if number or not has_numbers else 9
                body.append(Block("heading", text_of(child), level + len(list(division.iterancestors("div")))))
            elif child.tag == "p":
                body.append(Block("paragraph", _prose(child)))

    def reference(node: etree._Element) -> Reference:
        names = node.findall("analytic/author/persName") or node.findall("monogr/author/persName")
        return Reference(
            key=node.get("id"),
            title=next(filter(None, map(text_of, node.iter("title"))), None),
            authors=tuple(" ".join(map(text_of, name.iterchildren("forename", "surname"))) for name in names),
            year=_year(next((date.get("when", "") for date in node.iter("date")), "")),
        )

    dates = (date_or_none(node.get("when")) for node in root.iterfind("teiHeader/fileDesc//date"))
    return Manuscript(
        title=text_of(root.find("teiHeader//titleStmt/title")),
        abstract=" ".join(map(text_of, root.iterfind("teiHeader//abstract//p"))) or text_of(root.find(".//abstract")),
        date=next(filter(None, dates), None),
        body=body,
        references=tuple(map(reference, root.findall("text//listBibl/biblStruct")[:MAX_REFERENCES])),
        marked_up=True,
    )


def _prose(node: etree._Element) -> str:
    parts = [node.text or ""]
    for child in node:
        keys = (child.get("rid") or child.get("target") or "").replace("#", "").split()
        if "bibr" in (child.get("ref-type"), child.get("type")) and keys:
            parts.append(f"{text_of(child)} [{'; '.join(f'@{key}' for key in keys)}]")
        elif child.tag not in _NOT_PROSE:
            parts.append(f" {_prose(child)} " if child.tag in ("p", "list-item", "s") else _prose(child))
        parts.append(child.tail or "")
    text = "".join(parts)
    return tidy(text) if node.tag == "p" else text


def _year(text: str) -> int | None:
    return int(text[:4]) if re.match(r"[12]\d{3}", text) else None


def from_latex(project: Project) -> Manuscript:
    tex = _with_macros(visible(project.tex))
    title = _argument("title", tex) or _argument("icmltitle", tex)
    abstract = re.search(r"\\begin\{abstract\}(.*?)\\end\{abstract\}", tex, re.DOTALL)
    title, summary = (_phrase(text) for text in (title, abstract[1] if abstract else _argument("abstract", tex)))
    text = tex.partition(r"\begin{document}")[2] or tex
    body = []
    for part in _END.split(re.sub(r"\\begin\{thebibliography\}.*?\\end\{thebibliography\}", "", text, flags=re.DOTALL)):
        _, *rest = _SECTION.split(part)
        for kind, heading, content in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            body += [Block("heading", _phrase(heading), _LEVELS.index(kind)), Block("paragraph", content)]
    cited = {key.casefold() for key in cited_keys(tex)}
    listed = (
        *bibliography.from_bbl(project.bbl),
        *bibliography.from_bbl(tex),
        *bibliography.from_bibtex(project.bib, cited),
    )
    return Manuscript(
        title=title,
        abstract=summary,
        date=date_or_none(_phrase(_argument("date", tex).replace(r"\today", ""))),
        body=body,
        # BibTeX's own fields are surer than what can be read back from a typeset entry.
        references=tuple({reference.key: reference for reference in listed}.values())[:MAX_REFERENCES],
        marked_up=True,
        to_text=partial(latex_to_text, context=f"{title} {summary}"),
        missing=project.missing,
    )


def _with_macros(tex: str) -> str:
    """Those without arguments, which mostly name the paper's method. Two passes are made, however they recur."""
    macros = {
        (one or other): body for one, other, body in _DEFINITION.findall(tex) if len(body) < 200 and "#" not in body
    }
    macros = {name: re.sub(r"\\xspace\b", "", body) for name, body in macros.items() if name not in (*_LEVELS, "cite")}
    tex, room = _DEFINITION.sub("", tex), MAX_CHARACTERS

    def expansion(found: re.Match[str]) -> str:
        nonlocal room
        if (room := room - len(macros.get(found[1], ""))) < 0:
            raise ValueError(f"its macros expand to over {MAX_CHARACTERS:,} characters")
        return f"{{{macros[found[1]]}}}" if found[1] in macros else found[0]

    for _ in range(2):
        tex = re.sub(r"\\([a-zA-Z]+)", expansion, tex)
    return tex


def _argument(command: str, tex: str) -> str:
    found = re.search(rf"\\{command}\s*(?:\[[^\]]{{0,200}}\])?\s*{ARGUMENT}", tex)
    return found[1] if found else ""


def _phrase(tex: str) -> str:
    return tidy(latex_to_text(re.sub(rf"\\(?:thanks|includegraphics(?:\[[^\]]*\])?){ARGUMENT}", "", tex[:20_000])))
