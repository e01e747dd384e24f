"""The read job: the next part of an upload becomes artifacts. Parts are read in order, which fixes positions."""

from backtrail.domains.reading import read_part
from backtrail.errors import BacktrailError, InputError
from backtrail.jobs.aside import Aside
from backtrail.jobs.job import Job, Reading
from backtrail.records.options import Plan
from backtrail.store.batch import Batch
from backtrail.store.database import Database
from backtrail.store.inputs import load_part
from backtrail.text.rows import Item, Raw


async def read_next(database: Database, aside: Aside, job: Job) -> Reading:
    batch = Batch(database, job.batch_id)
    stored, part = await database.read(lambda c: (batch.row(c).plan, load_part(c, batch.id, job.position)))
    plan = Plan.model_validate_json(stored)
    if not job.failures:
        return Reading(len(part), await aside.run(read_part, plan, part))
    # Some record may be killing the reader, so each is now read alone.
    items: list[Item] = []
    for raw in part:
        try:
            items += await aside.run(read_part, plan, [raw])
        except InputError:
            raise
        except BacktrailError as error:
            items.append(raw.place.bad(str(error)) if isinstance(raw, Raw) else raw)
    return Reading(len(part), items)
