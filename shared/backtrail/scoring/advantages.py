"""EviBack's reward and advantages."""

import math
from collections.abc import Sequence

LAMBDA = 0.1
EPSILON = 1e-6
HIT = 1.0


def teacher_reward(insufficient: bool, answered: bool, f1: float) -> float:
    """r = 0.1 [status is not I] + 0.1 [c] F1. The F1 is of the teacher's answer, and c needs the actor's."""
    return 0.0 if insufficient else 0.1 + (0.1 * f1 if answered else 0.0)


def standardised(rewards: Sequence[float | None]) -> list[float]:
    """z = (r - mean) / (sample std + eps). An unscored rollout gets 0 and is left out; so a constant group gets 0."""
    scored = [reward for reward in rewards if reward is not None]
    if len(set(scored)) < 2:
        return [0.0] * len(rewards)
    # `fsum` is exact, so the order of the rollouts cannot change a result.
    mean = math.fsum(scored) / len(scored)
    deviation = math.sqrt(math.fsum((reward - mean) ** 2 for reward in scored) / (len(scored) - 1))
    return [0.0 if reward is None else (reward - mean) / (deviation + EPSILON) for reward in rewards]


def group_advantages(rewards: Sequence[float | None], scale: float = LAMBDA) -> list[float]:
    """Final advantages, from rewards that are 1 for an exact match and otherwise the teacher's.

    In a group with a hit only the hits count. In any other, lambda applies after the normalisation, which would
    cancel it if it were put on the rewards.
    """
    if HIT in rewards:
        return standardised([float(reward == HIT) for reward in rewards])
    return [scale * z for z in standardised(rewards)]
