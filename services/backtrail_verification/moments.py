"""Walking a finished trajectory as its agent lived it."""

from collections.abc import Iterator

from backtrail.agent.transcript import Transcript
from backtrail.records.trajectory import Step, Trajectory


def moments(trajectory: Trajectory) -> Iterator[tuple[int, Step, Transcript]]:
    """Each step, with the transcript as it stood before that step. The transcript is one object that grows."""
    transcript = Transcript(trajectory.system, trajectory.task)
    for number, step in enumerate(trajectory.steps):
        yield number, step, transcript
        transcript.append(step)


def final_transcript(trajectory: Trajectory) -> Transcript:
    transcript = Transcript(trajectory.system, trajectory.task)
    for step in trajectory.steps:
        transcript.append(step)
    return transcript


def named_ids(step: Step) -> list[str]:
    """The document ids in a call's arguments."""
    sections = step.arguments.get("sections")
    lists = [step.arguments.get("ids"), [step.arguments["id"]] if "id" in step.arguments else None]
    if isinstance(sections, list):
        lists += [section.get("sources") for section in sections if isinstance(section, dict)]
    return [str(found) for ids in lists if isinstance(ids, list) for found in ids]
