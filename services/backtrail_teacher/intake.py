"""From a group as it was sent to what can be scored: answers, exact matches, and evidence that is vouched for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from backtrail.agent.passages import Passage
from backtrail.agent.rollouts import Episode, read_rollout
from backtrail.client.tools import Passages
from backtrail.errors import InputError
from backtrail.records.teacher import Group, Terms
from backtrail.scoring.answers import exact_match


@dataclass
class Attempt:
    episode: Episode
    em: int
    passages: list[Passage] = field(default_factory=list)
    """Read only in a group without a hit."""
    forged: bool = False


def read_groups(groups: Sequence[Group], terms: Terms) -> list[list[Attempt]]:
    read = []
    for number, group in enumerate(groups):
        episodes = [read_rollout(rollout, group.question) for rollout in group.rollouts]
        if not (terms.corpus or terms.trust_text) and not all(episode.vouched for episode in episodes):
            at = next(at for at, episode in enumerate(episodes) if not episode.vouched)
            raise InputError(
                f"group {group.id or number}, rollout {at}: the text has evidence blocks, which the actor may have"
                " written; give observation_spans, or a corpus to check them in, or trust_text"
            )
        attempts = [Attempt(e, exact_match(e.answer, group.references), forged=e.forged) for e in episodes]
        if not any(attempt.em for attempt in attempts):
            for attempt in attempts:
                attempt.passages = attempt.episode.passages()
        read.append(attempts)
    return read


async def drop_forged(groups: Sequence[Sequence[Attempt]], corpus: Passages) -> None:
    """Of the blocks in flat text, keep only the passages that the corpus holds."""
    doubtful = [attempt for attempts in groups for attempt in attempts if not attempt.episode.vouched]
    claimed = list({passage for attempt in doubtful for passage in attempt.passages})
    genuine = {passage for passage, held in zip(claimed, await corpus.holds(claimed), strict=True) if held}
    for attempt in doubtful:
        attempt.forged |= not genuine.issuperset(attempt.passages)
        attempt.passages = [passage for passage in attempt.passages if passage in genuine]
