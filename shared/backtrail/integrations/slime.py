"""slime: exact match as each sample's reward, and the teacher in the hook that replaces normalisation."""

from functools import cache
from typing import Any

from backtrail.client.teacher import wait_for
from backtrail.integrations.backoff import Backoff, Sample, masked_rollout, question_of, references_of, require


async def exact_match(args: Any, sample: Any, **_: Any) -> float:
    """For `--custom-rm-path`. Evaluation uses only this, so it stays plain exact match."""
    _check(args)
    return float(_sample(args, sample).em)


def advantages(args: Any, samples: list[Any], **_: Any) -> tuple[list[float], list[float]]:
    """For `--custom-reward-post-process-path`: the rewards to log, and the final advantages."""
    _check(args)
    require("slime", {"keep each sample's group_index": all(sample.group_index is not None for sample in samples)})
    scored = wait_for(
        _backoff().score([_sample(args, sample) for sample in samples], lambda at: samples[at].group_index)
    )
    return [float(rollout.em) for rollout in scored], [rollout.advantage or 0.0 for rollout in scored]


def _check(args: Any) -> None:
    def off(name: str) -> bool:
        return not getattr(args, name, None)

    hook = f"{__name__}.{advantages.__name__}"
    require(
        "slime",
        {
            f"set --custom-reward-post-process-path {hook}": args.custom_reward_post_process_path == hook,
            "set --advantage-estimator grpo or gspo": args.advantage_estimator in ("grpo", "gspo"),
            "drop --normalize-advantages": off("normalize_advantages"),
            "drop --dynamic-sampling-filter-path": off("dynamic_sampling_filter_path"),
            "set --kl-coef 0, and use --use-kl-loss": off("kl_coef"),
            "drop --group-rm": off("group_rm"),
            # It masks the actor's own earlier tokens, which would then pass for evidence.
            "drop --mask-offpolicy-in-partial-rollout": off("mask_offpolicy_in_partial_rollout"),
        },
    )


def _sample(args: Any, sample: Any) -> Sample:
    response = sample.tokens[len(sample.tokens) - sample.response_length :]
    return Sample(
        question_of(sample.prompt, sample.metadata, sample.label),
        references_of(sample.label),
        masked_rollout(response, sample.loss_mask, _tokenizer(args.hf_checkpoint)),
    )


# slime calls plain functions, so what must last between calls is kept here.
_backoff = cache(Backoff)


@cache
def _tokenizer(checkpoint: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(checkpoint)
