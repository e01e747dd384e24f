"""`run` and `submit` in each domain, on the scripted model."""

import json
import re

import pytest

from backtrail.client.gateway import Gateway
from backtrail.errors import InputError
from tests.support import documents as d
from tests.support.pipeline import ROOT, read_jsonl

GENERAL = ROOT / "examples/general"


def run(backtrail, *arguments, **variables):
    done = backtrail("run", *arguments, "--base-url", backtrail.url, "--out", backtrail.out, **variables)
    assert done.returncode == 0, done.stderr
    return backtrail.trajectories()


def test_a_filing_is_rebuilt_from_its_own_rest_with_the_calculator(backtrail, server, tmp_path):
    other = d.filing().replace("enamel kettles", "OTHERFIRM kettles").replace("4,512", "9,999")
    d.write(tmp_path / "in", {"a.htm": d.filing(), "b.htm": other})
    ours = [t for t in run(backtrail, "in") if t["artifact_id"] == "a.htm#1"]
    assert [(t["domain"], t["status"]) for t in ours] == [("financial", "kept")] * 2
    assert not re.search("OTHERFIRM|9,999", json.dumps(ours))
    assert "Example Kettle Co. for the fiscal year ended December 31, 2023" in ours[0]["task"]
    assert "(4512 - 4011) / 4011 * 100 = 12.4907" in [step["observation"] for step in ours[0]["steps"]]
    assert "$4,512 million for 2023, against $4,011 million for 2022, an increase of 12.5%" in ours[0]["draft"]
    samples = read_jsonl(backtrail.out / "sft.jsonl")
    assert "SECRETLY" not in json.dumps(samples)
    assert all("calculate(expression)" in sample["messages"][0]["content"] for sample in samples)


def test_a_capable_model_uses_the_calculator_too(backtrail, server, tmp_path):
    server.script.capable = True
    (first, _) = run(
        backtrail, d.write(tmp_path, {"a.htm": d.filing()}) / "a.htm", BACKTRAIL_RECONSTRUCTION__DRAFTING="whole"
    )
    assert "calculate" in [step["action"] for step in first["steps"]]


@pytest.mark.parametrize(
    ("conclusion", "reason"), [(None, None), ("驳回原告甲某要求归还借款的诉讼请求", "wrong_outcome")]
)
def test_a_judgment_is_rebuilt_in_chinese_and_must_reach_its_result(backtrail, server, tmp_path, conclusion, reason):
    server.script.conclusion = conclusion
    d.write(tmp_path, {"张三案.txt": d.JUDGMENT, **{f"law/{name}": text for name, text in d.STATUTES.items()}})
    trajectories = run(backtrail, "张三案.txt", "--corpus", "law")
    assert [[found.partition(":")[0] for found in t["reasons"]] for t in trajectories] == [
        [reason] if reason else []
    ] * 2
    assert "根据《中华人民共和国示例借贷法》第二条" in trajectories[0]["draft"]
    prompts = [body["messages"][0]["content"] for body in server.bodies]
    assert all(re.search("[\u4e00-\u9fff]{4}", prompt) for prompt in prompts)
    assert not re.search("机密|旧法|未来", (backtrail.out / "sft.jsonl").read_text())
    stored = [file.read_bytes() for file in (*backtrail.out.iterdir(), *(tmp_path / "home").glob("backtrail.db*"))]
    assert [text for text in d.PERSONAL if text in "".join(prompts) or text.encode() in b"".join(stored)] == []


@pytest.mark.parametrize(("domain", "name"), [("general", "general"), (GENERAL / "policy.toml", "policy")])
def test_any_cited_document_works_and_so_does_a_domain_of_ones_own(backtrail, domain, name):
    trajectories = run(backtrail, GENERAL / "briefing.md", "--domain", domain, "--corpus", GENERAL / "sources.csv")
    assert {(t["domain"], t["status"]) for t in trajectories} == {(name, "kept")}
    assert set(trajectories[0]["opened"]) == {"trees", "watering", "roofs", "wash"}
    assert ("city council" in trajectories[0]["task"]) == (name == "policy")


def test_an_input_that_leaves_the_domain_open_or_a_wrong_definition_is_refused(backtrail, tmp_path):
    d.write(tmp_path, {"mixed/a.htm": d.filing(), "mixed/j.txt": d.JUDGMENT, "d.toml": 'name = "x"\ntask = ["?"]'})
    job = (GENERAL / "briefing.md", "--corpus", GENERAL / "sources.csv", "--out", "out")
    for done, cause in (
        (backtrail("inspect", "mixed"), "financial, legal"),
        (backtrail("inspect", job[0]), "general"),
        (backtrail("run", *job, "--domain", "d.toml"), "task: unknown key"),
    ):
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_server_takes_every_domain_and_stores_no_personal_data(backtrail, server, tmp_path):
    many = {
        f"cases/张三{n}.txt": d.JUDGMENT.replace("民初15号", f"民初{n}号").replace("示例借贷法", "无此法")
        for n in range(210)
    }
    d.write(
        tmp_path,
        many | {"a.htm": d.filing()} | {f"tex/{name}": text for name, text in (d.LATEX | {"refs.bib": d.BIB}).items()},
    )
    variables = {"BACKTRAIL_DOMAINS": json.dumps([str(GENERAL / "policy.toml")])}
    with backtrail.serving("serve", "gateway", **variables) as (url, _), Gateway(url) as gateway:
        gateway.add_corpus("all", files=[GENERAL / "sources.csv", d.write(tmp_path / "law", d.STATUTES)])
        inputs = {"a.htm": None, "cases": None, "tex/main.tex": None, GENERAL / "briefing.md": "policy"}
        batches = [gateway.submit(domain, files=[tmp_path / path], corpus="all") for path, domain in inputs.items()]
        stored = b"".join(file.read_bytes() for file in (tmp_path / "home").glob("backtrail.db*"))
        assert (batches[1].unread, [text for text in d.PERSONAL if text.encode() in stored]) == (10, [])
        for domain, options in ((str(GENERAL / "policy.toml"), {}), ("legal", {"reading": {"anonymize": False}})):
            with pytest.raises(InputError, match=r"unknown domain|anonymize"):
                gateway.submit(domain, files=[GENERAL / "briefing.md"], corpus="all", options=options)
        with backtrail.serving("worker", "--base-url", server.url):
            ended = [gateway.wait(batch.id) for batch in batches]
    assert [(batch.domain, batch.artifacts, batch.counts.kept, batch.counts.failed) for batch in ended] == [
        ("financial", 1, 2, 0),
        ("legal", 210, 0, 0),
        ("scientific", 1, 0, 0),
        ("policy", 1, 2, 0),
    ]
