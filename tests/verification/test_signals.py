import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.errors import CallError
from backtrail.records.options import Floors
from backtrail.records.trajectory import Action, Check, Claim, Status
from backtrail_verification.grounding import support
from backtrail_verification.verdict import combine, shortfalls
from tests.support.pipeline import Pipeline
from tests.support.script import Script, paraphrase

share = st.floats(0, 1)


def codes(trajectory):
    return [reason.partition(":")[0] for reason in trajectory.reasons]


def sources(trajectory):
    return [step.shown[0] for step in trajectory.steps if step.action == Action.OPEN]


async def test_each_claim_is_stored_with_a_passage_of_its_source_and_the_call_behind_it(pipeline, sound):
    verified = await pipeline.verify(*sound)
    texts = {source.id: source.text for source in sources(verified)}
    assert verified.status == Status.KEPT
    assert len(verified.claims) >= len(verified.opened)
    for claim in verified.claims:
        assert claim.call in pipeline.model.journal.replies
        for passage in claim.passages:
            assert f"[{passage.id}]" in claim.text
            assert passage.text[:40] in texts[passage.id]


@pytest.mark.parametrize(
    "sentence",
    [
        lambda a, b: f"It {paraphrase(a.text)} [{b.id}].",
        lambda a, b: f"It {paraphrase(a.text)} and gains 41% [{a.id}].",
        lambda a, b: f"It does not {paraphrase(a.text)} [{a.id}].",
        lambda a, b: f"It predicts rainfall from satellite pictures [{a.id}].",
        lambda a, b: f"Both {paraphrase(a.text)} [{a.id}, {b.id}].",
        lambda a, b: "These systems serve 900 million users.",
        lambda a, b: "Farmers predict rainfall from satellite pictures.",
    ],
    ids=["swapped citation", "changed figure", "negated", "invented", "true of one only", "uncited figure", "uncited"],
)
async def test_one_false_claim_sinks_a_trace_even_if_the_judge_agrees(pipeline, sound, sentence):
    trajectory, anchor = sound
    first, *_, last = sources(trajectory)
    damaged = trajectory.model_copy(update={"draft": f"{trajectory.draft} {sentence(first, last)}"})
    verified = await pipeline.verify(damaged, anchor)
    assert verified.scores.overall > 0.52
    assert "unsupported_claim" in codes(verified)


async def test_a_note_is_held_to_what_had_been_shown_by_then(pipeline, sound):
    trajectory, anchor = sound
    source = sources(trajectory)[0]
    early = trajectory.steps[0].model_copy(update={"note": f"It {paraphrase(source.text)} [{source.id}]."})
    verified = await pipeline.verify(trajectory.model_copy(update={"steps": (early, *trajectory.steps[1:])}), anchor)
    assert verified.claims[0].fault == f"{source.id} had not been opened"
    assert verified.scores.consistency < 1


async def test_a_judge_that_says_no_rejects_what_the_words_would_pass(tools, sound):
    verified = await Pipeline(tools, script=Script(agreement=0.05)).verify(*sound)
    assert "low_grounding" in codes(verified)


async def test_a_draft_that_ignores_its_outline_loses_consistency_and_rubric(pipeline, sound):
    trajectory, anchor = sound
    halved = trajectory.model_copy(update={"draft": trajectory.draft.rpartition("\n\n## ")[0]})
    whole, half = await pipeline.verify(trajectory, anchor), await pipeline.verify(halved, anchor)
    assert half.scores.consistency < whole.scores.consistency == 1
    assert half.scores.rubric < whole.scores.rubric


async def test_a_failed_judge_gives_no_score(tools, sound):
    class Broken(Script):
        def first_token(self, messages):
            raise CallError("down")

    with pytest.raises(CallError):
        await Pipeline(tools, script=Broken()).verify(*sound)


@given(share, share, share)
def test_support_never_exceeds_the_words_and_rises_with_the_judge(overlap, low, high):
    low, high = sorted((low, high))
    assert 0 <= support(overlap, low) <= support(overlap, high) <= min(1, overlap / 0.7)


@given(share, share, share, share, share)
def test_a_trace_is_kept_exactly_when_the_mean_and_every_floor_are_met(rubric, quality, grounding, consistency, bar):
    values = {"rubric": rubric, "quality": quality, "consistency": consistency}
    checks = [Check(signal=signal, name="", score=score) for signal, score in values.items()]
    claims = [Claim(text="", step=0, cited=True, passages=(), overlap=1, support=grounding)]
    scores, floors = combine(checks, claims), Floors()
    assert scores.overall == pytest.approx(0.25 * (rubric + quality + grounding + consistency))
    above = all(score >= getattr(floors, name) for name, score in (values | {"grounding": grounding}).items())
    assert (not shortfalls(scores, claims, bar, floors)) == (above and scores.overall >= bar)
