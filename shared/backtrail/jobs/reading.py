"""The read job: the next part of an upload becomes artifacts. Parts are read in order, which fixes positions."""

from backtrail.domains.domain import read_records
from backtrail.errors import BacktrailError, InputError
from backtrail.jobs.aside import Aside
from backtrail.jobs.job import Job, Reading
from backtrail.store.batch import Batch
from backtrail.store.database import Database
from backtrail.store.inputs import load_part
from backtrail.text.rows import Item, Raw


async def read_part(database: Database, aside: Aside, job: Job) -> Reading:
    batch = Batch(database, job.batch_id)
    domain, part = await database.read(lambda c: (batch.row(c).domain, load_part(c, batch.id, job.position)))
    if not job.failures:
        return Reading(len(part), await aside.run(read_records, domain, part))
    # Some record may be killing the reader, so each is now read alone.
    items: list[Item] = []
    for raw in part:
        try:
            items += await aside.run(read_records, domain, [raw])
        except InputError:
            raise
        except BacktrailError as error:
            items.append(raw.place.bad(str(error)) if isinstance(raw, Raw) else raw)
    return Reading(len(part), items)
