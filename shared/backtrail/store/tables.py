"""The schema. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()


def _batch_id(primary_key: bool = True) -> Column[str]:
    return Column(
        "batch_id",
        String(32),
        ForeignKey("batches.id", ondelete="CASCADE"),
        primary_key=primary_key,
        nullable=False,
    )


batches = Table(
    "batches",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("options", JSON, nullable=False),
    Column("loaded", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
)

# A record is stored as its JSON, beside just the columns that are searched.
artifacts = Table(
    "artifacts",
    metadata,
    _batch_id(),
    Column("position", Integer, primary_key=True),
    Column("record", Text, nullable=False),
    Column("anchor", Text),
)

bad_records = Table(
    "bad_records",
    metadata,
    _batch_id(),
    Column("position", Integer, primary_key=True),
    Column("record", Text, nullable=False),
)

trajectories = Table(
    "trajectories",
    metadata,
    _batch_id(),
    Column("position", Integer, primary_key=True),
    Column("candidate", Integer, primary_key=True),
    Column("status", String(16), nullable=False),
    Column("record", Text, nullable=False),
    Index("trajectories_by_status", "batch_id", "status"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _batch_id(primary_key=False),
    Column("position", Integer, nullable=False),
    Column("candidate", Integer, nullable=False),
    Column("stage", String(16), nullable=False),
    Column("state", String(16), nullable=False),
    Column("failures", Integer, nullable=False),
    Column("lease", String(32)),
    Column("lease_until", Double),
    Column("error", Text),
    UniqueConstraint("batch_id", "position", "candidate", "stage", name="one_job_for_each_stage"),
    Index("jobs_by_state", "batch_id", "state", "position"),
)

calls = Table(
    "calls",
    metadata,
    Column("key", String(32), primary_key=True),
    Column("purpose", String(64), nullable=False),
    Column("prompt_tokens", Integer, nullable=False),
    Column("cached_tokens", Integer, nullable=False),
    Column("completion_tokens", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("reply", Text, nullable=False),
    Column("request", LargeBinary, nullable=False),
)

batch_calls = Table(
    "batch_calls",
    metadata,
    _batch_id(),
    Column("key", String(32), ForeignKey("calls.key"), primary_key=True),
)

teacher_groups = Table(
    "teacher_groups",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("policy", String(128), nullable=False),
    Column("record", Text, nullable=False),
)
