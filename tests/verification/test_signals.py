import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.errors import CallError
from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Action, Check, Claim, Status
from backtrail_verification.decision import SIGNALS, bounds, shortfalls
from backtrail_verification.support import support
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
    verified = await pipeline.verify(damaged, anchor, stop_early=False)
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
    assert any("the judge finds it unsupported" in reason for reason in verified.reasons)


async def test_a_draft_that_ignores_its_outline_loses_consistency_and_rubric(pipeline, sound):
    trajectory, anchor = sound
    halved = trajectory.model_copy(update={"draft": trajectory.draft.rpartition("\n\n## ")[0]})
    whole, half = [await pipeline.verify(one, anchor, stop_early=False) for one in (trajectory, halved)]
    assert half.scores.consistency < whole.scores.consistency == 1
    assert half.scores.rubric < whole.scores.rubric
    assert {"outline_ignored", "missing_theme"} <= set(codes(half))


async def test_a_failed_judge_gives_no_score(tools, sound):
    class Broken(Script):
        def first_token(self, messages):
            raise CallError("down")

    with pytest.raises(CallError):
        await Pipeline(tools, script=Broken()).verify(*sound)


@given(share, share, share, share)
def test_support_is_a_share_that_rises_with_the_judge(overlap, pairs, low, high):
    claim = Claim(text="", step=0, cited=True, passages=(), overlap=overlap, pairs=pairs, support=0)
    low, high = sorted((low, high))
    assert 0 <= support(claim, low) <= support(claim, high) <= support(claim, 1) <= 1


@given(st.tuples(share, share, share, share), st.tuples(*[st.integers(1, 9)] * 4), share)
def test_a_trace_is_kept_exactly_when_the_weighted_mean_and_every_floor_are_met(values, weights, bar):
    signals = dict(zip(SIGNALS, values, strict=True))
    checks = [Check(signal=signal, name="", score=score) for signal, score in signals.items() if signal != "grounding"]
    claims = [Claim(text="", step=0, cited=True, passages=(), overlap=1, pairs=1, support=signals["grounding"])]
    settings = VerificationSettings(threshold=bar, weights=dict(zip(SIGNALS, weights, strict=True)))
    overall = bounds(checks, claims, settings)["overall"]
    assert overall == pytest.approx(sum(map(operator.mul, values, weights)) / sum(weights))
    above = all(score >= getattr(settings.floors, name) for name, score in signals.items())
    assert (not shortfalls(checks, claims, settings)) == (above and overall >= bar)
