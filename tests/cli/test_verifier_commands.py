"""`audit`, `filter` and `replay`, on one finished run."""

import json
from contextlib import closing
from xml.etree import ElementTree

import pytest

from backtrail_verification.audit.damage import OF_MEANING, STRUCTURAL
from tests.support.command import Command
from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl, write_jsonl
from tests.support.server import ModelServer


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    with closing(ModelServer()) as model:
        command = Command(tmp_path_factory.mktemp("ran"), model.url)
        assert command.run().returncode == 0
        command.model = model
        yield command


def result(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_the_summary_says_what_judged(ran):
    assert ran.summary()["judging"].count("asked of the model (probe AUC 1.00)") == 3


def test_an_audit_of_a_run_reports_every_kind_with_intervals_and_a_plot(ran, tmp_path):
    cases = [
        {"Claim": "Cats purr loudly.", "Evidence": text, "Label": label}
        for text, label in (("Cats purr.", "Supported"), ("Dogs bark.", 0))
    ]
    labelled = write_jsonl(tmp_path / "claims.jsonl", cases)
    audit = result(
        ran("audit", ran.out, labelled, "--base-url", ran.url, "--plain", 1, "--out", tmp_path / "a", "--json")
    )
    rows = {row["kind"]: row for row in audit["rows"]}
    assert {damage.__name__ for damage in (*STRUCTURAL, *OF_MEANING)} < rows.keys()
    assert (rows["sound"]["stopped"]["count"], rows["sound"]["stopped"]["total"]) == (0, 6)
    assert rows["all structural"]["stopped"]["share"] == rows["padding"]["stopped"]["share"] == 1
    assert (rows["unseen_title"]["by"], rows["all structural"]["plain"]["share"]) == ({"unseen_name": 6}, 0)
    # This judge passes the probe and then agrees with everything, which an audit must be able to show.
    assert rows["high_overlap"]["stopped"]["interval"][1] < 1
    assert audit["labelled"][0]["grounding"]["auc"] == 1
    assert len(ElementTree.parse(tmp_path / "a/audit.svg").findall("{*}circle")) > len(rows)


def test_an_audit_builds_sound_traces_from_the_experts_sentences(ran):
    audit = result(ran("audit", ARTIFACTS, "--corpus", CORPUS, "--base-url", ran.url, "--json"))
    assert audit["rows"][0]["stopped"]["total"] == 3
    assert "need --corpus" in ran("audit", ARTIFACTS, "--base-url", ran.url).stderr


def test_filter_needs_no_model_for_what_was_fully_judged(ran, tmp_path):
    distinct = result(ran("filter", ran.out, "--out", tmp_path, "--json"))["kept"]
    best = max(t["scores"]["overall"] for t in ran.trajectories())
    cases = {("--threshold", best): 1, ("--best", 1): 3, ("--floor", "quality=1"): 0}
    cases["--quantile", 0.5] = distinct - distinct // 2
    for flags, kept in cases.items():
        summary = result(ran("filter", ran.out, "--out", tmp_path, "--json", *flags))
        assert (summary["kept"], summary["spent"]["calls"], len(read_jsonl(tmp_path / "sft.jsonl"))) == (kept, 0, kept)
    ran("filter", ran.out, "--out", tmp_path, "--only", "rubric")
    assert all(t["scores"]["overall"] == t["scores"]["rubric"] for t in read_jsonl(tmp_path / "trajectories.jsonl"))
    assert "weights.style" in ran("filter", ran.out, "--out", tmp_path, "--weight", "style=1").stderr
    assert "another --out" in ran("filter", ran.out, "--out", ran.out).stderr


def test_filter_asks_only_what_an_early_stop_left_out(ran, tmp_path):
    strict = Command(tmp_path, ran.url)
    assert strict.run(BACKTRAIL_VERIFICATION__THRESHOLD="1").returncode == 0
    loosened = ("filter", strict.out, "--out", tmp_path / "f", "--threshold", 0.52, "--base-url", ran.url, "--json")
    assert "questions left for its judge" in strict(*loosened, BACKTRAIL_LLM_REVISION="other").stderr
    summary = result(strict(*loosened))
    assert strict.summary()["usage"]["calls"] + summary["spent"]["calls"] == ran.summary()["usage"]["calls"]
    judged = read_jsonl(tmp_path / "f/trajectories.jsonl")
    assert [(t["scores"], t["claims"]) for t in judged] == [(t["scores"], t["claims"]) for t in ran.trajectories()]


def test_filter_drops_a_near_duplicate_and_goes_past_a_bad_record(ran, tmp_path):
    first = ran.trajectories()[0]
    stored = write_jsonl(tmp_path / "t.jsonl", [first, {"id": "broken"}, first | {"id": "twin"}])
    summary = result(ran("filter", stored, "--out", tmp_path / "f", "--json"), 1)
    assert (summary["kept"], summary["reasons"], summary["unreadable"]) == (1, {"near_duplicate": 1}, 1)


def test_replay_finds_an_edited_observation_and_a_changed_corpus(ran, tmp_path):
    assert result(ran("replay", ran.out, "--json"))["same"] == 6
    edited = ran.trajectories()[0]
    at, step = next((at, step) for at, step in enumerate(edited["steps"], 1) if step["action"] == "open")
    step["observation"] += "\nForged."
    (found,) = result(ran("replay", write_jsonl(tmp_path / "t.jsonl", [edited]), "--json"), 1)["others"]
    assert found["differences"] == [{"step": at, "action": "open", "lines": ["-Forged."]}]
    smaller = write_jsonl(tmp_path / "c.jsonl", [row for row in read_jsonl(CORPUS) if row["id"] != edited["opened"][0]])
    assert "the call fails" in ran("replay", ran.out, "--corpus", smaller).stdout
    assert "this store does not have it" in Command(tmp_path, None)("replay", ran.out).stdout
