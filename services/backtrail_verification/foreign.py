"""Traces that were made elsewhere, as trajectories and anchors that the verifier can read."""

import re
from collections.abc import Sequence
from importlib.metadata import version

from backtrail.agent import observations
from backtrail.records.anchor import Anchor, Brief, Names, RubricItem
from backtrail.records.document import Document, Scope
from backtrail.records.trajectory import Action, Provenance, Status, Step, Trajectory
from backtrail.records.verifying import ForeignStep, ForeignTrace

_LISTED = re.compile(r"^\W{0,6}\[([^\[\]\n]{1,200})\] ?(.*)$", re.MULTILINE)


def bare_trajectory(
    name: str, task: str, steps: Sequence[Step], draft: str, rubric: Sequence[RubricItem]
) -> Trajectory:
    return Trajectory(
        id=name,
        artifact_id=name,
        domain="general",
        status=Status.PENDING,
        task=task,
        rubric=tuple(rubric),
        steps=tuple(steps),
        opened=tuple(dict.fromkeys(d.id for step in steps if step.action == Action.OPEN for d in step.shown)),
        draft=draft,
        provenance=Provenance(version=version("backtrail"), method="forward", seed=0, candidate=0, corpus=None),
    )


def anchor_without_artifact(trajectory: Trajectory, scope: Scope | None = None) -> Anchor:
    """Only what the trace itself tells. What follows the task's first paragraph counts as facts that it gives."""
    themes = tuple(item.theme for item in trajectory.rubric if item.theme)
    return Anchor(
        brief=Brief(topic="", themes=themes, given=trajectory.task.partition("\n\n")[2]),
        rubric=trajectory.rubric,
        evidence=(),
        theme_sources=(),
        names=Names(results=trajectory.domain not in ("financial", "legal")),
        scope=scope or Scope(),
    )


def adopted(trace: ForeignTrace, name: str) -> tuple[Trajectory, Anchor]:
    steps = [_step(step) for step in trace.steps]
    if trace.sources:
        hits = [source.model_copy(update={"text": ""}) for source in trace.documents()]
        steps = [observations.searched("sources", hits), *map(observations.opened, trace.documents())]
    if not steps or steps[-1].action != Action.DRAFT:
        steps.append(Step(action=Action.DRAFT))
    rubric = [
        RubricItem(id=f"item-{at}", category="coverage", description=item) if isinstance(item, str) else item
        for at, item in enumerate(trace.rubric or [trace.task.partition("\n\n")[0]], 1)
    ]
    trajectory = bare_trajectory(trace.id or name, trace.task, steps, trace.draft, rubric)
    provenance = trace.provenance or trajectory.provenance
    trajectory = trajectory.model_copy(
        update={"system": trace.system, "domain": trace.domain, "provenance": provenance}
    )
    scope = Scope(not_after=trace.not_after, secrets=(trace.artifact,) if trace.artifact else ())
    return trajectory, anchor_without_artifact(trajectory, scope)


def _step(step: ForeignStep) -> Step:
    """Without `shown`, a search lists its hits as `[id] title`, and what a read returned is its document."""
    shown, text = tuple(Document(**dict(document)) for document in step.shown), step.observation or ""
    if not shown and step.action == Action.SEARCH:
        shown = tuple(Document(id=found, title=title, text="") for found, title in _LISTED.findall(text))
    elif not shown and step.action in (Action.OPEN, Action.EXTRACT) and text:
        shown = (Document(id=str(step.arguments.get("id")), title="", text=text),)
    return Step(action=step.action, arguments=step.arguments, observation=step.observation, note=step.note, shown=shown)
