"""`backtrail replay`. What a trajectory's tools hid is in its anchor, which only the store has."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from backtrail.errors import BacktrailError
from backtrail.store.batch import Batch
from backtrail.store.origins import origin_of
from backtrail_cli import wiring
from backtrail_cli.settings import Settings
from backtrail_cli.stored import StoredFile
from backtrail_cli.terminal import printable
from backtrail_reconstruction.replay import replay
from backtrail_tools.index import Index
from backtrail_tools.toolbox import Toolbox


async def replay_file(settings: Settings, path: Path, corpus: Sequence[Path], limit: int | None, as_json: bool) -> bool:
    """True if every trajectory was replayed, and gave the same."""
    stored, catalogue = StoredFile(path), wiring.open_catalogue(settings)
    other = Toolbox(wiring.open_index(settings, corpus)) if corpus else None
    count, found = 0, list[dict[str, object]]()
    with wiring.Parts(settings) as parts:
        database = parts.database

        @lru_cache(maxsize=8)
        def library(batch_id: str, name: str) -> Toolbox:
            return Toolbox(
                Index.passing(database.read_now(partial(Batch(database, batch_id).library, library=name)), name)
            )

        for trajectory in islice((trajectory for trajectory in stored if trajectory.steps), limit):
            count += 1
            try:
                origin = database.read_now(partial(origin_of, trajectory=trajectory))
                batch_id, plan, anchor = origin.batch_id, origin.plan, origin.anchor
                tools = (
                    library(batch_id, anchor.library) if anchor.library else other or catalogue.tools(plan.corpus or "")
                )
                differences = [one async for one in replay(trajectory, tools, anchor.scope, plan.reconstruction)]
                error = None
            except BacktrailError as cause:
                differences, error = [], str(cause)
            if differences or error:
                found.append(
                    {"id": trajectory.id, "error": error, "differences": [d.model_dump() for d in differences]}
                )
            lines = [f"{trajectory.id} cannot be replayed: {error}"] if error else []
            for one in differences:
                lines += [
                    f"{trajectory.id}, step {one.step}, {one.action}:",
                    *(f"  {line[:160]}" for line in one.lines),
                ]
            for line in () if as_json else lines:
                print(printable(line))
    result = {"trajectories": count, "same": count - len(found), "unreadable": stored.unreadable, "others": found}
    print(json.dumps(result, indent=2) if as_json else f"{count - len(found)} of {count} trajectories replay the same")
    return not (found or stored.unreadable)
