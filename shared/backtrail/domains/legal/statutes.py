"""A statute's file as one document for each article."""

import re

from backtrail.domains.legal.citations import NUMBER, article_name, law_key, number_of
from backtrail.domains.scientific.manuscript import date_or_none
from backtrail.formats.blocks import decoded, tidy
from backtrail.formats.documents import read_document
from backtrail.formats.markdown import front_matter
from backtrail.records.base import digest
from backtrail.records.document import Document, alias
from backtrail.text.chinese import json_has_han
from backtrail.text.rows import Raw

_ARTICLE = re.compile(rf"第({NUMBER})条(?!之|[第、，的规])")
_DIVISION = re.compile(rf"第{NUMBER}(?:编|分编|章|节)|附\s*[则件录]|[一二三四五六七八九十]+、.{{1,20}}(?<![。；])$")
_DAY = re.compile(r"(\d{4})年(\d{1,2})月(\d{1,2})日")
_LEAST_ARTICLES = 3


def article_alias(law: str, article: int) -> str:
    return alias(law_key(law), article)


def read_statute(raw: Raw) -> list[Document]:
    """None unless it numbers its articles from the first."""
    fields, lines = _lines(raw)
    preamble: list[str] = []
    articles: dict[int, list[str]] = {}
    current = preamble
    for line in lines:
        found = _ARTICLE.match(line)
        number = found and number_of(found[1])
        if found and number and number > next(reversed(articles), 0) and (articles or number == 1):
            current = articles[number] = [line[found.end() :].strip()]
        elif articles and _DIVISION.match(line):
            current = []
        else:
            current.append(line)
    title = fields.get("title") or next(
        (line for line in preamble if re.search("(?:法|典|条例|规定|解释|则|）)$", line)), None
    )
    if len(articles) < _LEAST_ARTICLES or not title:
        return []
    days = [date_or_none("-".join(str(int(part)) for part in day)) for line in preamble for day in _DAY.findall(line)]
    given = (date_or_none(fields.get(key)) for key in ("effective_date", "effective", "publication_date", "date"))
    date = next(filter(None, given), None) or _latest(days, articles)
    version = digest(law_key(title), date)[:5]
    return [
        Document(
            id=f"{version}-{number}",
            title=f"《{title}》{article_name(number)}",
            text=" ".join(filter(None, parts)),
            date=date,
            series=title,
            article=number,
            aliases=(article_alias(title, number),),
        )
        for number, parts in articles.items()
    ]


def _latest(days: list[str | None], articles: dict[int, list[str]]) -> str | None:
    """Of the preamble's dates and the one on which the last article puts it in force."""
    closing = re.search(rf"自{_DAY.pattern}起施行", " ".join(articles[max(articles)]))
    in_force = closing and date_or_none("-".join(str(int(part)) for part in closing.groups()))
    return max(filter(None, [*days, in_force]), default=None)


def _lines(raw: Raw) -> tuple[dict[str, str], list[str]]:
    if raw.kind == "record":
        if not json_has_han(raw.content):
            return {}, []
        fields = {key: str(value) for key, value in raw.fields().items()}
        text = fields.get("text") or fields.get("content", "")
    elif raw.kind in ("markdown", "text"):
        fields, text = front_matter(decoded(raw.content))
    elif raw.kind in ("docx", "pdf", "html"):
        fields, text = {}, "\n".join(block.text for block in read_document(raw)[1])
    else:
        return {}, []
    lines = (tidy(re.sub(r"^[\s#>-]+|\*\*|<!--.*?-->", "", line)) for line in text.splitlines())
    return fields, [line for line in lines if line]
