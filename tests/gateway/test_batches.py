import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from backtrail.errors import ConflictError, NotFoundError
from tests.support.batches import comparable
from tests.support.command import until
from tests.support.faults import copies
from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl

ROWS = read_jsonl(ARTIFACTS)
BODY = {"artifacts": ROWS, "domain": "scientific", "corpus": "papers"}


def submit(served, rows=ROWS, **options):
    return served.client.submit("scientific", rows, corpus="papers", options=options)


def exported(served, batch_id, form="trajectories"):
    return [json.loads(line) for line in b"".join(served.client.export(batch_id, form)).splitlines()]


def stall(served):
    async def never(body):
        await asyncio.sleep(600)

    served.model.intercept = never


def test_a_batch_gives_what_run_gives_with_its_usage_and_cost(served, backtrail):
    accepted = served.http.post("/v1/batches", json=BODY)
    assert (accepted.status_code, accepted.json()["counts"]["total"]) == (202, 6)
    events = served.http.get(f"{accepted.headers['Location']}/events")
    status = json.loads(events.text.strip().rpartition("data: ")[2])
    assert events.headers["content-type"].startswith("text/event-stream")
    assert (status["state"], status["counts"]["kept"], status["problem"]) == ("completed", 6, None)
    usage = status["usage"]
    assert usage == status["spent"]
    assert usage["calls"] == len(served.model.bodies)
    assert status["cost"] == pytest.approx((usage["calls"] * (6 * 2 + 4) + 8 * usage["completion_tokens"]) / 1e6)

    assert backtrail.run().returncode == 0
    for form in ("trajectories", "sft"):
        expected = read_jsonl(backtrail.out / f"{form}.jsonl")
        assert list(map(comparable, exported(served, status["id"], form))) == list(map(comparable, expected))

    again = served.client.wait(submit(served).id)
    assert (again.usage.calls, again.spent.calls, again.cost) == (usage["calls"], 0, 0)
    assert len({trajectory.id for trajectory in served.client.trajectories()}) == 12


def test_the_same_key_gives_the_same_batch_even_at_once_and_only_for_the_same_request(served):
    def post(body):
        return served.http.post("/v1/batches", json=body, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(post, [BODY] * 6))
    assert {(reply.status_code, reply.json()["id"]) for reply in replies} == {(202, replies[0].json()["id"])}
    assert len(list(served.client.batches())) == 1
    assert [post(BODY | change).status_code for change in ({"artifacts": ROWS[:1]}, {"limit": 1})] == [409, 409]


def test_a_large_upload_is_read_by_workers_and_each_bad_record_is_named(served):
    rows = [row | {"references": []} for row in copies(ROWS, 450)]
    lines = [*map(json.dumps, rows[:420]), "{broken", json.dumps(rows[3]), *map(json.dumps, rows[420:])]
    files = {"file": ("../papers.JSONL.gz", gzip.compress("\r\n".join(lines).encode()))}
    form = {"domain": "Scientific", "corpus": "papers", "options": '{"candidates": 1}'}
    accepted = served.http.post("/v1/batches", data=form, files=files).json()
    status = served.client.wait(accepted["id"])
    assert (status.artifacts, status.counts.total, status.counts.rejected, status.bad_records) == (450, 450, 450, 2)
    broken, repeated = served.client.bad_records(status.id)
    assert (broken.line, repeated.line, "already used" in repeated.cause) == (421, 422, True)
    listed = [trajectory.artifact_id for trajectory in served.client.trajectories(status.id)]
    assert listed == [t["artifact_id"] for t in exported(served, status.id)] == [row["id"] for row in rows]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"domain": "cooking"}, 422, "unknown domain"),
        ({"corpus": str(CORPUS)}, 422, "no corpus is named"),
        ({"corpus": "../names/papers"}, 422, "no corpus is named"),
        ({"corpus": None}, 422, "corpus: name one"),
        ({"options": {"llm_base_url": "http://127.0.0.1:1"}}, 422, "options.llm_base_url: unknown key"),
        ({"options": {"candidates": 0}}, 422, "options.candidates"),
        ({"artifacts": []}, 422, "artifacts: give at least one"),
        ({"artifacts": str(ARTIFACTS)}, 422, "artifacts: must be a list"),
        ({"artifacts": [{"id": "x"}]}, 422, "artifacts:1: related_work"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause_and_leaves_no_batch(served, change, status, cause):
    reply = served.http.post("/v1/batches", json=BODY | change)
    assert (reply.status_code, cause in reply.json()["error"]["message"]) == (status, True)
    assert list(served.client.batches()) == []


def test_a_body_that_is_cut_short_makes_no_batch(served):
    reply = served.http.post("/v1/batches", content=json.dumps(BODY)[:-1], headers={"Content-Type": "application/json"})
    assert (reply.status_code, list(served.client.batches())) == (400, [])


def test_nul_is_dropped_from_a_record_and_a_lone_surrogate_fails_only_its_own(served):
    rows = [ROWS[0] | {"id": "a\x00b", "title": "\x00" + ROWS[0]["title"]}, ROWS[1] | {"title": "\ud800"}]
    body = json.dumps(BODY | {"artifacts": rows})
    accepted = served.http.post("/v1/batches", content=body, headers={"Content-Type": "application/json"})
    status = served.client.wait(accepted.json()["id"])
    assert [t.status for t in served.client.trajectories(artifact_id="ab")] == ["kept", "kept"]
    assert [bad.line for bad in served.client.bad_records(status.id)] == [2]
    for odd in ("%00", "%ED%A0%80"):
        assert served.http.get(f"/v1/trajectories?artifact_id={odd}&batch={odd}&reason={odd}").json()["items"] == []
        assert [served.http.get(f"/v1/{kind}/{odd}").status_code for kind in ("batches", "trajectories")] == [404, 404]


def test_cancel_stops_the_calls_and_retry_goes_on(served):
    stall(served)
    batch = submit(served)
    until(lambda: served.model.bodies)
    cancelled = served.client.cancel(batch.id)
    assert (cancelled.state, cancelled.counts.pending) == ("cancelled", 6)
    until(lambda: "backtrail_worker_calls_in_flight 0.0" in served.http.get("/metrics").text)
    served.model.intercept = None
    assert served.client.retry(batch.id).state == "running"
    assert served.client.wait(batch.id).counts.kept == 6
    assert served.client.cancel(batch.id).state == "completed"


def test_retry_mends_what_failed_and_filters_find_it(served):
    async def refusing(body):
        return web.Response(status=400, text="no\x00") if ROWS[1]["title"] in body["messages"][0]["content"] else None

    served.model.intercept = refusing
    batch = served.client.wait(submit(served, verification={"floors": {"claim": 0.4}}).id)
    assert (batch.counts.failed, batch.counts.kept, batch.options.verification.threshold) == (2, 4, 0.6)

    def found(**filters):
        return [trajectory.artifact_id for trajectory in served.client.trajectories(**filters)]

    assert found(status="failed") == found(reason="anchor_failed") == [ROWS[1]["id"]] * 2
    assert (len(found(min_score=0.5)), found(min_score=1), len(found(domain="scientific"))) == (4, [], 6)
    assert found(reason="%") == found(domain="legal") == []
    served.model.intercept = None
    served.client.retry(batch.id)
    assert served.client.wait(batch.id).counts.kept == 6
    entries = [json.loads(line) for line in served.log.read_text().splitlines()]
    assert {"failed", "done"} == {
        entry["result"] for entry in entries if entry.get("batch") == batch.id and "result" in entry
    }


def test_what_is_deleted_leaves_counts_lists_and_exports(served):
    batch = served.client.wait(submit(served).id)
    gone, *rest = served.client.trajectories(batch.id)
    assert served.client.trajectory(gone.id) == gone
    served.client.delete_trajectory(gone.id)
    assert served.client.status(batch.id).counts.total == 5
    assert [sample["id"] for sample in exported(served, batch.id, "sft")] == [trajectory.id for trajectory in rest]
    with pytest.raises(ConflictError, match=batch.id):
        served.client.delete_corpus("papers")

    served.client.delete(batch.id)
    for reading in (lambda: served.client.status(batch.id), lambda: served.client.trajectory(rest[0].id)):
        with pytest.raises(NotFoundError):
            reading()
    assert served.client.wait(submit(served).id).spent.calls == batch.usage.calls


def test_batches_are_paged_newest_first(served):
    made = [submit(served, [ROWS[0] | {"references": []}]).id for _ in range(3)]
    first = served.http.get("/v1/batches?limit=2").json()
    second = served.http.get(f"/v1/batches?limit=2&cursor={first['next_cursor']}").json()
    assert ([batch["id"] for batch in first["items"] + second["items"]], second["next_cursor"]) == (made[::-1], None)
    assert served.http.get("/v1/batches?cursor=nonsense").status_code == 422
