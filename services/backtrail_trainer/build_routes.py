"""The routes that build a teacher's policy, as a job of the trainer's worker."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import FileResponse

from backtrail.errors import InputError, NotFoundError
from backtrail.records.contract import BuildRequest
from backtrail.records.teacher import MAX_BODY_BYTES
from backtrail.records.training import TrainingJob
from backtrail.web.app import Service
from backtrail.web.uploads import received, upload_schema
from backtrail_trainer.desk import Desk
from backtrail_trainer.job_files import GROUPS

_EXAMPLE = {"name": "mine", "from_audit": True}


def builds_service(desk: Desk) -> Service:
    routes = APIRouter(prefix="/v1/teacher/builds", tags=["teacher"])

    @routes.post("", status_code=202, openapi_extra=upload_schema(BuildRequest, GROUPS, _EXAMPLE, needed=False))
    async def build_policy(
        request: Request, response: Response, idempotency_key: Annotated[str | None, Header(max_length=1000)] = None
    ) -> TrainingJob:
        """Groups of rollouts as JSON, or files of them. Follow, cancel and resume it at `/v1/training-jobs`."""
        async with received(request, BuildRequest, GROUPS, needed=False) as upload:
            if not (upload.files or upload.form.from_audit):
                raise InputError("groups: send some, or set from_audit")
            job = await desk.submit("teacher", upload.form.model_dump(), upload, (GROUPS,), idempotency_key)
        response.headers["Location"] = f"/v1/training-jobs/{job.id}"
        return job

    async def written(job_id: str, name: str) -> FileResponse:
        if not (path := desk.files((await desk.find(job_id)).id).run.path / name).is_file():
            raise NotFoundError("the job is no teacher's build, or has not ended")
        return FileResponse(path)

    @routes.get("/{id}/result", response_class=FileResponse)
    async def get_build_result(id: str) -> FileResponse:
        """The experiments, the finals and the holdout, as JSON."""
        return await written(id, "result.json")

    @routes.get("/{id}/report", response_class=FileResponse)
    async def get_build_report(id: str) -> FileResponse:
        return await written(id, "report.html")

    return Service(routes, {"/v1/teacher/builds": MAX_BODY_BYTES})
