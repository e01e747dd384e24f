"""A mistake gets one clear line, exit status 2, and costs no model call."""

import pytest

from tests.support.pipeline import ARTIFACTS, CORPUS


def assert_refused(done, server, *fragments):
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert all(fragment in line for fragment in ("error: ", *fragments)), line
    assert server.bodies == []


@pytest.mark.parametrize(
    ("more", "options", "said"),
    [
        ([], {"artifacts": "absent.jsonl"}, "absent.jsonl: no such file"),
        ([], {"corpus": "absent.jsonl"}, "absent.jsonl: no such file"),
        ([], {"artifacts": CORPUS}, "corpus.jsonl:1: related_work"),
        (["--domain", "poetry"], {}, "choose from: financial, general, legal, scientific"),
        (["--model", "absent"], {}, "it serves: scripted"),
        (["--base-url", "localhost:8000"], {}, "http://HOST:PORT/v1"),
        (["--method", "backward"], {}, "method"),
        (["--config", "absent.toml"], {}, "absent.toml"),
        (["--out", ARTIFACTS], {}, "not a folder"),
        ([], {"BACKTRAIL_LLM_BASEURL": "x"}, "BACKTRAIL_LLM_BASEURL: unknown setting"),
        ([], {"BACKTRAIL_LLM_CONTEXT_TOKENS": "2048"}, "at least 4096"),
    ],
)
def test_a_wrong_argument_is_named(backtrail, server, more, options, said):
    assert_refused(backtrail.run(*more, **options), server, said)


def test_a_wrong_url_is_named(backtrail, server):
    assert_refused(backtrail.run("--base-url", f"{server.url}/wrong"), server, "404", "check the URL")
    server.stop()
    assert_refused(backtrail.run(), server, "cannot reach", server.url)
    server.start()


def test_a_wrong_local_model_is_named(backtrail, server):
    backtrail.url = None
    assert_refused(backtrail.run("--model", "no/such-model", HF_HUB_OFFLINE="1"), server, "'no/such-model'")


@pytest.mark.parametrize("name", ["sft.jsonl", "report.html", ".backtrail.json"])
def test_a_file_that_the_run_did_not_write_is_not_overwritten(backtrail, server, name):
    backtrail.out.mkdir()
    (backtrail.out / name).write_text("mine")
    assert_refused(backtrail.run(), server, name)
    assert [(file.name, file.read_text()) for file in backtrail.out.iterdir()] == [(name, "mine")]


def test_neither_an_edited_result_nor_another_jobs_results_are_overwritten(backtrail, server):
    backtrail.out.mkdir()
    (backtrail.out / "notes.txt").write_text("mine")
    assert backtrail.run("--limit", 1).returncode == 0
    server.bodies.clear()
    assert_refused(backtrail.run("--method", "forward"), server, "another method")
    (backtrail.out / "sft.jsonl").write_text("curated")
    assert_refused(backtrail.run("--limit", 1), server, "sft.jsonl", "edited")
    assert (backtrail.out / "sft.jsonl").read_text() == "curated"
    assert (backtrail.out / "notes.txt").read_text() == "mine"
