import pytest


@pytest.mark.parametrize("capable", [False, True], ids=["piecewise", "whole"])
def test_no_real_artifact_fails_or_trips_a_gate_that_the_agent_should_keep_to(backtrail, server, data, capable):
    server.script.capable = capable
    folder = data / "scientific"
    done = backtrail.run("--candidates", 1, artifacts=folder / "artifacts.jsonl", corpus=folder / "corpus.jsonl")
    summary = backtrail.summary()
    assert (done.returncode, summary["artifacts"], summary["failed"]) == (0, 57, 0)
    leaks = {"artifact_leak", "task_leak", "unseen_name", "unshown_id", "later_evidence", "malformed_call"}
    assert not leaks & summary["reasons"].keys()
    assert summary["kept"] >= 40
