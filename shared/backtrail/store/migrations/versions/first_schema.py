"""Batches, jobs, trajectories, the call journal, the teacher's audit log and training jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _table(name: str, key: str, *columns: list[sa.Column[Any]], **options: Any) -> None:
    flat = [column for group in columns for column in group]
    of_batch = any(column.name == "batch_id" for column in flat)
    foreign = [sa.ForeignKeyConstraint(["batch_id"], ["batches.id"])] if of_batch else []
    op.create_table(name, *flat, sa.PrimaryKeyConstraint(*key.split()), *foreign, **options)


def upgrade() -> None:
    text, integer, big, double, short = sa.Text, sa.Integer, sa.BigInteger, sa.Double, sa.String(16)
    serial, hashed = sa.BigInteger().with_variant(sa.Integer, "sqlite"), sa.String(32)
    _table(
        "batches",
        "id",
        _required(text, "id"),
        _required(short, "state origin"),
        _required(text, "domain"),
        [sa.Column("corpus", text)],
        _required(double, "created_at updated_at"),
        _required(integer, "candidates unread artifacts bad_records pending kept rejected failed"),
        _required(big, "first_turn"),
        [sa.Column("request_key", hashed), sa.Column("request_digest", sa.String(64))],
        [sa.Column("model", text), sa.Column("drafting", short), sa.Column("judging", text), sa.Column("prices", text)],
        _required(text, "plan"),
    )
    _table(
        "inputs",
        "batch_id number",
        _required(text, "batch_id"),
        _required(integer, "number line size"),
        _required(text, "file kind id"),
        [sa.Column("fault", text)],
        _required(sa.LargeBinary, "content"),
    )
    _table(
        "artifacts",
        "batch_id position",
        _required(integer, "position"),
        _required(text, "batch_id id record"),
        [sa.Column("anchor", text)],
    )
    _table("libraries", "batch_id digest", _required(text, "batch_id digest record"))
    _table("bad_records", "batch_id position", _required(integer, "position"), _required(text, "batch_id record"))
    _table(
        "trajectories",
        "batch_id position candidate",
        _required(integer, "position candidate undated"),
        _required(short, "status"),
        [sa.Column("score", double)],
        _required(text, "batch_id id reasons record"),
    )
    _table(
        "jobs",
        "id",
        _required(serial, "id"),
        _required(text, "batch_id"),
        _required(integer, "position candidate failures losses"),
        _required(short, "stage state"),
        _required(hashed, "queue"),
        _required(big, "turn"),
        [sa.Column("lease", hashed), sa.Column("lease_until", double)],
        sqlite_autoincrement=True,
    )
    _table(
        "workers",
        "id",
        _required(hashed, "id"),
        _required(text, "queues"),
        _required(double, "alive_until"),
        [sa.Column("problem", text)],
    )
    _table("call_limits", "model", _required(hashed, "model"), _required(text, "record"))
    _table(
        "calls",
        "key",
        _required(text, "key"),
        _required(sa.String(64), "purpose"),
        _required(double, "created_at"),
        _required(text, "reply"),
        _required(sa.LargeBinary, "request"),
    )
    _table("batch_calls", "batch_id key", _required(text, "batch_id key"))
    _table(
        "batch_usage",
        "batch_id purpose paid",
        _required(text, "batch_id"),
        _required(sa.String(64), "purpose"),
        _required(sa.Boolean, "paid"),
        _required(big, "calls prompt_tokens cached_tokens completion_tokens"),
    )
    _table(
        "teacher_groups",
        "id",
        _required(serial, "id"),
        _required(double, "created_at"),
        _required(sa.String(128), "policy"),
        _required(text, "record"),
    )
    _table(
        "training_jobs",
        "id",
        _required(text, "id"),
        _required(short, "kind state"),
        _required(double, "created_at updated_at"),
        _required(integer, "losses"),
        [sa.Column("lease", hashed), sa.Column("lease_until", double)],
        [sa.Column("error", text), sa.Column("built", text)],
        _required(hashed, "request_digest"),
        _required(text, "request"),
    )
    for name, table, columns, unique in (
        ("batches_by_request", "batches", "request_key", True),
        ("batches_by_age", "batches", "created_at id", False),
        ("artifacts_by_id", "artifacts", "id batch_id", False),
        ("trajectories_by_status", "trajectories", "status batch_id position candidate", False),
        ("trajectories_by_id", "trajectories", "id", False),
        ("trajectories_by_verdict", "trajectories", "batch_id position candidate score reasons", False),
        ("jobs_by_turn", "jobs", "state queue turn", False),
        ("one_job_for_each_stage", "jobs", "batch_id position candidate stage", True),
        ("batch_calls_by_key", "batch_calls", "key", False),
        ("training_jobs_by_state", "training_jobs", "state created_at", False),
        ("training_jobs_by_age", "training_jobs", "created_at id", False),
    ):
        op.create_index(name, table, columns.split(), unique=unique)
