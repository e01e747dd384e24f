"""The contract, against the small engine's service or, with BACKTRAIL_TEST_LLM_URL, against any server."""

import json
import os
import sys

import httpx
import psutil
import pytest

from backtrail.llm.contract import CLAUSES
from backtrail.llm.replicas import connect
from backtrail.llm.server import Endpoint
from tests.support.command import Command, until
from tests.support.fuzzing import server_errors
from tests.support.pipeline import ROOT
from tests.support.tiny import save_tiny

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 3}
ENGINE = f"""#!{sys.executable}
import json, os, sys, threading
sys.path.insert(0, {str(ROOT)!r})
from tests.support.server import ModelServer
open("started.json", "w").write(json.dumps({{"pid": os.getpid(), "argv": sys.argv[1:], "env": dict(os.environ)}}))
server = ModelServer()
server.stop()
server.port = int(sys.argv[sys.argv.index("--port") + 1])
server.start()
threading.Event().wait()
"""


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    if url := os.environ.get("BACKTRAIL_TEST_LLM_URL"):
        yield Endpoint(url, api_key=os.environ.get("BACKTRAIL_TEST_LLM_API_KEY"))
        return
    command = Command(tmp_path_factory.mktemp("inference"), None)
    with command.serving("serve", "inference", "--engine", "small", "--model", MODEL, BACKTRAIL_API_KEY="k") as (
        url,
        _,
    ):
        yield Endpoint(url, api_key="k")


@pytest.mark.parametrize("clause", CLAUSES, ids=lambda clause: clause.name)
async def test_contract(endpoint, clause):
    async with connect(endpoint) as backend:
        assert await clause.check(backend)


def test_the_small_engine_refuses_what_it_would_ignore_and_never_fails(backtrail, tmp_path):
    serving = ("serve", "inference", "--engine", "small", "--model", save_tiny(tmp_path / "tiny", "llama"))
    with backtrail.serving(*serving, BACKTRAIL_LLM_CONTEXT_TOKENS="128") as (url, _):
        chat = f"{url}/v1/chat/completions"
        changes = ({}, {"temperature": 1e-40}, {"top_k": 5}, {"model": "other"}, {"tools": []})
        assert [httpx.post(chat, json=HELLO | change).status_code for change in changes] == [200, 200, 400, 404, 422]
        assert httpx.post(chat, json=HELLO | {"stream": True}).text.endswith("data: [DONE]\n\n")
        assert server_errors(url, None, tmp_path) == ""


@pytest.mark.parametrize(
    ("engine", "flag"), [("vllm", "--enable-prompt-tokens-details"), ("sglang", "--enable-cache-report")]
)
def test_an_installed_engine_is_started_guarded_and_never_left_behind(backtrail, tmp_path, engine, flag):
    (tmp_path / engine).write_text(ENGINE)
    (tmp_path / engine).chmod(0o755)
    variables = {"PATH": str(tmp_path), "BACKTRAIL_API_KEY": "sesame"}
    with backtrail.serving("serve", "inference", "--model", "m", **variables) as (url, process):
        started = json.loads((tmp_path / "started.json").read_text())
        assert {flag, "m", "127.0.0.1"} <= set(started["argv"])
        assert (started["env"]["VLLM_NO_USAGE_STATS"], "sesame" in json.dumps(started)) == ("1", False)
        image = {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]}
        with httpx.Client(base_url=url, auth=("", "sesame")) as http:
            replies = [http.post("/v1/chat/completions", json=body) for body in (HELLO | {"n": 1}, image)]
            assert [reply.status_code for reply in (*replies, http.get("/props"))] == [200, 422, 404]
        child = psutil.Process(started["pid"])
        process.kill()
        until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
