"""The routes of trajectories. A record is sent as it was stored, without being parsed."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Response
from pydantic import TypeAdapter

from backtrail.records.batch import Page, StoredTrajectory
from backtrail.records.trajectory import Status
from backtrail.store import deletion, listing
from backtrail.store.batch import Batch
from backtrail.store.database import Database
from backtrail.web.paging import Cursor, Limit, Position, cursor_after, key_of

_KEY = TypeAdapter(tuple[str, Position, Position])
Text = Annotated[str | None, Query(max_length=200)]


async def _filters(
    status: Status | None = None,
    domain: Text = None,
    artifact_id: Text = None,
    reason: Annotated[str | None, Query(max_length=200, description="A reason's code, such as `low_rubric`.")] = None,
    min_score: Annotated[float | None, Query(ge=0, le=1, description="The least overall score.")] = None,
) -> listing.Filters:
    return listing.Filters(None, status, domain, artifact_id, reason, min_score)


Filters = Annotated[listing.Filters, Depends(_filters)]


def trajectory_routes(database: Database) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["trajectories"])

    @routes.get("/trajectories", response_model=Page[StoredTrajectory])
    async def list_trajectories(
        filters: Filters, batch: Text = None, cursor: Cursor = None, limit: Limit = 50
    ) -> Response:
        """Batch by batch, in the order of the input."""
        chosen, after = replace(filters, batch=batch), key_of(cursor, _KEY)
        page = await database.read(partial(listing.trajectory_page, filters=chosen, after=after, limit=limit + 1))
        following = cursor_after(page[limit - 1][:3]) if len(page) > limit else None
        items = [orjson.Fragment(_json(stored)) for stored in page[:limit]]
        return Response(orjson.dumps({"items": items, "next_cursor": following}), media_type="application/json")

    @routes.get("/batches/{id}/trajectories", response_model=Page[StoredTrajectory])
    async def list_batch_trajectories(id: str, filters: Filters, cursor: Cursor = None, limit: Limit = 50) -> Response:
        """In the order of the input."""
        await database.read(Batch(database, id).row)
        return await list_trajectories(filters, id, cursor, limit)

    @routes.get("/trajectories/{id}", response_model=StoredTrajectory)
    async def get_trajectory(id: str) -> Response:
        stored = await database.read(partial(listing.find_trajectory, trajectory_id=id))
        return Response(_json(stored), media_type="application/json")

    @routes.delete("/trajectories/{id}", status_code=204)
    async def delete_trajectory(id: str) -> None:
        """It leaves its batch's counts and exports. The journal keeps its calls until the batch is deleted."""
        await database.write(partial(deletion.delete_trajectory, database=database, trajectory_id=id))

    return routes


def _json(stored: listing.Stored) -> str:
    return f'{{"batch_id":"{stored.batch_id}",{stored.record[1:]}'
