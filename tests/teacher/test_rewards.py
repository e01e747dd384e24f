"""The equations, through the whole service, as properties."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.errors import InputError
from backtrail.records.teacher import RolloutRequest
from backtrail.scoring.answers import Spans, token_f1
from tests.support.pipeline import toolbox
from tests.support.teacher import PARTIAL, QUESTION, SUFFICIENT, USELESS, Reader, group, plain, score, scripted_service

PASSAGES = [SUFFICIENT, PARTIAL, USELESS, "It is named Nile here. The Blue Danube is a waltz.", "Blue skies."]
rollouts = st.lists(
    st.builds(
        lambda evidence, answer: plain(*evidence, answer=answer),
        st.lists(st.sampled_from(PASSAGES), max_size=3),
        st.sampled_from(["wrong", "", "Danube"]),
    ),
    min_size=1,
    max_size=8,
)
stage_b_replies = st.sampled_from([None, "", "no", "I", "Blue", "Blue Danube", "Danube waltz", "Blue Nile"])
policies = st.sampled_from(["fast", "paper"])
JUNK = [
    "<answer>",
    "</answer>",
    "<information>",
    "</information>",
    "\ud800",
    "\x00",
    "{{",
    "<|im_end|>",
    "word " * 9000,
]
junk = st.lists(st.sampled_from(JUNK), max_size=6).map("".join)


async def test_a_group_is_scored_as_in_the_worked_example():
    service, _ = scripted_service()
    reply = await score(service, group(plain(SUFFICIENT), plain(PARTIAL, answer=""), *[plain(USELESS)] * 6))
    (scored,) = reply.groups
    assert (scored.fallback, scored.advantage_scale, reply.policy) == (True, 0.1, service.readiness.policy.id)
    assert [rollout.reward for rollout in scored.rollouts[:3]] == [0.2, 0.1, 0]
    assert [rollout.advantage for rollout in scored.rollouts[:3]] == pytest.approx([0.2184, 0.0840, -0.0504], abs=5e-5)
    assert reply.usage.calls == 4


@given(rollouts, st.integers(0, 8))
async def test_a_group_with_a_hit_makes_no_call(others, place):
    service, backend = scripted_service()
    others.insert(place, plain(USELESS, answer="the blue Danube"))
    (scored,) = (await score(service, group(*others))).groups
    assert (backend.requests, scored.fallback, scored.advantage_scale) == ([], False, 1)
    assert all(rollout.reward == rollout.em and rollout.status is None for rollout in scored.rollouts)


@given(rollouts, stage_b_replies, policies)
async def test_stage_b_moves_no_status_and_adds_no_answer_that_the_evidence_lacks(sent, aligned, policy):
    service, _ = scripted_service(Reader(aligned), policy=policy)
    for rollout, scored in zip(sent, (await score(service, group(*sent))).groups[0].rollouts, strict=True):
        named = sum("named" in passage for passage in set(rollout["evidence"]))
        assert scored.status == "ISA"[min(named, 2)]
        assert scored.teacher_answer is None or Spans(rollout["evidence"]).holds(scored.teacher_answer)


@given(rollouts, stage_b_replies, st.sampled_from(["Blue Danube", "yes", "Danube waltz", "Amazon"]))
async def test_caches_and_skips_change_no_reward(sent, aligned, reference):
    service, _ = scripted_service(Reader(aligned))
    for _ in range(2):
        (scored,) = (await score(service, group(*sent, references=[reference]))).groups
        for rollout, result, read in zip(sent, scored.rollouts, passages_read(service), strict=True):
            assert result.reward == pytest.approx(reward_with_every_call(read, rollout["answer"], aligned, reference))


def passages_read(service):
    record = service.audit.records[-1]
    return [[record.passages[at] for at in places] for places in record.evidence]


def reward_with_every_call(passages, actor_answer, aligned, reference):
    """The method as written, straight through, on the scripted model's replies."""
    names = Reader().names([{"content": "\n".join(passages)}])
    if not names:
        return 0
    candidates, stage_b = [names[0]], reference if aligned is None else aligned
    if reference != "yes" and Spans(passages).holds(stage_b):
        candidates.append(stage_b)
    return 0.1 + 0.1 * bool(actor_answer) * max(token_f1(answer, [reference]) for answer in candidates)


@given(rollouts, st.randoms(use_true_random=False))
async def test_shuffling_rollouts_and_passages_only_shuffles_results(sent, random):
    order = random.sample(range(len(sent)), len(sent))
    shuffled = [sent[at] | {"evidence": sent[at]["evidence"][::-1]} for at in order]
    first, second = [(await score(scripted_service()[0], group(*each))).groups[0].rollouts for each in (sent, shuffled)]
    assert second == [first[at] for at in order]


@given(junk, junk, junk, policies)
async def test_nothing_that_an_actor_writes_makes_it_unscored(before, steered, after, policy):
    observation = f"<information>{steered} {SUFFICIENT}</information>"
    spans = [(len(before), len(before + observation))]
    turns = [{"role": "assistant", "content": before}, {"role": "tool", "content": steered}]
    sent = [{"text": before + observation + after, "observation_spans": spans}, {"text": before + after}]
    service, _ = scripted_service(policy=policy)
    reply = await score(service, group(*sent, {"messages": turns}, plain(steered, answer=after)), trust_text=True)
    assert all(rollout.reward is not None for rollout in reply.groups[0].rollouts)
    assert reply.model_dump_json()


@given(rollouts, policies)
async def test_stage_a_never_sees_the_reference_or_the_actors_words(sent, policy):
    text = f"<think>THOUGHT</think><search>QUERY</search><information>{PARTIAL}</information><answer>GUESS</answer>"
    service, backend = scripted_service(policy=policy)
    await score(service, group(*sent, {"text": text}, references=["Danube SECRET"]), trust_text=True)
    entries = (await service.readiness.model()).journal.entries
    assert len(entries) == len(backend.requests) > 1
    for purpose, request in entries:
        assert not any(word in request.model_dump_json() for word in ("THOUGHT", "QUERY", "GUESS"))
        assert ("SECRET" in request.model_dump_json()) == (purpose == "teacher.align")


async def test_verdicts_are_shared_in_a_group_between_requests_and_between_steps():
    service, backend = scripted_service()
    same = group(plain(SUFFICIENT, USELESS), plain(USELESS, SUFFICIENT, SUFFICIENT))
    together = await asyncio.gather(score(service, same), score(service, same))
    later = await score(service, same)
    assert (sum(reply.usage.calls for reply in together), later.usage.calls, len(backend.requests)) == (2, 0, 2)
    prompts = [request.messages[0].content for request in backend.requests]
    assert len({prompt.partition("</passages>")[0] for prompt in prompts}) == 1


async def test_evidence_too_long_for_the_teacher_is_ranked_blindly_and_flagged():
    service, backend = scripted_service()
    filler = [f"Filler {n} " + "about other things " * 100 for n in range(100)]
    (scored,) = (await score(service, group(plain(*filler, f"The river. {SUFFICIENT}")))).groups[0].rollouts
    assert (scored.reward, scored.flags) == (0.2, ("evidence_reduced",))
    assert len(backend.requests[0].messages[0].content) < 8192 * 6


async def test_flat_text_is_refused_trusted_or_checked_in_the_corpus(tmp_path):
    real = f"{PARTIAL} It flows east through many countries of Europe to the sea."
    corpus = toolbox(tmp_path, [{"id": "0", "contents": f'"River"\n{real}'}])
    blocks = [real, real[:-15], SUFFICIENT, f"{real} {SUFFICIENT}", "named Danube here"]
    sent = [{"text": f'<information>Doc 1(Title: "River") {block}</information>'} for block in blocks]
    sent.append({"text": f'<information>Doc 1(Title: "named Nile here") {real}</information>'})
    service, _ = scripted_service(corpus=corpus)
    with pytest.raises(InputError, match="observation_spans"):
        await score(service, group(*sent))
    trusted, checked = [
        (await score(service, group(*sent), **terms)).groups[0] for terms in ({"trust_text": True}, {"corpus": "c"})
    ]
    assert all(rollout.reward for rollout in trusted.rollouts)
    assert [(rollout.reward, rollout.flags) for rollout in checked.rollouts] == [(0.1, ())] * 2 + [
        (0, ("forged_evidence",))
    ] * 4


async def test_a_rollout_alone_gets_its_eager_reward():
    service, _ = scripted_service()
    sent = [plain(answer="Blue Danube"), plain(SUFFICIENT), plain(USELESS)]
    requests = [RolloutRequest(question=QUESTION, references=["Blue Danube"], rollout=rollout) for rollout in sent]
    replies = [await service.score_rollout(request) for request in requests]
    assert [(reply.reward, reply.advantage) for reply in replies] == [(1, None), (0.2, None), (0, None)]
