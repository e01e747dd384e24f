"""Batches, jobs, trajectories, the call journal and the teacher's audit log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _batch_id(primary_key: bool = True) -> sa.Column[str]:
    batch = sa.ForeignKey("batches.id", ondelete="CASCADE")
    return sa.Column("batch_id", sa.String(32), batch, primary_key=primary_key, nullable=False)


def _required(kind: sa.types.TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.String(32), primary_key=True),
        *_required(sa.JSON(), "options"),
        *_required(sa.Boolean(), "loaded"),
        *_required(sa.Double(), "created_at"),
    )
    for name, more in (("artifacts", [sa.Column("anchor", sa.Text)]), ("bad_records", [])):
        position = sa.Column("position", sa.Integer, primary_key=True)
        op.create_table(name, _batch_id(), position, *_required(sa.Text(), "record"), *more)
    op.create_table(
        "trajectories",
        _batch_id(),
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("position", "candidate")),
        *_required(sa.String(16), "status"),
        *_required(sa.Text(), "record"),
    )
    op.create_index("trajectories_by_status", "trajectories", ["batch_id", "status"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _batch_id(primary_key=False),
        *_required(sa.Integer(), "position", "candidate", "failures"),
        *_required(sa.String(16), "stage", "state"),
        sa.Column("lease", sa.String(32)),
        sa.Column("lease_until", sa.Double),
        sa.Column("error", sa.Text),
        sa.UniqueConstraint("batch_id", "position", "candidate", "stage", name="one_job_for_each_stage"),
    )
    op.create_index("jobs_by_state", "jobs", ["batch_id", "state", "position"])
    op.create_table(
        "calls",
        sa.Column("key", sa.String(32), primary_key=True),
        *_required(sa.String(64), "purpose"),
        *_required(sa.Integer(), "prompt_tokens", "cached_tokens", "completion_tokens"),
        *_required(sa.Double(), "created_at"),
        *_required(sa.Text(), "reply"),
        *_required(sa.LargeBinary(), "request"),
    )
    key = sa.Column("key", sa.String(32), sa.ForeignKey("calls.key"), primary_key=True)
    op.create_table("batch_calls", _batch_id(), key)
    op.create_table(
        "teacher_groups",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *_required(sa.Double(), "created_at"),
        *_required(sa.String(128), "policy"),
        *_required(sa.Text(), "record"),
    )
