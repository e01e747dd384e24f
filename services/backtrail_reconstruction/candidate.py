"""Setting up one candidate: its seeded style, a writer that is kept from the anchor, and a guide."""

from dataclasses import dataclass
from random import Random
from typing import Literal

from backtrail.client.tools import Tools
from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompts
from backtrail.records.anchor import Anchor, Names
from backtrail.records.base import seed_from
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Action, Step, Trajectory
from backtrail_reconstruction.budget import Budget
from backtrail_reconstruction.episode import Episode
from backtrail_reconstruction.guides import Foresight, Hindsight
from backtrail_reconstruction.piecewise import PiecewiseWriter
from backtrail_reconstruction.whole import WholeWriter
from backtrail_reconstruction.wording import Wording

WRITERS: dict[str, type[WholeWriter | PiecewiseWriter]] = {"whole": WholeWriter, "piecewise": PiecewiseWriter}


@dataclass(frozen=True)
class Reconstructor:
    model: Model
    tools: Tools
    prompts: Prompts
    wording: Wording
    settings: ReconstructionSettings
    drafting: Literal["whole", "piecewise"]

    async def reconstruct(self, candidate: Trajectory, anchor: Anchor, failures: int = 0) -> Trajectory:
        """Everything random is drawn from the candidate's seed, so a second run makes the same calls."""
        provenance, settings = candidate.provenance, self.settings

        def random(use: str) -> Random:
            return Random(seed_from(provenance.seed, candidate.artifact_id, provenance.candidate, use))

        style = self.wording.draw(random("style"))
        transcript = self.wording.begin(anchor.brief, style, self.prompts)
        model = self.model.after_failures(failures)
        writer = WRITERS[self.drafting](
            anchor.brief, transcript, style, self.wording, model, self.prompts, settings, random("writer")
        )
        guide = (
            Hindsight(anchor, transcript, settings.query_candidates, random("guide"))
            if provenance.method == "retrogen"
            else Foresight(writer, Names(results=anchor.names.results))
        )
        budget = Budget(transcript, settings, model.info.context_tokens)
        episode = Episode(writer, guide, self.tools, anchor.scope, budget, random("episode"))
        draft = await episode.run()
        return candidate.model_copy(
            update={
                "system": transcript.system,
                "task": transcript.task,
                "rubric": anchor.rubric,
                "steps": (*transcript.steps, Step(action=Action.DRAFT)),
                "opened": tuple(transcript.opened),
                "undated": sum(not (d.date and anchor.scope.not_after) for d in transcript.opened.values()),
                "draft": draft,
                "provenance": provenance.model_copy(
                    update={
                        "model": model.info.identity,
                        "context_tokens": model.info.context_tokens,
                        "style": style,
                        "drafting": self.drafting,
                        "stopped": episode.stopped,
                    }
                ),
            }
        )
