"""verifiers: a group reward function for a `Rubric`, whose advantages are rewards less their group's mean."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from backtrail.errors import BacktrailError
from backtrail.integrations.backoff import Backoff, Sample, question_of, references_of
from backtrail.records.teacher import Rollout


def eviback_reward(backoff: Backoff | None = None) -> Callable[..., Awaitable[list[float]]]:
    """Make it the rubric's only weighted function."""
    shared = backoff or Backoff()

    # The plural names are what make verifiers pass the whole group.
    async def eviback(prompts: list[Any], completions: list[Any], answers: list[Any], infos: list[Any]) -> list[float]:
        try:
            samples = [_sample(*parts) for parts in zip(prompts, completions, answers, infos, strict=True)]
            return [reward for reward, _ in await shared.rewards_to_centre(samples)]
        # verifiers turns any `Exception` from a reward into zeros, and trains on.
        except (BacktrailError, ValueError) as error:
            raise SystemExit(f"error: {error}") from error

    return eviback


def _sample(prompt: Any, completion: Any, answer: Any, info: Any) -> Sample:
    asked = _messages(prompt, "user")
    rollout = Rollout.model_validate({"messages": [*asked, *_messages(completion, "assistant")]})
    return Sample(question_of(asked, info), references_of(answer or info), rollout)


def _messages(turns: Any, role: str) -> list[Mapping[str, Any]]:
    if isinstance(turns, str):
        return [{"role": role, "content": turns}]
    return [turn if isinstance(turn, Mapping) else turn.model_dump() for turn in turns or ()]
