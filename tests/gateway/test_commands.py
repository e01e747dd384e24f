import json

from deploy.compose import free_port
from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl


def test_submit_status_and_export_from_files(served, tmp_path):
    backtrail = served.command
    job = ("submit", ARTIFACTS, "--domain", "scientific", "--corpus", CORPUS, "--candidates", 1, "--limit", 2)
    submitted = backtrail(*job, "--wait", BACKTRAIL_VERIFICATION__FLOORS__CLAIM="0.25")
    batch = submitted.stdout.strip()
    assert (submitted.returncode, "completed: 2 kept" in submitted.stderr) == (0, True)
    status = json.loads(backtrail("status", batch, "--json").stdout)
    assert (status["counts"]["kept"], status["options"]["verification"]["floors"]["claim"]) == (2, 0.25)
    assert batch in backtrail("status").stdout
    assert [backtrail(verb, batch).stdout.partition(":")[0] for verb in ("cancel", "retry")] == ["completed"] * 2

    out = tmp_path / "out"
    assert backtrail("export", batch, "--out", out).returncode == 0
    assert json.loads((out / "summary.json").read_text())["usage"] == status["usage"]
    assert "Backtrail report" in (out / "report.html").read_text()
    assert backtrail("export", batch, "--format", "sft").stdout == (out / "sft.jsonl").read_text()
    assert len(read_jsonl(out / "trajectories.jsonl")) == 2
    (out / "sft.jsonl").write_text("mine")
    assert (backtrail("export", batch, "--out", out).returncode, (out / "sft.jsonl").read_text()) == (2, "mine")


def test_each_mistake_is_one_line(served):
    for done, status, cause in (
        (served.command("status", "absent"), 2, "no batch 'absent'"),
        (served.command("status", BACKTRAIL_API_KEY="wrong"), 2, "401"),
        (served.command("status", "--url", f"http://me:hunter2@127.0.0.1:{free_port()}"), 1, "gateway at http://127"),
    ):
        assert (done.returncode, len(done.stderr.splitlines()), cause in done.stderr) == (status, 1, True)


def test_a_run_in_the_same_store_is_listed_and_left_to_its_command(served, tmp_path):
    served.command.out = tmp_path / "out"
    assert served.command.run("--limit", 1).returncode == 0
    (batch,) = served.client.batches()
    assert (batch.origin, batch.counts.kept) == ("run", 2)
    assert served.http.post(f"/v1/batches/{batch.id}/retry").status_code == 409
