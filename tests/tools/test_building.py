import csv
import gzip
import io
import json
import tarfile

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from backtrail.errors import InputError
from backtrail.formats import sheets
from backtrail.formats.sources import entries_of
from backtrail.records.document import Scope
from backtrail_tools import passages
from backtrail_tools.building import Recipe, index_of
from backtrail_tools.index import Index
from backtrail_tools.toolbox import Toolbox
from tests.support.pipeline import write_jsonl

ROWS = [{"id": f"d{n}", "title": f"River {n}", "text": f'Water, "deep" water\tflows at mark{n}.'} for n in range(450)]


def built(path, progress=None):
    return index_of(entries_of([path]), path.parent / "indexes", Recipe(), progress)


def search_r1(folder):
    return write_jsonl(folder / "a.jsonl", [{"id": r["id"], "contents": f'"{r["title"]}"\n{r["text"]}'} for r in ROWS])


def zipped(folder):
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(search_r1(folder).read_bytes()))
    return folder / "a.jsonl.gz"


def tar_under_its_members_name(folder):
    with tarfile.open(folder / "wiki.jsonl.gz", "w:gz") as archive:
        archive.add(search_r1(folder), "data/dump.jsonl")
    return folder / "wiki.jsonl.gz"


def beir(folder):
    (folder / "set/qrels").mkdir(parents=True)
    write_jsonl(folder / "set/corpus.jsonl", [{"_id": r["id"], "title": r["title"], "text": r["text"]} for r in ROWS])
    write_jsonl(folder / "set/queries.jsonl", [{"_id": "q1", "text": "what flows at mark7"}])
    (folder / "set/qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq1\td7\t1\n")
    return folder / "set"


def tsv(folder):
    with (folder / "a.tsv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["id", "text", "title"], delimiter="\t")
        table.writeheader()
        table.writerows(ROWS)
    return folder / "a.tsv"


def as_parquet(folder):
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), folder / "a.parquet")
    return folder / "a.parquet"


@pytest.mark.parametrize("save", [search_r1, zipped, tar_under_its_members_name, beir, tsv, as_parquet])
def test_every_kind_of_corpus_gives_the_same_documents(tmp_path, save):
    shares = []
    index = built(save(tmp_path), lambda stage, count, share: shares.append(share))
    assert (index.manifest.documents, index.manifest.skipped) == (len(ROWS), 0)
    (hit,) = (index.passage(match.row) for match in index.ranked("mark7", None, 5))
    assert (hit.id, hit.title, hit.text) == ("d7", "River 7", 'Water, "deep" water flows at mark7.')
    assert 0 < shares[0] <= shares[1] <= shares[2] == 1


def test_a_streamed_table_reads_as_a_small_one_and_a_bad_byte_costs_one_row(tmp_path, monkeypatch):
    content = tsv(tmp_path).read_bytes()
    whole = list(sheets.csv_records(io.BytesIO(content), "a"))
    monkeypatch.setattr(sheets, "MAX_SAVED_BYTES", 10)
    *streamed, bad = sheets.csv_records(io.BytesIO(content + b"x\t\xff\tT\n"), "a")
    assert (streamed, bad.cause) == (whole, "is not UTF-8")


def test_an_index_is_named_by_its_content_and_reports_what_it_skipped(tmp_path):
    rows = [ROWS[0], ROWS[0] | {"text": "other"}, {"title": "No id"}, {"id": "t", "title": "Only", "story": "x"}]
    corpus = write_jsonl(tmp_path / "c.jsonl", [*rows, {"id": "u", "title": "Only a title", "text": ""}])
    first = built(corpus)
    assert [bad.line for bad in first.manifest.bad_records] == [2, 3, 4]
    assert "'d0' is already used" in first.manifest.bad_records[0].cause
    assert built(corpus).version == first.version
    assert built(write_jsonl(corpus, ROWS[1:2])).version != first.version
    assert Index.at(first.folder).with_id("d0").text.startswith("Water")
    with pytest.raises(InputError, match="no document in the corpus"):
        built(write_jsonl(corpus, [{"name": "x"}]))
    assert not list(first.folder.parent.glob("*.building"))


async def test_an_id_that_cannot_be_cited_is_found_by_anyone_but_an_agent(tmp_path):
    tools = Toolbox(built(write_jsonl(tmp_path / "c.jsonl", [ROWS[0] | {"id": "<dbpedia:River>"}])))
    found = [await tools.search(["river"], Scope(citable=citable), 3) for citable in (False, True)]
    assert ([len(hits) for (hits,) in found], tools.index.manifest.uncitable) == ([1, 0], 1)


def test_opening_an_index_writes_nothing_beside_it(tmp_path):
    folder = built(search_r1(tmp_path)).folder
    for lock in folder.glob(".*"):
        lock.unlink()
    before = sorted(folder.iterdir())
    assert Index.at(folder).with_id("d1")
    assert sorted(folder.iterdir()) == before


def test_a_later_format_is_refused(tmp_path):
    manifest = built(search_r1(tmp_path)).folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99, "new": 1}))
    with pytest.raises(InputError, match="later version"):
        Index.at(manifest.parent)


@given(
    st.lists(st.sampled_from(["word ", "End. ", "x" * 700, "法院。", "文" * 90, "\n"]), max_size=60), st.integers(1, 30)
)
def test_passages_cover_the_text_and_none_is_long_or_empty(pieces, times):
    text = "".join(pieces) * times
    spans = list(passages.spans(text))
    assert "".join(text[start:end] for start, end in spans) == text
    assert all(0 < end - start <= 2 * passages.PASSAGE_CHARACTERS for start, end in spans) or not text
