"""Hindsight selects, and never writes."""

import pytest

from backtrail.agent.transcript import Transcript
from backtrail.records.trajectory import Action
from backtrail.text.overlap import grams
from tests.support.pipeline import ARTIFACTS, CORPUS, Pipeline, read_jsonl, toolbox
from tests.support.script import Script

DRAFTING = pytest.mark.parametrize("drafting", ["piecewise", "whole"])


class Witness:
    """Notes, for each call that writes trace text, what the tools had shown by then."""

    def __init__(self, monkeypatch, pipeline):
        self.calls, self.observed = [], ""
        append, record = Transcript.append, pipeline.model.journal.record

        def on_step(transcript, step):
            self.observed += f"\n{step.observation}"
            append(transcript, step)

        async def on_call(key, purpose, request, reply):
            if purpose.startswith("write."):
                self.calls.append((request.model_dump_json(), self.observed))
            return await record(key, purpose, request, reply)

        monkeypatch.setattr(Transcript, "append", on_step)
        pipeline.model.journal.record = on_call


@DRAFTING
@pytest.mark.parametrize("method", ["retrogen", "forward"])
@pytest.mark.parametrize("number", range(3))
async def test_no_writing_prompt_holds_the_artifact_the_rubric_or_an_unseen_source(
    tools, artifacts, monkeypatch, drafting, method, number
):
    artifact, pipeline = artifacts[number], Pipeline(tools, drafting, hits=3)
    witness = Witness(monkeypatch, pipeline)
    trajectory, anchor = await pipeline.reconstruct(artifact, method)

    secret = grams(artifact.text, artifact.source, artifact.context)
    assert any("RUBRICMARK" in item.description for item in anchor.rubric)
    assert len(witness.calls) >= 5
    unseen_somewhere = 0
    for prompt, observed in witness.calls:
        assert not grams(prompt) & secret
        assert artifact.title not in prompt
        assert not any(item.description in prompt for item in anchor.rubric)
        for source in read_jsonl(CORPUS):
            if source["id"] not in observed:
                unseen_somewhere += 1
                assert source["id"] not in prompt
                assert source["title"] not in prompt
            assert not (grams(source["abstract"]) - grams(observed)) & grams(prompt)
    assert unseen_somewhere
    assert trajectory.draft


@DRAFTING
async def test_a_planted_artifact_never_reaches_an_observation(tmp_path, artifacts, drafting):
    artifact, row = artifacts[0], read_jsonl(ARTIFACTS)[0]
    bait = "Dense retrieval and retrieval-augmented generation"
    texts = [row["related_work"], artifact.text, artifact.sections[1].text, row["abstract"]]
    planted = [{"id": f"planted{n}", "title": bait, "abstract": text, "year": 2019} for n, text in enumerate(texts)]
    control = {"id": "control", "title": bait, "abstract": f"This paper surveys {bait} at some length.", "year": 2019}
    pipeline = Pipeline(toolbox(tmp_path, [*planted, control, *read_jsonl(CORPUS)]), drafting)
    for method in ("retrogen", "forward"):
        trajectory, _ = await pipeline.reconstruct(artifact, method)
        observed = " ".join(step.observation or "" for step in trajectory.steps)
        assert "[control]" in observed
        assert "planted" not in observed
        assert not grams(observed) & grams(*texts)


@DRAFTING
@pytest.mark.parametrize(
    "remembered",
    ["ColBERT late interaction", "Karpukhin dense retrieval", "Retrieval-Augmented Language Model Pre-Training"],
)
async def test_a_remembered_name_is_dropped_however_well_it_retrieves(tools, artifacts, drafting, remembered):
    script = Script(capable=True, queries=[remembered] * 8)
    trajectory, _ = await Pipeline(tools, drafting, script, hits=2).reconstruct(artifacts[0])
    first = next(step for step in trajectory.steps if step.action == Action.SEARCH)
    assert first.arguments["query"].lower().startswith("dense retrieval")


async def test_hindsight_takes_the_query_that_finds_the_experts_sources(tools, artifacts):
    queries = ["image recognition residual networks", "outliers in 8-bit quantization", "low-rank soft prompts prefix"]
    pipeline = Pipeline(tools, "whole", Script(capable=True, queries=queries), hits=3, query_candidates=3)
    opened = {}
    for method in ("retrogen", "forward"):
        trajectory, anchor = await pipeline.reconstruct(artifacts[1], method)
        opened[method] = {evidence.id for evidence in anchor.evidence} & set(trajectory.opened)
        used = [step.arguments["query"] for step in trajectory.steps if step.action == Action.SEARCH]
        assert (queries[0] in used) == (method == "forward")
    assert len(opened["retrogen"]) >= 6
