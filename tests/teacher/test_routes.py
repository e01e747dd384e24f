"""The service as a process, over HTTP."""

import asyncio
import http.client
import json
import re
from urllib.parse import urlsplit

import pytest

from backtrail.client import teacher as client
from backtrail.client.teacher import AsyncTeacher, Teacher
from backtrail.errors import InputError, ServiceError
from deploy.compose import free_port
from tests.support.pipeline import write_jsonl
from tests.support.teacher import PARTIAL, QUESTION, SUFFICIENT, USELESS, Reader, group, plain, serving

GROUPS = "/v1/teacher/groups"
KEYS = {"answer", "em", "searches", "status", "p_insufficient", "teacher_answer", "reward", "advantage", "error"}
HIT = group(plain(answer="Blue Danube"), plain())


def call(url, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    content = json.dumps(body) if isinstance(body, dict) else body
    try:
        connection.request(
            "GET" if body is None else "POST", path, content, {"Content-Type": "application/json"} | headers
        )
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    return response.status, json.loads(text) if text.startswith("{") else text


def test_every_rollout_has_every_key_and_is_stored_and_counted(backtrail, server):
    server.script = Reader()
    odd = {"text": "\ud800\x00<answer>\ud800</answer>", "observation_spans": []}
    with serving(backtrail) as (url, _):
        status, reply = call(url, GROUPS, {"groups": [group(plain(SUFFICIENT), plain(SUFFICIENT), odd), HIT]})
        _, audit = call(url, "/v1/teacher/audit?limit=1")
        _, earlier = call(url, f"/v1/teacher/audit?cursor={audit['next_cursor']}")
        _, policies = call(url, "/v1/teacher/policies")
        metrics = dict(re.findall(r"(?m)^backtrail_teacher_(\S+) (\S+)", call(url, "/metrics")[1]))
    assert status == 200
    assert all(rollout.keys() >= KEYS for scored in reply["groups"] for rollout in scored["rollouts"])
    assert [record["group"] for record in earlier["items"] + audit["items"]] == reply["groups"]
    assert [entry["id"] for entry in policies["items"] if entry["in_use"]] == [reply["policy"]]
    assert earlier["items"][0]["policy"] == reply["policy"]
    assert SUFFICIENT in backtrail("call", earlier["items"][0]["calls"][0][0]).stdout
    counts = [
        'groups_total{fallback="true"}',
        'rollouts_total{status="S"}',
        'rollouts_total{status="I"}',
        "calls_total",
    ]
    assert [float(metrics[name]) for name in [*counts, "cache_hits_total"]] == [1, 2, 1, 2, 2]

    server.bodies.clear()
    with serving(backtrail) as (url, _):
        again = Teacher(url).score_groups([group(plain(SUFFICIENT))])
    assert (again.policy, again.groups[0].rollouts[0].reward, server.bodies) == (reply["policy"], 0.2, [])


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ({"groups": []}, 422, "groups"),
        ({"groups": [group()]}, 422, "groups.0.rollouts"),
        ({"groups": [group(plain(), references=[" "])]}, 422, "groups.0.references: is empty"),
        ({"groups": [group({"text": "x", "observation_spans": [[0, 9]]})]}, 422, "observation_spans must lie"),
        ({"groups": [group({"text": "<information>x</information>"})]}, 422, "trust_text"),
        ({"groups": [HIT], "corpus": "../../etc"}, 422, "no corpus is named"),
        ({"groups": [HIT], "trust": True}, 422, "trust: unknown key"),
        ("{", 400, "not valid JSON"),
        ("[" * 100_000, 400, "parsing the body"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_request_is_told_the_cause(teacher_url, body, status, said):
    answered, reply = call(teacher_url, GROUPS, body)
    assert answered == status
    assert said in reply["error"]["message"]


def test_an_oversized_body_is_refused_whether_or_not_it_says_its_length(teacher_url):
    assert call(teacher_url, GROUPS, "", **{"Content-Length": str(2**30)})[0] == 413
    status, reply = call(teacher_url, GROUPS, iter([b" " * 2**20] * 129))
    assert (status, "128 MiB" in reply["error"]["message"]) == (413, True)


def test_the_openapi_examples_work(teacher_url):
    paths = call(teacher_url, "/openapi.json")[1]["paths"]
    for path in (GROUPS, "/v1/teacher/rollouts"):
        (example,) = paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]["examples"]
        assert call(teacher_url, path, example)[0] == 200


def test_a_page_on_another_origin_cannot_drive_a_local_server(teacher_url):
    assert call(teacher_url, GROUPS, {"groups": [HIT]}, Origin="http://pages.example")[0] == 403
    assert call(teacher_url, "/v1/teacher/audit", Host="pages.example")[0] == 403


def test_a_key_guards_the_routes_and_is_needed_beyond_loopback(backtrail):
    refused = backtrail("serve", "--host", "0.0.0.0")
    assert (refused.returncode, "BACKTRAIL_API_KEY" in refused.stderr) == (2, True)
    with serving(backtrail, BACKTRAIL_API_KEY="sesame") as (url, _):
        assert [call(url, path)[0] for path in ("/health", "/metrics", "/v1/teacher/audit")] == [200, 401, 401]
        with pytest.raises(InputError, match="401"):
            Teacher(url, "wrong").score_groups([HIT])
        for teacher in (Teacher(url, "sesame"), Teacher(url.replace("//", "//trainer:sesame@"))):
            assert teacher.score_groups([HIT]).groups[0].rollouts[0].reward == 1


def test_the_server_starts_before_its_model_and_recovers_with_it(backtrail, server):
    server.script = Reader()
    server.stop()
    with serving(backtrail) as (url, _):
        hit, missed = Teacher(url).score_groups([HIT, group(plain(SUFFICIENT))]).groups
        assert (hit.rollouts[0].reward, missed.rollouts[0].reward) == (1, None)
        assert "cannot reach" in missed.rollouts[0].error
        assert "cannot reach" in call(url, "/health")[1]["problem"]
        server.start()
        assert Teacher(url).score_rollout(QUESTION, ["Blue Danube"], plain(SUFFICIENT)).reward == 0.2


def test_flat_text_is_checked_in_a_corpus_that_was_indexed_by_name(backtrail, server, tmp_path):
    server.script = Reader()
    assert (
        backtrail("index", write_jsonl(tmp_path / "c.jsonl", [{"id": 1, "text": PARTIAL}]), "--name", "wiki").returncode
        == 0
    )
    sent = group(*({"text": f"<information>{block}</information>"} for block in (PARTIAL, SUFFICIENT)))
    with serving(backtrail) as (url, _):
        (scored,) = Teacher(url, corpus="wiki").score_groups([sent]).groups
    assert [rollout.status for rollout in scored.rollouts] == ["S", "I"]


async def test_the_client_splits_a_large_step_and_blocks_safely_inside_a_loop(teacher_url, monkeypatch):
    groups = [group(plain(SUFFICIENT), plain(USELESS)) | {"id": str(n)} for n in range(5)]
    whole = await AsyncTeacher(teacher_url).score_groups(groups)
    monkeypatch.setattr(client, "_PART_BYTES", 400)
    assert Teacher(teacher_url).score_groups(groups).groups == whole.groups
    with pytest.raises(ServiceError):
        await asyncio.wait_for(
            AsyncTeacher(f"http://127.0.0.1:{free_port()}", retry_seconds=0.1).score_groups(groups), 60
        )
