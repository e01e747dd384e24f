"""Putting sound and damaged traces through the verifier, and counting what comes of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from backtrail.errors import CallError
from backtrail.llm.model import together
from backtrail.records.base import Record, seed_from
from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Status, Trajectory
from backtrail.scoring.estimates import auc, auc_interval, share_interval
from backtrail.text.overlap import coverage, similarity
from backtrail.text.words import terms
from backtrail_verification.audit import plain
from backtrail_verification.audit.damage import OF_MEANING, STRUCTURAL, Damaged, Sound
from backtrail_verification.audit.labelled import Labelled
from backtrail_verification.foreign import anchor_without_artifact
from backtrail_verification.grounding import claim_against
from backtrail_verification.judges import Judges
from backtrail_verification.verdict import Mend, verify

SOUND = "sound"


class Rate(Record):
    count: int
    total: int
    share: float | None
    interval: tuple[float, float]

    @classmethod
    def of(cls, flags: Sequence[bool]) -> "Rate":
        count, total = sum(flags), len(flags)
        return cls(
            count=count, total=total, share=fmean(flags) if flags else None, interval=share_interval(count, total)
        )


class Trial(Record):
    """What came of one trace."""

    kind: str
    trajectory_id: str
    stopped: bool
    """For a sound trace, that it was rejected. For a damaged one, that it was not kept with the damage in it."""
    repaired: bool
    codes: tuple[str, ...]
    marks: tuple[str, ...]
    overall: float | None
    plain_stopped: bool | None


class Row(Record):
    kind: str
    stopped: Rate
    of_kept: Rate
    """Among the traces that are kept when they are sound."""
    repaired: int
    by: dict[str, int]
    """How often each gate or floor gave a reason."""
    plain: Rate | None

    @classmethod
    def of(cls, kind: str, trials: Sequence[Trial], kept: set[str]) -> "Row":
        asked = [trial.plain_stopped for trial in trials if trial.plain_stopped is not None]
        return cls(
            kind=kind,
            stopped=Rate.of([trial.stopped for trial in trials]),
            of_kept=Rate.of([trial.stopped for trial in trials if trial.trajectory_id in kept]),
            repaired=sum(trial.repaired for trial in trials),
            by=dict(Counter(code for trial in trials for code in trial.codes).most_common()),
            plain=Rate.of(asked) if asked else None,
        )


class Separation(Record):
    auc: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, scores: Sequence[float], labels: Sequence[bool]) -> "Separation":
        good, bad = ([s for s, label in zip(scores, labels, strict=True) if label == side] for side in (True, False))
        return cls(auc=(area := auc(good, bad)), interval=auc_interval(area, len(good), len(bad)))


class LabelledSet(Record):
    name: str
    claims: int
    supported: int
    grounding: Separation
    word_overlap: Separation
    """The share of a claim's content words that its evidence holds."""


class Audit(Record):
    judging: str
    rows: list[Row]
    unscored: int
    """Traces whose judge failed. They count for nothing."""
    labelled: list[LabelledSet]
    trials: list[Trial]


@dataclass(frozen=True)
class Auditor:
    judges: Judges
    settings: VerificationSettings
    mend: Mend
    seed: int

    async def trials(self, sound: Trajectory, others: Sequence[Trajectory], with_plain: bool) -> list[Trial | None]:
        """The sound trace goes first, so that the journal answers for every claim that a damage leaves alone."""
        strangers = [other for other in others if other.artifact_id != sound.artifact_id]
        strangers.sort(key=lambda other: similarity(other.draft, sound.draft))
        first = await self._trial(SOUND, Damaged(sound), with_plain)
        return [first, *await together(self._trial(*pair, with_plain) for pair in self._damaged(sound, strangers))]

    def _damaged(self, sound: Trajectory, strangers: Sequence[Trajectory]) -> Iterator[tuple[str, Damaged]]:
        for damage in (*STRUCTURAL, *OF_MEANING):
            damaged = damage(Sound(sound, strangers, Random(seed_from(self.seed, sound.id, damage.__name__))))
            if damaged and damaged.trajectory != sound:
                yield damage.__name__, damaged

    async def _trial(self, kind: str, damaged: Damaged, with_plain: bool) -> Trial | None:
        trajectory, judges = damaged.trajectory.model_copy(update={"repair": None}), self.judges
        settings = self.settings.with_default(trajectory.provenance.threshold)
        try:
            result = await verify(trajectory, anchor_without_artifact(trajectory), judges, settings, self.mend)
            theirs = await plain.plain_score(trajectory, judges.model, judges.prompts) if with_plain else None
        except CallError:
            return None
        mended = bool(damaged.marks) and not any(mark in result.draft for mark in damaged.marks)
        return Trial(
            kind=kind,
            trajectory_id=trajectory.id,
            stopped=result.status != Status.KEPT or mended,
            repaired=result.status == Status.KEPT and (mended or (kind == SOUND and result.repair is not None)),
            codes=tuple(reason.partition(":")[0] for reason in result.reasons),
            marks=damaged.marks,
            overall=result.scores.overall,
            plain_stopped=None if theirs is None else theirs < plain.THRESHOLD,
        )

    async def labelled(self, name: str, cases: Sequence[Labelled]) -> LabelledSet:
        judges, labels = self.judges, [case.label for case in cases]
        claims = await together(judges.claim(judges.prepared(claim_against(c.claim, c.evidence))) for c in cases)
        return LabelledSet(
            name=name,
            claims=len(cases),
            supported=sum(labels),
            grounding=Separation.of([claim.support for claim in claims], labels),
            word_overlap=Separation.of([coverage(terms(c.claim), " ".join(c.evidence)) for c in cases], labels),
        )


def rows_of(trials: Sequence[Trial]) -> list[Row]:
    kept = {trial.trajectory_id for trial in trials if trial.kind == SOUND and not trial.stopped}
    groups = {SOUND: [SOUND]}
    for family, damages in (("all structural", STRUCTURAL), ("all of meaning", OF_MEANING)):
        groups |= {damage.__name__: [damage.__name__] for damage in damages}
        groups[family] = [damage.__name__ for damage in damages]
    chosen = {kind: [trial for trial in trials if trial.kind in kinds] for kind, kinds in groups.items()}
    return [Row.of(kind, own, kept) for kind, own in chosen.items()] if trials else []
