import json
import os
import subprocess
import sys

import pytest
from trl import GRPOConfig

from backtrail.integrations.backoff import TrainerSettingsError
from backtrail.integrations.trl import EviBackTrainer
from tests.support.episodes import ADVANTAGES, GROUPS
from tests.support.pipeline import ROOT
from tests.support.teacher import free_port


@pytest.mark.parametrize(
    ("processes", "questions"), [(1, list(GROUPS)), (2, ["Which river?"])], ids=["one", "spanning two"]
)
def test_the_advantages_that_reach_the_loss_are_ours(checkpoint, tmp_path, processes, questions):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    meeting |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    ranks = [meeting | {"RANK": str(n), "LOCAL_RANK": str(n)} for n in range(2)] if processes == 2 else [{}]
    step = [sys.executable, "-m", "tests.support.grpo_step", checkpoint, tmp_path, *questions]
    running = [subprocess.Popen(step, env=os.environ | rank, cwd=ROOT) for rank in ranks]
    try:
        assert [process.wait(300) for process in running] == [0] * processes
    finally:
        for process in running:
            process.kill()

    files = [json.loads(path.read_text()) for path in tmp_path.glob("seen*.json")]
    assert [len(seen) for seen in files] == [4 * len(questions) // processes] * processes
    expected = {
        (question, "".join(rollout)): advantage
        for question in questions
        for rollout, advantage in zip(GROUPS[question], ADVANTAGES[question], strict=True)
    }
    reached = {(prompt, completion): advantage for seen in files for prompt, completion, advantage in seen}
    assert reached == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"scale_rewards": "batch"}, {"scale_rewards": "none", "multi_objective_aggregation": "normalize_then_sum"}],
)
def test_settings_that_would_cancel_lambda_are_refused(checkpoint, tmp_path, settings):
    with pytest.raises(TrainerSettingsError):
        EviBackTrainer(checkpoint, args=GRPOConfig(tmp_path, use_cpu=True, bf16=False, **settings))
