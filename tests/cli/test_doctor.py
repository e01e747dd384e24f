import json

from deploy.compose import free_port
from tests.support.pipeline import CORPUS
from tests.support.server import completion


def findings(done):
    return {finding["check"]: finding for finding in json.loads(done.stdout)}


def test_each_broken_part_is_named_with_its_remedy_and_no_password(backtrail):
    version = backtrail("index", CORPUS, "--name", "papers").stdout.split()[-1]
    (backtrail.folder / "home/indexes" / version / "meta.json").write_text("{")
    nowhere = f"me:hunter2@127.0.0.1:{free_port()}"
    urls = {"DATABASE": "postgresql", "REDIS": "redis", "TOOLS": "http", "LLM_BASE": "http"}
    done = backtrail(
        "doctor", "--json", **{f"BACKTRAIL_{name}_URL": f"{kind}://{nowhere}" for name, kind in urls.items()}
    )
    failed = {check for check, found in findings(done).items() if found["verdict"] == "fail" and found["remedy"]}
    assert (done.returncode, failed) == (1, {"store", "queue", "index papers", "tools", "model"})
    assert "hunter2" not in done.stdout + done.stderr


def test_what_a_server_only_pretends_to_support_is_found_out(backtrail, server):
    async def says_yes(body):
        return completion("Yes")

    server.intercept = says_yes
    found = findings(backtrail("doctor", "--json", "--base-url", server.url))
    checks = ("replies", "cut-off replies are marked", "JSON schemas", "logprobs", "over-long prompts are refused")
    assert [found[f"model: {check}"]["verdict"] for check in checks] == ["ok", "fail", "warn", "warn", "warn"]
