"""Replacing personal data in a judgment, the same way wherever it recurs.

This is pseudonymisation. Courts, dates, amounts and wording stay, and are enough to find a published original.
"""

import re
from collections import Counter
from collections.abc import Iterable

from backtrail.domains.legal.people import find_names, is_given_name
from backtrail.text.chinese import HAN

_STEMS = "甲乙丙丁戊己庚辛壬癸"
_NO_AMOUNT = r"(?![\d.,]*\s?[余多]?(?:元|万|亿|美元|号|平方|㎡))"
_PLACE = rf"[{HAN}A-Za-z\d×＊*#＃\-－—（）()]"
_KEPT = (
    rf"《[^《》\n]{{0,80}}(?:法|典|条例|规定|解释|办法|意见|通则|总则|规则)(?:（[^（）]{{1,8}}）)?》"
    rf"|[{HAN}]{{2,3}}?[省市县区州旗盟](?:第.)?(?:[中高]级)?人民法院|[（(]\d{{4}}[）)][{HAN}\d]{{2,16}}号"
)
_DATA = {
    "身份证号": r"(?<![\dA-Za-z])[1-9]\d{5}(?:(?:19|20|[×*＊Xx]{2})[\d×*＊Xx]{9}[\dXxＸ×*＊]"
    r"|\d\d[01]\d[0-3]\d{4})(?![\d元])",
    "电话": rf"(?<![\d.A-Za-z])(?:(?:\+?86[ -]?)?[1１][3-9３-９]\d[ -]?[\d*＊×]{{4}}[ -]?\d{{4}}"
    rf"|[（(]?0\d{{2,3}}[）)－-] ?\d{{7,8}})(?!\d){_NO_AMOUNT}"
    r"|(?:(?<=电话)|(?<=电话[:：为]))\d{7,8}(?!\d)",
    "账号": rf"(?<![\d.第A-Za-z])(?:\d{{4}}[ -]?[\d*＊×]{{4}}[ -]?[\d*＊×]{{4}}"
    rf"(?:[ -]?[\d*＊×]{{1,4}}){{0,3}}\d)(?![\d*＊×]){_NO_AMOUNT}"
    r"|(?:(?<=[账帐卡尾信Q宝]号)|(?<=[账帐卡尾信Q宝]号[:：为])|(?<=[账帐]户[:：为]))[A-Za-z\d_*＊×-]{4,40}",
    "邮箱": r"[A-Za-z\d._+-]{1,64}@[A-Za-z\d-]{1,63}(?:\.[A-Za-z\d-]{1,63}){1,5}",
    "出生日期": r"\d{4}年\d{1,2}月\d{1,2}日(?=出?生(?![效产]))|(?<=生于)\d{4}年\d{1,2}月\d{1,2}日",
    "车牌": r"[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼][A-Z][·A-Z\d×]{5,6}(?![A-Za-z\d])",
}
_HOME = re.compile(
    rf"(住址|[现家暂居]住于?|(?<=[，,。])住(?!所|[房宅院宿户建])|户籍(?:所在)?地址?|居住地|送达地址)([:：为在]?)((?=[^，。]{{0,12}}?[省市县区镇乡村路街]){_PLACE}{{2,60}})"
)
_SEAT = re.compile(rf"(住所地?|地址)([:：为在]?)({_PLACE}{{4,60}})")
_DOOR = re.compile(
    rf"(?:(?<=[，,:：于在])|(?<=位于)|(?<=坐落))(?:(?![于在的]){_PLACE}){{2,30}}?(?:[路街巷道弄村苑园]|小区|胡同|公寓)"
    rf"[{HAN}]{{0,8}}?(?:[\dA-Z×一二三四五六七八九十－-]{{1,8}}(?:号楼|[号栋幢室组弄座层]|单元)){{1,5}}(?:\d{{3,4}}(?![\d元年]))?"
)
_NATIVE = re.compile(
    rf"((?:[男女]|族|出生)[，,])([{HAN}]{{2,8}}[省市区][{HAN}]{{1,10}}[县区市镇乡]{_PLACE}{{0,40}})(?<!人)(?=[。，,]|$)",
    re.M,
)


class Pseudonyms:
    """One for a judgment: it is built from all of its text, and then applied to each part."""

    def __init__(self, text: str, parties: Iterable[str] = ()) -> None:
        names = find_names(re.sub(_KEPT, "□", text), parties)
        free = (f"{stem}某{turn or ''}" for turn in range(len(names) + 2) for stem in _STEMS)
        self._names = dict(zip(names, (alias for alias in free if alias not in text), strict=False))
        for name in names:
            if len(name) == 3 and is_given_name(name[1:]):
                self._names.setdefault(name[1:], self._names[name])
        known = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        # Where a name and something that is kept begin together, the name is the likelier.
        self._pattern = re.compile(rf"(?P<name>{known})(?![省市县区](?:[中高]级)?人民法院)|{_KEPT}")
        self._labels: dict[tuple[str, str], str] = {}
        self._counts = Counter[str]()

    def __call__(self, text: str) -> str:
        text = self._pattern.sub(lambda found: self._names[found["name"]] if found["name"] else found[0], text)
        for kind, pattern in _DATA.items():
            text = re.sub(pattern, lambda found: self._label(kind, found[0]), text)  # noqa: B023
        lines = [self._without_homes(line) for line in text.split("\n")]
        return "\n".join(lines)

    def _without_homes(self, line: str) -> str:
        # A company's seat is no home, so that label counts only in a person's own line.
        for pattern in (_HOME, _SEAT) if re.match(r".{0,24}?某\d?[，,（(]", line) else (_HOME,):
            line = pattern.sub(lambda found: found[1] + found[2] + self._address(found[3]), line)
        line = _NATIVE.sub(lambda found: found[1] + self._address(found[2]), line)
        line = _DOOR.sub(lambda found: self._address(found[0]), line)
        for (kind, value), label in self._labels.items():
            line = (
                re.sub(f"{re.escape(value)}(?!.{{0,6}}法院)", label, line)
                if kind == "住址" and len(value) > 12
                else line
            )
        return line

    def _address(self, text: str) -> str:
        """What runs on into a sentence, with its court or its amount, is cut at the address's last part."""
        end = re.search(rf"的|期间|(?<=[号室组村])(?=[{HAN}]{{6}}(?!.*\d[号室组]))", text)
        own, rest = (text[: end.start()], text[end.start() :]) if end else (text, "")
        return text if re.search(r"法院|\d元", own) or not own else self._label("住址", own) + rest

    def _label(self, kind: str, value: str) -> str:
        key = kind, value if kind == "住址" else re.sub("[ -]", "", value)
        if key not in self._labels:
            self._counts[kind] += 1
            self._labels[key] = f"〔{kind}{self._counts[kind]}〕"
        return self._labels[key]
