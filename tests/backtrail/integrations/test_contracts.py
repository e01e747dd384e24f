"""slime, OpenRLHF and verifiers are not installed. These tests call our hooks as those trainers do."""

import asyncio
from types import SimpleNamespace

import pytest

from backtrail.integrations import openrlhf, slime
from backtrail.integrations.backoff import Backoff, TooManyUnscoredError, TrainerSettingsError, UnscoredWatch
from backtrail.integrations.verifiers import eviback_reward
from tests.support.episodes import ADVANTAGES, GROUPS, REFERENCE, ids_and_mask

OPENRLHF_FLAGS = ["--algo.advantage.estimator=dr_grpo", "--train.agent_func_path", "a.py", "--algo.kl.use_loss"]


def centred(rewards):
    return [reward - sum(rewards) / len(rewards) for reward in rewards]


def slime_args(checkpoint, **changes):
    hook = "backtrail.integrations.slime.advantages"
    settings = {"hf_checkpoint": checkpoint, "advantage_estimator": "grpo", "custom_reward_post_process_path": hook}
    return SimpleNamespace(**settings | changes)


async def test_slime_groups_by_index_and_evaluates_by_exact_match(checkpoint, tokenizer):
    rows, samples = [(question, at) for at in range(4) for question in GROUPS], []
    for question, at in rows:
        ids, mask = ids_and_mask(GROUPS[question][at], tokenizer)
        fields = {"tokens": [1, 2, *ids], "response_length": len(ids), "loss_mask": mask, "metadata": {}}
        label = {"ground_truth": {"target": [REFERENCE]}}
        samples.append(SimpleNamespace(prompt=f"Question: {question}\n", label=label, group_index=question, **fields))
    slime._backoff.cache_clear()
    raw, final = slime.advantages(slime_args(checkpoint), samples)
    assert final == pytest.approx([ADVANTAGES[question][at] for question, at in rows])
    assert raw == [await slime.exact_match(slime_args(checkpoint), sample) for sample in samples]
    assert sum(raw) == 1


@pytest.mark.parametrize(
    "changes",
    [{"normalize_advantages": True}, {"dynamic_sampling_filter_path": "f"}, {"custom_reward_post_process_path": None}],
)
async def test_slime_refuses_settings_that_would_cancel_lambda(checkpoint, changes):
    with pytest.raises(TrainerSettingsError):
        await slime.exact_match(slime_args(checkpoint, **changes), None)


async def test_openrlhf_scores_each_prompts_samples_together_even_if_a_prompt_comes_twice(tokenizer):
    class Scripted:
        async def execute(self, prompt, label, sampling_params, max_length, hf_tokenizer, llm_engine, images=None):
            at = sampling_params.started = getattr(sampling_params, "started", -1) + 1
            await asyncio.sleep(0.01 * (3 - at))
            first, observation, last = (len(tokenizer.encode(text)) for text in GROUPS[prompt][at])
            actions = [(2, 2 + first), (2 + first + observation, 2 + first + observation + last)]
            tokens = [1, 2, *ids_and_mask(GROUPS[prompt][at], tokenizer)[0]]
            return {"observation_tokens": tokens, "action_ranges": actions, "reward": 0, "scores": 0, "extra_logs": {}}

    class AgentExecutor(openrlhf.EviBackExecutor, Scripted):
        pass

    async def generate_responses(prompt):
        shared = {
            "sampling_params": SimpleNamespace(),
            "max_length": 999,
            "hf_tokenizer": tokenizer,
            "llm_engine": None,
        }
        return await asyncio.gather(*(executor.execute(prompt=prompt, label=REFERENCE, **shared) for _ in range(4)))

    executor, prompts = AgentExecutor(), [*GROUPS, "Which river?"]
    for prompt, outputs in zip(prompts, await asyncio.gather(*map(generate_responses, prompts)), strict=True):
        rewards = [output["reward"] for output in outputs]
        assert centred(rewards) == pytest.approx(ADVANTAGES[prompt])
        assert sum(rewards) == pytest.approx(sum(output["scores"] for output in outputs))


@pytest.mark.parametrize(
    "flags",
    [
        [*OPENRLHF_FLAGS, "--algo.advantage.estimator", "group_norm"],
        [*OPENRLHF_FLAGS, "--algo.dynamic_filtering_enable"],
        OPENRLHF_FLAGS[:-1],
    ],
)
def test_the_openrlhf_launcher_refuses_flags_that_would_cancel_lambda(flags):
    openrlhf.check_arguments([*OPENRLHF_FLAGS, "--actor.model_name_or_path", "m"])
    with pytest.raises(TrainerSettingsError):
        openrlhf.check_arguments(flags)


@pytest.mark.parametrize("question", GROUPS)
async def test_verifiers_gets_rewards_whose_centring_gives_our_advantages(question):
    roles = ("assistant", "user", "assistant")
    completions = [[{"role": r, "content": c} for r, c in zip(roles, turns, strict=True)] for turns in GROUPS[question]]
    prompts = [[{"role": "system", "content": "Use <answer> tags."}, {"role": "user", "content": question}]] * 4
    rewards = await eviback_reward()(prompts=prompts, completions=completions, answers=[REFERENCE] * 4, infos=[{}] * 4)
    assert centred(rewards) == pytest.approx(ADVANTAGES[question])


async def test_verifiers_cannot_swallow_a_failure():
    with pytest.raises(SystemExit, match="no reference answer"):
        await eviback_reward(Backoff())(prompts=["Q"], completions=["A"], answers=[""], infos=[{}])


def test_a_stray_unscored_rollout_passes_and_a_run_of_them_does_not():
    watch = UnscoredWatch(0.2)
    watch.count([True] + [False] * 600)
    with pytest.raises(TooManyUnscoredError, match="down"):
        watch.count([True] * 8, "down")
