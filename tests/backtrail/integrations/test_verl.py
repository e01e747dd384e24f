"""Against verl's own installed code: its registries, its loader and its `compute_advantage`."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

pytest.importorskip("verl", reason="run `make install` to get verl")

from omegaconf import OmegaConf
from verl import DataProto
from verl.experimental.agent_loop.agent_loop import AgentLoopMetrics, AgentLoopOutput, AgentLoopWorker
from verl.experimental.agent_loop.tool_agent_loop import ToolAgentLoop
from verl.tools.tool_registry import initialize_tools_from_config
from verl.trainer.ppo.reward import load_reward_manager
from verl.trainer.ppo.trainer_utils import compute_advantage

from backtrail.agent.passages import passages
from backtrail.client.teacher import AsyncTeacher
from backtrail.integrations import verl as integration
from backtrail.integrations.backoff import TooManyUnscoredError, TrainerSettingsError, UnscoredWatch
from backtrail.integrations.verl import UNSCORED, PassesMask
from deploy.compose import free_port
from tests.support.episodes import ADVANTAGES, GROUPS, REFERENCE, ids_and_mask
from tests.support.pipeline import CORPUS, ROOT


@pytest.fixture(autouse=True)
def fresh_watch(monkeypatch):
    monkeypatch.setattr(integration, "_watch", UnscoredWatch())


def manager(tokenizer, **algorithm):
    reward = {"reward_manager": {"source": "register", "name": "eviback"}}
    config = OmegaConf.create({"reward": reward, "algorithm": {"adv_estimator": "eviback"} | algorithm})
    return load_reward_manager(config, tokenizer)


def advantages(rewards, uids, estimator="eviback"):
    table = torch.zeros(len(rewards), 3)
    table[:, -1] = torch.tensor(rewards)
    tensors = {"token_level_rewards": table, "response_mask": torch.tensor([[1, 0, 1]] * len(rewards))}
    data = DataProto.from_dict(tensors, {"uid": np.array(uids, dtype=object)})
    result = compute_advantage(data, estimator, config={}).batch["advantages"]
    assert not result[:, 1].any()
    return result[:, 0].tolist()


async def reward(rewards, question, rollout, tokenizer, mixins=(PassesMask,)):
    """Through verl's own worker code, which builds what a reward manager is given."""
    ids, mask = ids_and_mask(rollout, tokenizer)

    class Loop:
        async def run(self):
            return AgentLoopOutput(prompt_ids=[1], response_ids=ids, response_mask=mask, metrics=AgentLoopMetrics())

    worker = SimpleNamespace(
        reward_loop_worker_handles=[SimpleNamespace(compute_score=SimpleNamespace(remote=rewards.run_single))],
        _compute_multi_modal_inputs=lambda *_: {},
        _compute_position_ids=lambda ids, *_: ids,
        _get_mm_processor_kwargs=lambda *_: {},
    )
    row = {
        "raw_prompt": [{"role": "user", "content": f"Use <answer> tags. Question: {question}\n"}],
        "reward_model": {"ground_truth": {"target": np.array([REFERENCE])}},
    }
    output = await type("Agent", (*mixins, Loop), {})().run()
    await AgentLoopWorker._compute_score(worker, [output], row)
    return output.reward_score


async def test_eager_rewards_and_the_estimator_give_the_group_routes_advantages(tokenizer):
    rewards, rows = manager(tokenizer), [(question, at) for at in range(4) for question in GROUPS]
    scores = [await reward(rewards, question, GROUPS[question][at], tokenizer) for question, at in rows]
    expected = [ADVANTAGES[question][at] for question, at in rows]
    assert advantages(scores, [question for question, _ in rows]) == pytest.approx(expected, abs=1e-5)


def test_the_estimator_is_verls_grpo_with_a_hit_and_a_tenth_of_it_without():
    uids, fallback = ["a"] * 4 + ["b"] * 4, [0.2, 0.1, 0, 0]
    theirs = advantages([1, 0, 0, 0, *fallback], uids, "grpo")
    ours = advantages([1, 0.2, UNSCORED, 0, *fallback], uids)
    assert ours == pytest.approx([*theirs[:4], *(0.1 * value for value in theirs[4:])], abs=1e-5)


def test_the_reserved_value_is_left_out_and_too_many_stop_the_run():
    assert advantages([0.1, UNSCORED, 0], ["a"] * 3) == pytest.approx([0.0707, 0, -0.0707], abs=1e-4)
    assert advantages([0.1] * 8, ["a"] * 8) == [0] * 8
    with pytest.raises(TooManyUnscoredError):
        advantages([UNSCORED] * 8, ["a"] * 8)


async def test_an_absent_teacher_gives_the_reserved_value_but_still_rewards_a_hit(tokenizer):
    rewards = manager(tokenizer)
    rewards._teacher = AsyncTeacher(f"http://127.0.0.1:{free_port()}", retry_seconds=0)
    assert [await reward(rewards, "Q", rollout, tokenizer) for rollout in GROUPS["Which stream?"][:2]] == [UNSCORED, 1]


async def test_wrong_settings_a_missing_mask_and_foreign_rewards_are_refused(tokenizer):
    for algorithm in ({"adv_estimator": "grpo"}, {"use_kl_in_reward": True}, {"filter_groups": {"enable": True}}):
        with pytest.raises(TrainerSettingsError):
            manager(tokenizer, **algorithm)
    with pytest.raises(TrainerSettingsError, match="default_agent_loop"):
        await reward(manager(tokenizer), "Q", GROUPS["Which river?"][0], tokenizer, mixins=())
    with pytest.raises(TrainerSettingsError):
        advantages([0.8, 0], ["a"] * 2)


async def test_the_shipped_search_tool_runs_in_verls_own_loop(backtrail, monkeypatch):
    with backtrail.serving("serve", "tools", "--corpus", CORPUS) as (url, _):
        monkeypatch.setenv("BACKTRAIL_TOOLS_URL", url)
        (tool,) = initialize_tools_from_config(ROOT / "configs/verl_search.yaml")
        loop = SimpleNamespace(tools={tool.name: tool}, max_tool_response_length=8192)

        async def evidence(arguments):
            call = SimpleNamespace(name="search", arguments=json.dumps(arguments))
            response, _, _ = await ToolAgentLoop._call_tool(loop, call, {}, None)
            return list(passages(response.text))

        found = await evidence({"query": "dense passage retrieval"})
        assert (len(found), found[0].title.startswith("Dense Passage Retrieval")) == (5, True)
        assert await evidence({"query_list": ["dense passage retrieval"] * 2}) == found
        assert await evidence({"query": "zzz"}) == await evidence({"q": "Paris is the answer"}) == []
