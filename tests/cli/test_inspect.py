import json

from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl, write_jsonl


def recovered(backtrail, artifacts, corpus):
    done = backtrail("inspect", artifacts, "--domain", "scientific", "--corpus", corpus, "--json")
    assert done.returncode == 0
    return {(artifact["id"], found["id"]) for artifact in json.loads(done.stdout) for found in artifact["evidence"]}


def test_inspect_shows_what_was_read_and_calls_no_model(backtrail, server):
    arguments = ("inspect", ARTIFACTS, "--domain", "scientific", "--corpus", CORPUS)
    listed = json.loads(backtrail(*arguments, "--json", BACKTRAIL_LLM_BASE_URL=server.url).stdout)
    assert [{cue["kind"] for cue in artifact["cues"]} for artifact in listed] == [
        {"key"},
        {"author_year"},
        {"numbered"},
    ]
    assert [len(artifact["evidence"]) for artifact in listed] == [8, 8, 8]
    assert {"id", "domain", "text", "context", "cues", "evidence", "documents"} <= listed[0].keys()
    assert backtrail(*arguments).stdout.count("8 found in the corpus") == 3
    assert server.bodies == []


def test_real_citations_are_recovered_and_none_is_invented(backtrail, data, tmp_path):
    artifacts, corpus = data / "scientific/artifacts.jsonl", data / "scientific/corpus.jsonl"
    key = {(row["id"], cited) for row in read_jsonl(data / "scientific/cited.jsonl") for cited in row["cited"]}
    found = recovered(backtrail, artifacts, corpus)
    assert len(found & key) >= 0.97 * len(key)
    assert found <= key

    removed = set(sorted({cited for _, cited in key})[::2])
    thinned = write_jsonl(tmp_path / "thinned.jsonl", [row for row in read_jsonl(corpus) if row["id"] not in removed])
    assert recovered(backtrail, artifacts, thinned) == {pair for pair in found if pair[1] not in removed}
