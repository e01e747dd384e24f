"""The probe, early stops and repair."""

import pytest

from backtrail.records.options import Floors
from backtrail.records.trajectory import Action, Status
from backtrail_cli.settings import Settings
from backtrail_inference.nli import NliEngine
from backtrail_verification.grounding import claim_against
from tests.support.pipeline import Pipeline, model_on
from tests.support.script import Script, paraphrase

FALSE = "It predicts rainfall from satellite pictures [{}]."


def purposes(pipeline):
    return [purpose for purpose, _ in pipeline.model.journal.entries]


def with_false_claims(trajectory, count):
    added = " ".join(FALSE.format(trajectory.opened[-1]).replace("rainfall", word) for word in CROPS[:count])
    return trajectory.model_copy(update={"draft": f"{trajectory.draft} {added}".strip()})


CROPS = [
    f"{crop} {pest} {place}"
    for crop, pest, place in zip(
        ["wheat", "rice", "maize", "barley", "oats", "millet", "rye", "soy"],
        ["rust", "blight", "smut", "mildew", "aphids", "locusts", "ergot", "beetles"],
        ["valleys", "deltas", "plains", "hills", "coasts", "steppes", "moors", "basins"],
        strict=True,
    )
]


@pytest.mark.parametrize("agreement", [0.99, 0.01])
async def test_a_judge_at_chance_does_not_decide_and_the_trace_says_so(tools, sound, agreement):
    pipeline = Pipeline(tools, script=Script(agreement=agreement, discerning=False))
    await pipeline.judges()
    probed = len(purposes(pipeline))
    verified = await pipeline.verify(*sound)
    assert (verified.status, len(purposes(pipeline))) == (Status.KEPT, probed)
    assert verified.provenance.judging.count("failed the probe (AUC 0.50)") == 3


async def test_a_biased_judge_is_centred_by_the_probe(tools, sound):
    class Grudging(Script):
        """Its yes is 0.2, and its no 0.01."""

        def first_token(self, messages):
            (_, yes), _ = super().first_token(messages)
            return [("Yes", -1.6 if yes > -1 else -4.6), ("No", -0.22 if yes > -1 else -0.01)]

    verified = await Pipeline(tools, script=Grudging()).verify(*sound)
    assert verified.status == Status.KEPT
    assert min(claim.probability for claim in verified.claims) > 0.9


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("false_claims", [0, 1, 8])
@pytest.mark.parametrize(("agreement", "threshold"), [(0.9, 0.5), (0.9, 0.99), (0.4, 0.75), (0.1, 0.5)])
async def test_stopping_early_changes_no_decision(tools, sound, repair, false_claims, agreement, threshold):
    trajectory, results = with_false_claims(sound[0], false_claims), []
    for stop_early in (True, False):
        pipeline = Pipeline(tools, script=Script(agreement=agreement))
        verified = await pipeline.verify(trajectory, sound[1], repair, threshold=threshold, stop_early=stop_early)
        results.append((verified, len(purposes(pipeline))))
    (early, fewer), (full, calls) = results
    assert (early.status, early.draft) == (full.status, full.draft)
    assert early == full if full.status == Status.KEPT else fewer < calls or early.scores == full.scores
    assert full.scores.overall is not None


async def test_a_trace_out_of_reach_costs_no_call_and_has_no_made_up_score(pipeline, sound):
    await pipeline.judges()
    before = len(purposes(pipeline))
    verified = await pipeline.verify(with_false_claims(sound[0], 8), sound[1], repair=True)
    assert (verified.status, verified.repair, len(purposes(pipeline))) == (Status.REJECTED, None, before)
    assert (verified.scores.overall, verified.scores.quality, verified.scores.consistency) == (None, None, 1)


@pytest.mark.parametrize("drafting", ["piecewise", "whole"])
async def test_a_few_false_claims_are_rewritten_from_the_transcript_and_verified_afresh(tools, artifacts, drafting):
    pipeline = Pipeline(tools, drafting)
    trajectory, anchor = await pipeline.reconstruct(artifacts[0])
    claims = (await pipeline.verify(trajectory, anchor)).claims
    first = next(claim for claim in claims if trajectory.steps[claim.step].action == Action.DRAFT)
    false, before = FALSE.format(source := first.passages[0].id), len(purposes(pipeline))
    damaged = with_false_claims(trajectory.model_copy(update={"draft": trajectory.draft.replace(first.text, false)}), 1)
    mended = await pipeline.verify(damaged, anchor, repair=True)
    assert (mended.status, mended.repair.draft, len(mended.repair.claims)) == (Status.KEPT, damaged.draft, 2)
    assert ("satellite" in mended.draft, f"[{source}]" in mended.draft) == (False, True)
    written = [request for purpose, request in pipeline.model.journal.entries[before:] if purpose.startswith("write")]
    assert written
    assert not any("RUBRICMARK" in str(request) or artifacts[0].context in str(request) for request in written)


async def test_a_rewritten_sentence_that_fails_too_is_taken_out(tools, sound):
    trajectory, anchor = sound
    source = next(step.shown[0] for step in trajectory.steps if step.action == Action.OPEN)

    class Doubting(Script):
        def first_token(self, messages):
            self.agreement = 0.05 if paraphrase(source.text) in messages[-1]["content"].partition("<claim>")[2] else 0.9
            return super().first_token(messages)

    verified = await Pipeline(tools, script=Doubting()).verify(trajectory, anchor, repair=True)
    assert (verified.status, verified.repair.draft) == (Status.KEPT, trajectory.draft)
    assert (paraphrase(source.text) in trajectory.draft, paraphrase(source.text) in verified.draft) == (True, False)


async def test_floors_of_zero_leave_only_the_gates_and_the_mean(pipeline, sound):
    none = Floors(**dict.fromkeys(Floors.model_fields, 0))
    assert (await pipeline.verify(with_false_claims(sound[0], 1), sound[1], floors=none)).status == Status.KEPT


async def test_the_real_nli_model_tells_a_reversed_claim_that_has_the_same_words(tools):
    pipeline = Pipeline(tools, script=Script(discerning=False))
    pipeline.nli = model_on(NliEngine(Settings.model_fields["nli_model"].default))
    judges, evidence = await pipeline.judges(), ["The small model is faster than the large model on every task."]
    texts = ("The small model is faster than the large model.", "The large model is faster than the small model.")
    true, false = [await judges.claim(judges.prepared(claim_against(text, evidence))) for text in texts]
    assert (true.fault, false.fault) == (None, "the source contradicts it")
    assert true.support > false.support
    assert (true.call in pipeline.nli.journal.replies, true.premise) == (True, "")
