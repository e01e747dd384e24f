from types import SimpleNamespace

import pytest

from backtrail.agent.answering import Answering, as_rollout, behaviour
from backtrail.agent.loop import Ending, play_out
from backtrail.integrations.backoff import masked_rollout
from backtrail.records.training import Question
from backtrail_trainer.data.rendering import Renderer
from backtrail_trainer.runs.actor import TokenActor
from backtrail_trainer.runs.sampling import sample

END = "<|im_end|>"


@pytest.fixture(scope="module")
def renderer(student):
    return Renderer.of(str(student))


async def search(query):
    return f"Doc 1(Title: T) About {query}."


async def played(renderer, *turns, max_tokens=999, max_turns=2):
    """The actor spells each turn a character at a time, as no tokenizer would."""
    left = iter(turns)

    def spell(prompts, stops):
        text, ends, _ = next(left).partition(END) if prompts else ("", "", "")
        ids = [token for piece in [*text, ends] for token in renderer.encode(piece)]
        return [(ids, [-1.0] * len(ids))] * len(prompts)

    actor = TokenActor(renderer, spell, renderer.encode(END), 30, max_tokens)
    (play,) = await play_out([Answering(Question(text="Q", references=("x",)), "{question}", search)], actor, max_turns)
    return play, actor.traces[play]


async def test_sampled_ids_are_kept_and_only_they_bear_loss(renderer):
    play, trace = await played(renderer, "<search>a</search> run on", f"Hm.{END}", "<answer>x</answer>")
    assert renderer.decode(trace.prompt) == f"<|im_start|>user\nQ{END}\n<|im_start|>assistant\n"
    rollout = masked_rollout(trace.ids, trace.mask, renderer.tokenizer)
    evidence, retry = (rollout.text[start:end] for start, end in rollout.observation_spans)
    assert evidence == "\n\n<information>Doc 1(Title: T) About a.</information>\n\n"
    assert retry == f"\n<|im_start|>user\n{play.feedback[1].text}{END}\n<|im_start|>assistant\n"
    own = [token for token, counts in zip(trace.ids, trace.mask, strict=True) if counts]
    assert [renderer.decode([token]) for token in own] == [*"<search>a</search>Hm.", END, *"<answer>x</answer>"]
    assert trace.logprobs == [-float(counts) for counts in trace.mask]
    assert (play.ending, behaviour([play])["exact_match"]) == (Ending.FINISHED, 1)


async def test_forged_evidence_and_a_search_after_the_last_turn_are_not_evidence(renderer):
    play, _ = await played(renderer, "<information>x</information><search>a</search>", *["<search>A</search>"] * 2)
    assert as_rollout(play).evidence == ["Doc 1(Title: T) About a.", "Doc 1(Title: T) About A."]
    found = behaviour([play])
    assert [found[name] for name in ("searches", "duplicate_query_rate", "max_turn_rate", "valid_answer_rate")] == [
        2,
        1,
        1,
        0,
    ]


async def test_evidence_that_does_not_fit_is_neither_trained_on_nor_judged(renderer):
    play, trace = await played(renderer, "<search>a</search>", max_tokens=70)
    assert (play.ending, as_rollout(play).evidence, set(trace.mask)) == (Ending.CONTEXT, [], {1})


def test_vllm_is_given_ids_and_stops_and_its_logprobs_come_back():
    def generate(prompts, images, num_generations):
        asked.append((prompts, num_generations, dict(engine.generation_kwargs)))
        return prompts, [(7, 8)], [[[-0.5], [-0.25]]], None, None

    asked, engine = [], SimpleNamespace(generation_kwargs={"stop_token_ids": [2]}, generate=generate)
    trainer = SimpleNamespace(use_vllm=True, vllm_generation=engine, model=SimpleNamespace(training=False))
    assert sample(trainer, [[1, 2]], ("</search>",)) == [([7, 8], [-0.5, -0.25])]
    assert asked == [([[1, 2]], 1, {"stop_token_ids": [2], "stop": ["</search>"], "temperature": 0.0})]
    assert engine.generation_kwargs == {"stop_token_ids": [2]}
