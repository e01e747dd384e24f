import json
import re

import cn2an
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.domains.legal.citations import cited_articles, law_key
from backtrail.domains.legal.privacy import Pseudonyms
from backtrail.domains.registry import find_domain
from backtrail.formats.sources import entries_of
from backtrail_reconstruction.evidence import recover
from backtrail_tools.building import Recipe, index_of
from backtrail_tools.toolbox import Toolbox
from tests.support import documents as d
from tests.support.pipeline import read

LEGAL = find_domain("legal")
WRAPPED = "\n".join(line[at : at + 28] for line in d.JUDGMENT.splitlines() for at in range(0, len(line), 28))
FORMS = {
    "j.txt": d.JUDGMENT,
    "gbk.txt": d.JUDGMENT.replace("\n", "\r\n").encode("gb18030"),
    "wrapped.txt": WRAPPED,
    "张三诉李四.docx": d.word([("text", line) for line in d.JUDGMENT.splitlines()]),
    "j.csv": f'全文,备注\n"{d.JUDGMENT}",无',
}


def tools_of(folder, *paths):
    return Toolbox(index_of(entries_of(paths), folder / "indexes", Recipe()))


@pytest.mark.parametrize("name", FORMS)
def test_the_agent_gets_claims_and_facts_and_nobody_gets_personal_data(tmp_path, name):
    ((_, case),) = read("legal", d.write(tmp_path, {name: FORMS[name]}) / name)
    assert (case.id, case.date, case.topic) == ("（2022）示0101民初15号", "2022-06-15", "民间借贷纠纷")
    assert ("诉讼请求" in case.context, "经审理查明" in case.context) == (True, True)
    assert not re.search("本院认为|机密|判决如下|十日内", case.context)
    assert [text for text in (*d.PERSONAL, "1980") if text in case.model_dump_json()] == []
    assert case.outcome == "被告乙某于本判决生效后十日内归还原告甲某借款本金30000元。"
    assert [reference.article for reference in case.references] == [2, 3, 4]


def test_names_stay_only_if_that_is_asked_for(tmp_path):
    ((_, case),) = read("legal", d.write(tmp_path, {"j.txt": d.JUDGMENT}), anonymize=False)
    assert "张三" in case.context


@pytest.mark.parametrize(
    "text",
    [
        "被告向原告借款13800138000元，原告曾多次催讨，被告于2023年5月1日应还款。",
        "被告曹县自然资源和规划局辩称，依照《中华人民共和国民法典》第五百零九条，上诉于浙江省金华市中级人民法院。",
        "被告高新科技有限公司，住所地示例省示例市工业园。被告方同意支付住房公积金。",
    ],
)
def test_what_is_not_personal_is_left_alone(text):
    assert Pseudonyms(text)(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "《中华人民共和国民法典》第十条、第一百零一条第一款第（二）项及第1024条",
            [("民法典", n) for n in (10, 101, 1024)],
        ),
        (
            "《民诉法》第六十四、六十五条，根据劳动合同法第四十至四十二条",
            [("民事诉讼法", 64), ("民事诉讼法", 65), *(("劳动合同法", n) for n in (40, 41, 42))],
        ),
        ("《合同法》第八条规定：“依照本法第九条办理。”第十条规定，合同第五条约定", [("合同法", 8), ("合同法", 10)]),
        (
            "最高人民法院《关于适用〈中华人民共和国民法典〉的解释》（以下简称《解释》）第二条；《解释》第三条",
            [("关于适用民法典的解释", n) for n in (2, 3)],
        ),
    ],
)
def test_citations_as_courts_write_them(text, expected):
    assert [(law_key(law), article) for law, article in cited_articles(text)] == expected


@given(st.lists(st.integers(1, 1300), min_size=1, max_size=6, unique=True), st.sampled_from("、，和及"))
def test_any_run_of_articles_in_chinese_numerals_is_read_back(numbers, joint):
    text = "依照《民法典》" + joint.join(f"第{cn2an.an2cn(number)}条" for number in numbers) + "之规定"
    assert cited_articles(text) == [("民法典", number) for number in numbers]


async def test_only_the_version_in_force_and_earlier_cases_can_be_found(tmp_path):
    def other(number, day, history=""):
        text = re.sub(
            "机密的.*后果。", f"另一案件的借款应予归还{day}。", d.JUDGMENT.replace("（2022）示0101民初15号", number)
        )
        return text.replace("二〇二二年六月十五日", day).replace("本院立案后", history)

    cases = {
        "own.txt": d.JUDGMENT,
        "earlier.txt": other("（2021）示0101民初7号", "二〇二一年一月五日"),
        "later.txt": other("（2023）示0101民初7号", "二〇二三年一月五日"),
        "appeal.txt": other("（2022）示01民终9号", "", "不服(2022)示0101民初15号判决"),
    }
    tools = tools_of(tmp_path, d.write(tmp_path / "corpus", d.STATUTES | cases))
    ((_, case),) = read("legal", tmp_path / "corpus/own.txt")
    found = await recover(case, LEGAL, tools)
    assert [(article.article, article.date) for article in found.documents] == [(n, "2020-01-01") for n in (2, 3, 4)]
    (hits,) = await tools.search(["借款人归还借款"], found.scope, 50)
    assert {hit.date for hit in hits} == {"2020-01-01", "2021-01-05"}
    earlier = await tools.open("（2021）示0101民初7号", found.scope, 9999)
    assert not any(text in earlier.model_dump_json() for text in d.PERSONAL)

    before = await recover(case.model_copy(update={"date": "2005"}), LEGAL, tools)
    assert (before.evidence, len(before.out_of_date)) == ((), 3)


async def test_the_real_judgments(data, tmp_path):
    legal, tools = data / "legal", tools_of(tmp_path, data / "legal/statutes")
    cases, originals = (
        {("file", p.file.rpartition("/")[2]) if not p.line else ("index", p.line - 1): case for p, case in items}
        for items in (read("legal", legal / "judgments.json", legal / "text", anonymize=flag) for flag in (True, False))
    )

    def keyed(name):
        rows = map(json.loads, (legal / name).read_text().splitlines())
        return [(("file", row["file"]) if "file" in row else ("index", row["index"]), row) for row in rows]

    articles = []
    for key, row in keyed("citations.jsonl"):
        found = await recover(cases[key], LEGAL, tools)
        held = {(document.series, document.article) for document in (*found.documents, *found.out_of_date)}
        articles += [(c["law"], c["article"]) in held for c in row["citations"] if c["article_present"]]
    names = [name not in cases[key].model_dump_json() for key, row in keyed("people.jsonl") for name in row["people"]]
    assert min(sum(articles) / len(articles), sum(names) / len(names)) >= 0.97
    kept = re.compile(
        r"《[^《》]*(?:法|典|条例|规定|解释)》|第[一二三四五六七八九十百千零\d]+条|[\d.]+万?元|.{3}人民法院"
    )
    for key, case in cases.items():
        assert kept.findall(case.context + case.text) == kept.findall(originals[key].context + originals[key].text), key
