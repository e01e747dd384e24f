"""A judgment in its parts, from continuous text or from a record in fields."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from backtrail.domains.legal.citations import number_of
from backtrail.domains.legal.privacy import Pseudonyms
from backtrail.formats.blocks import decoded, tidy
from backtrail.formats.documents import read_document
from backtrail.records.dates import parse_date
from backtrail.text.chinese import HAN, json_has_han
from backtrail.text.rows import Raw

MAX_CHARACTERS = 500_000
CASE_NUMBER = re.compile(
    rf"[（(〔\[【] ?((?:19|20|２０)\d\d) ?[）)〕\]】] ?"
    rf"([{HAN}][{HAN}\d]{{0,10}}?[民行刑商知执赔][{HAN}]{{0,5}}\d{{1,7}}号)"
)
_REASONING = re.compile(
    r"本院(?:经?(?:依法)?(?:审[理查]|再审)后?)?认为|(?:法院|合议庭)经审[理查]认为|本院(?:分析)?评[判析]如下"
)
_RESULT = re.compile(r"(?:判决|裁定)如下[:：]?")
_SIGNATURE = re.compile(r"(?:^|(?<=[。院]))(?:代理)?(?:审判长|审判员)", re.MULTILINE)
_DIGIT = "[〇○零OＯoΟ一二三四五六七八九\\d]"
_DATE = re.compile(rf"({_DIGIT}{{4}})年([一二三四五六七八九十\d]{{1,3}})月([一二三四五六七八九十\d]{{1,3}})日")
_YEAR_DIGITS = str.maketrans("〇○零OＯoΟ一二三四五六七八九", "0000000123456789")
_CAUSE = re.compile(rf"案由[:：]([{HAN}、]{{2,20}})|([{HAN}、]{{2,16}}纠纷)一案")
_PARTY_END = re.compile(r".*(?:某|公司|[店局厂部行院府会所社]|中心|原告|被告|之间|关于|因|为)(?=.{4,}$)")
_SPACE = re.compile(rf"(?<=[{HAN}：:〇○]) +(?=[{HAN}〇○])")
_WRAP_CHARACTERS = 64
_EMPTY = ("无", "暂无", "nan", "none", "null", "-")
_FIELDS = {
    "text": r"text|content|full_?text|全文|正文|文书内容|判决书|qw|document",
    "title": r"title|case_name|案件名称?|标题",
    "number": r"case_n(?:o|umber)|案号",
    "court": r"court|(?:审理)?法院",
    "cause": r"cause(?:_of_action)?|案由",
    "decided": r"(?:judge?ment_)?date|(?:裁判|判决)(?:日期|时间)",
    "published": r"published|发布(?:日期|时间)",
    "parties": r"plaintiffs?|defendants?|parties|judges?"
    r"|当事人|第三人|审判人员|法官|书记员|(?:原告|被告)(?:（公诉）)?|(?:原告|被告)?代理人",
    "claims": r"claims?|defen[cs]e|.*诉请.*|诉讼请求|.*[诉辩]称|.*陈述|.*辩护|.*答辩.*",
    "facts": r"facts?|基本案情|案情|(?:案件|查明)?事实|.*查明|庭审过程",
    "reasoning": r"reasoning|opinion|法院意见|本院认为|(?:裁判|判决)理由",
    "statutes": r"statutes|articles|laws|引用法律条文\d*|法律依据|引用法条",
    "result": r"result|judge?ment|(?:民事|行政|裁判|判决)结果\d*|判决如下",
}


@dataclass(frozen=True)
class Judgment:
    title: str
    number: str | None
    date: str | None
    cause: str | None
    facts: str
    """With the parties and their claims: all that comes before the court's own view."""
    reasoning: str
    result: str

    def mapped(self, change: Callable[[str], str]) -> "Judgment":
        texts = {name: change(getattr(self, name)) for name in ("facts", "reasoning", "result", "title")}
        return replace(self, cause=self.cause and change(self.cause), **texts)


def case_number(text: str) -> str | None:
    found = CASE_NUMBER.search(text)
    return found and "（{}）{}".format(*(unicodedata.normalize("NFKC", part) for part in found.groups()))


def is_judgment(raw: Raw) -> bool:
    if raw.kind == "record":
        if not json_has_han(raw.content):
            return False
        fields = _sorted(raw.fields())
        return bool(fields["reasoning"] or fields["result"]) or _has_parts("\n".join(fields["text"]))
    return raw.kind not in ("latex", "xml") and _has_parts(text_of(raw))


def read_judgment(raw: Raw, anonymize: bool) -> Judgment:
    fields = _sorted(raw.fields())
    one = {name: "\n".join(values) for name, values in fields.items()}
    text = _normal(one["text"]) if raw.kind == "record" else text_of(raw)
    everything = "\n".join([text, *(value for name, value in one.items() if name != "text")])
    if len(everything) > MAX_CHARACTERS:
        raise ValueError(f"a judgment may have {MAX_CHARACTERS:,} characters")
    found = (
        _from_fields(fields) if (one["reasoning"] and (one["facts"] or one["claims"])) or not text else _from_text(text)
    )
    number = case_number(one["number"]) or found.number
    date = parse_date(one["decided"]) or found.date or parse_date(one["published"]) or (number and number[1:5])
    found = replace(
        found, title=one["title"] or found.title, number=number, date=date, cause=one["cause"] or found.cause
    )
    if anonymize:
        named = re.split(rf"[、与诉]|(?={re.escape(found.cause or '纠纷')})", one["title"])[:-1]
        found = found.mapped(Pseudonyms(_normal(everything), [*fields["parties"], *named]))
    return replace(found, cause=found.cause or _cause(found.facts))


def text_of(raw: Raw) -> str:
    if raw.kind in ("text", "markdown"):
        return _normal(re.sub(r"(?m)^#+ |\*\*", "", decoded(raw.content)))
    return _normal("\n".join(block.text for block in read_document(raw)[1]))


def _has_parts(text: str) -> bool:
    return "本院" in text and bool(_RESULT.search(text))


def _normal(text: str) -> str:
    """Without the spaces of a letter-spaced heading or signature, and with hard-wrapped lines joined."""
    lines = [line for raw in text.splitlines() if (line := _SPACE.sub("", tidy(raw)))]
    width = max(map(len, lines), default=0)
    wrapped = len(lines) > 8 and width <= _WRAP_CHARACTERS
    return "".join(
        line + ("" if wrapped and len(line) > 0.75 * width and line[-1] != "。" else "\n") for line in lines
    ).strip()


def _sorted(fields: Mapping[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in _FIELDS}
    for key, value in fields.items():
        name = next((name for name, pattern in _FIELDS.items() if re.fullmatch(pattern, key)), None)
        texts = [text for item in (value if isinstance(value, list) else [value]) if (text := str(item).strip())]
        if name and (texts := [text for text in texts if text.lower() not in _EMPTY]):
            labelled = name == "parties" and re.match(f"[{HAN}]", key)
            found[name] += texts
            found.setdefault("roles", []).extend(f"{key.partition('（')[0]}：{text}。" for text in texts if labelled)
    return {"roles": [], **found}


def _from_fields(fields: Mapping[str, list[str]]) -> Judgment:
    if not (fields["reasoning"] or fields["result"]):
        raise ValueError("has neither the judgment's text nor its reasoning or result; name the columns with --map")
    facts = _normal("\n".join([*fields["roles"], *fields["claims"], *fields["facts"]]))
    basis = f"依照{'，'.join(fields['statutes'])}之规定，判决如下：" if fields["statutes"] else ""
    # A field of facts may run on into the court's view.
    cut = min((found.start() for pattern in (_REASONING, _RESULT) if (found := pattern.search(facts))), default=None)
    reasoning = "\n".join(
        filter(None, [facts[cut:] if cut is not None else "", *map(_normal, fields["reasoning"]), basis])
    )
    return Judgment(
        "".join(fields["court"]), None, None, None, facts[:cut], reasoning, _normal("\n".join(fields["result"]))
    )


def _from_text(text: str) -> Judgment:
    results = list(_RESULT.finditer(text))
    if not results:
        raise ValueError("is not a judgment: it has no 判决如下")
    result = results[-1]
    # Without reasons, the court's part begins with the sentence that gives its legal basis.
    view = _REASONING.search(text, 0, result.start())
    start = view.start() if view else max(text.rfind(mark, 0, result.start()) for mark in "。\n") + 1
    signature = _SIGNATURE.search(text, result.end())
    end = signature.start() if signature else len(text)
    number = CASE_NUMBER.search(text, 0, 150)
    head = text[: number.start()] if number else ""
    dates = _DATE.findall(text[end:] if signature else text[-40:])
    return Judgment(
        title="".join(re.findall(f"[{HAN}]+", head)),
        number=number and case_number(number[0]),
        date=_date(*dates[0]) if dates else None,
        cause=None,
        facts=text[number.end() if number else 0 : start].strip(),
        reasoning=text[start : result.end()],
        result=text[result.end() : end].strip(),
    )


def _date(year: str, month: str, day: str) -> str | None:
    try:
        return parse_date(f"{int(year.translate(_YEAR_DIGITS))}-{number_of(month)}-{number_of(day)}")
    except ValueError:
        return None


def _cause(facts: str) -> str | None:
    found = _CAUSE.search(facts)
    return found and (found[1] or _PARTY_END.sub("", found[2]))
