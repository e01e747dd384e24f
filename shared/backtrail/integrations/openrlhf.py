"""OpenRLHF: an agent executor that scores each prompt's samples together, and a launcher that checks the flags."""

import argparse
import asyncio
import runpy
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from backtrail.integrations.backoff import (
    Backoff,
    Sample,
    TrainerSettingsError,
    masked_rollout,
    question_of,
    references_of,
    require,
)


@dataclass
class _Cohort:
    members: list[asyncio.Task[dict[str, Any]]] = field(default_factory=list)
    scoring: asyncio.Task[None] | None = None


class EviBackExecutor:
    """Put this before `MultiTurnAgentExecutor` among the bases of your `AgentExecutor`."""

    def __init__(self, *arguments: Any, backoff: Backoff | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._backoff = backoff or Backoff()
        self._cohorts: dict[tuple[int, str], _Cohort] = {}

    async def execute(
        self,
        prompt: str,
        label: Any,
        sampling_params: Any,
        max_length: int,
        hf_tokenizer: Any,
        *more: Any,
        **options: Any,
    ) -> dict[str, Any]:
        # OpenRLHF gives no group id. It starts a prompt's samples in one `gather`, with one `sampling_params` object.
        key = (id(sampling_params), prompt)
        cohort = self._cohorts.setdefault(key, _Cohort())
        rollout = super().execute(prompt, label, sampling_params, max_length, hf_tokenizer, *more, **options)  # type: ignore[misc]
        own: asyncio.Task[dict[str, Any]] = asyncio.create_task(rollout)
        cohort.members.append(own)
        await asyncio.sleep(0)
        if cohort.scoring is None:
            del self._cohorts[key]
            cohort.scoring = asyncio.create_task(self._score(cohort, prompt, label, hf_tokenizer))
        await cohort.scoring
        return own.result()

    async def _score(self, cohort: _Cohort, prompt: str, label: Any, tokenizer: Any) -> None:
        outputs = await asyncio.gather(*cohort.members)
        question, references = question_of(prompt, label), references_of(label)
        samples = []
        for output in outputs:
            tokens, actions = output["observation_tokens"], output["action_ranges"]
            start = actions[0][0] if actions else len(tokens)
            written = {at for begin, end in actions for at in range(begin, end)}
            mask = [at in written for at in range(start, len(tokens))]
            samples.append(Sample(question, references, masked_rollout(tokens[start:], mask, tokenizer)))
        for output, (reward, scored) in zip(outputs, await self._backoff.rewards_to_centre(samples), strict=True):
            logs = {"exact_match": scored.em, "insufficient": scored.status == "I", "unscored": scored.reward is None}
            output["reward"], output["scores"] = reward, float(scored.em)
            output["extra_logs"] = {**output["extra_logs"], **{name: float(value) for name, value in logs.items()}}


def check_arguments(arguments: Sequence[str]) -> None:
    """An executor cannot see the trainer's settings, so they are checked on the command line."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--algo.advantage.estimator", dest="estimator")
    parser.add_argument("--algo.kl.init_coef", dest="kl", type=float, default=0.01)
    parser.add_argument("--algo.kl.use_loss", dest="kl_in_loss", action="store_true")
    parser.add_argument("--algo.dynamic_filtering_enable", dest="filtering", action="store_true")
    parser.add_argument("--reward.overlong_buffer_len", "--reward.stop_properly_penalty_coef", dest="penalty")
    parser.add_argument("--train.agent_func_path", dest="agent")
    given, _ = parser.parse_known_args(arguments)
    require(
        "OpenRLHF",
        {
            "set --algo.advantage.estimator dr_grpo": given.estimator == "dr_grpo",
            "set --algo.kl.use_loss, or --algo.kl.init_coef 0": given.kl_in_loss or not given.kl,
            "drop --algo.dynamic_filtering_enable": not given.filtering,
            "drop the length penalties": given.penalty is None,
            "set --train.agent_func_path": given.agent is not None,
        },
    )


if __name__ == "__main__":
    try:
        check_arguments(sys.argv[1:])
    except TrainerSettingsError as error:
        sys.exit(f"error: {error}")
    runpy.run_module("openrlhf.cli.train_ppo_ray", run_name="__main__", alter_sys=True)
