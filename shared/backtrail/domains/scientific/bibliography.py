"""References from BibTeX, from a .bbl file, and from the free text of a list of references."""

import logging
import re
from collections.abc import Collection, Iterator

from bibtexparser.entrypoint import parse_string

from backtrail.domains.scientific.latex import ARGUMENT, latex_phrase
from backtrail.records.artifact import Reference
from backtrail.text.authors import parse_authors
from backtrail.text.words import one_line

_LABEL = re.compile(r"\[([^\]]{1,40})\]:? ?|(\d{1,4})[.)] ")
_URL = re.compile(r"(?:https?: ?//|doi: ?)\S+")
_YEAR = re.compile(r"(?<![\d./:–-])(1[6-9]\d\d|20\d\d)[a-z]?(?![\d–-]|\.\d)")
_QUOTED = re.compile(r"[“\"]([^“”\"]{8,400}?)[,.]?[”\"]")
_DATED = re.compile(r"(.{2,1500}?)[.,]? \(?(?:1[6-9]|20)\d\d[a-z]?(?:, [\w .]{3,16})?(?:\)[.,:]?|[.,:]) (.+)")
_STOP = re.compile(
    r"(?<=[^\W\d_][^\W_]|\d\d|.[)\]])\. |(?<=[?!]) (?=[A-Z])|(?<= [A-Z]\.): |(?<= [A-Z])\. (?=[A-Z][a-z]+ [a-z])"
)
_BIBLATEX_ENTRY = re.compile(r"\\entry\{([^{}]+)\}(.*?)\\endentry", re.DOTALL)

# It logs each entry that it cannot read, and one that is not cited does not matter.
logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)


def from_bibtex(text: str, cited: Collection[str]) -> Iterator[Reference]:
    for entry in parse_string(text).entries:
        if entry.key.casefold() in cited:
            fields = {field.key.lower(): str(field.value) for field in entry.fields}
            yield Reference(
                key=entry.key,
                title=_plain(fields.get("title", "")) or None,
                authors=parse_authors(_plain(fields.get("author") or fields.get("editor", ""))),
                year=_year(f" {fields.get('year') or fields.get('date', '')[:4]}"),
                url=fields.get("url"),
            )


def from_bbl(text: str) -> Iterator[Reference]:
    for key, body in _BIBLATEX_ENTRY.findall(text):
        fields = dict(re.findall(r"\\field\{(\w+)\}" + ARGUMENT, body))
        names = re.findall(
            rf"family={ARGUMENT}(?:,\s*familyi={ARGUMENT},\s*given={ARGUMENT})?", body.split(r"\name{editor}")[0]
        )
        authors = [_plain(f"{given} {family}") for family, _, given in names]
        yield Reference(
            key=key, title=_plain(fields.get("title", "")), authors=tuple(authors), year=_year(fields.get("year", ""))
        )
    for item in text.partition(r"\end{thebibliography}")[0].split(r"\bibitem")[1:]:
        if head := re.match(rf"\s*(?:\[(?:{ARGUMENT}|[^\]{{}}])*+\])?[\s%]*\{{(?P<key>[^{{}}]+)\}}", item):
            yield _bibitem(item[head.end() :]).model_copy(update={"key": head["key"].strip()})


def from_text(text: str) -> Reference:
    """The usual styles put the title in quotes, after the year, or after the authors' full stop."""
    text = one_line(text[:4000])
    label = _LABEL.match(text)
    url, text = _URL.search(text), _URL.sub("", text[label.end() if label else 0 :]).strip()
    quoted, dated = _QUOTED.search(text), _DATED.match(text)
    if quoted and not _STOP.search(re.sub(r"et al\.|\(?\d{4}\)?\.", "", text[: quoted.start()].strip())):
        authors, title = text[: quoted.start()], quoted[1]
    elif dated and not _STOP.search(dated[1].replace("et al.", "")):
        authors, title = dated[1], _STOP.split(dated[2], 1)[0]
    else:
        authors, title, *_ = (*parts, "") if len(parts := _STOP.split(text, 2)) > 1 else ("", text)
    return Reference(
        key=label and (label[1] or label[2]),
        title=re.sub(r", (?:19|20)\d\d$", "", title.strip(" .,")) or None,
        authors=parse_authors(authors.strip(" ,:(")),
        year=_year(text),
        url=url and url[0].rstrip(".,"),
    )


def _bibitem(body: str) -> Reference:
    body = re.sub(r"\\(?:penalty\d+|natexlab\{\w\}|BIBentry\w+|urlprefix)|\\bib(?:info|field)\s*\{\w+\}", "", body)
    parts = [_plain(part).strip(" .,") for part in body.split(r"\newblock")]
    if len(parts) < 2 or not parts[1]:
        return from_text(_plain(body))
    title = re.sub(r", (?:\w+ )?(?:19|20)\d\d\w?$", "", parts[1])
    return Reference(
        title=title, authors=parse_authors(parts[0]), year=_year(" ".join([parts[0], *parts[2:], parts[1]]))
    )


def _plain(text: str) -> str:
    try:
        return latex_phrase(re.sub(r"\\href\s*\{[^{}]*\}|\\bibnamedelim\w\b", " ", text[:4000]))
    except ValueError:
        return ""


def _year(text: str) -> int | None:
    return int(found[1]) if (found := _YEAR.search(text)) else None
