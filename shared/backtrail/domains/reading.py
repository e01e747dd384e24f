"""Reading raw inputs as a domain's artifacts. One that cannot be read is named, and the others go on."""

from collections.abc import Iterable, Iterator, Sequence

from backtrail.domains.domain import Domain
from backtrail.domains.registry import find_domain
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.options import Plan, ReadingSettings
from backtrail.text.rows import Item, Raw, unless_repeated


def read_raw(domain: Domain, raw: Raw | BadRecord, settings: ReadingSettings) -> list[Item]:
    if isinstance(raw, BadRecord):
        return [raw]
    try:
        if raw.kind == "artifact":
            return [(raw.place, Artifact.model_validate_json(raw.content))]
        return [(raw.place, artifact) for artifact in domain.read(raw.renamed(settings.columns), settings)]
    except ValueError as error:
        return [raw.place.bad(str(error))]
    # One record that trips a bug in a parser must not sink the batch.
    except Exception as error:
        return [raw.place.bad(f"the reader failed: {type(error).__name__ if domain.private else repr(error)}")]


def read_part(plan: Plan, raws: Sequence[Raw | BadRecord]) -> list[Item]:
    domain = find_domain(plan.domain, plan.definition)
    return [item for raw in raws for item in read_raw(domain, raw, plan.reading)]


def read_artifacts(
    domain: Domain, raws: Iterable[Raw | BadRecord], settings: ReadingSettings, limit: int | None = None
) -> Iterator[Item]:
    """The first `limit` readable artifacts, and the bad records met on the way."""
    taken: set[str] = set()
    for raw in raws:
        for item in read_raw(domain, raw, settings):
            yield unless_repeated(item, taken)
            if len(taken) == limit:
                return
