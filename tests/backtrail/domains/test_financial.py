import gzip
import json
import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.domains.parts import split_parts
from backtrail.formats.blocks import Block
from backtrail.records.artifact import BadRecord
from backtrail.text.overlap import copied_share, grams
from backtrail_reconstruction.changes import find_change
from tests.support import documents as d
from tests.support.pipeline import read

POINTER = "<p>This is incorporated by reference to the Annual Report.</p>"
TITLE = "<p><b>Management's Discussion and Analysis</b></p>"
REPORT = (
    f"<html><p>A letter.</p>{TITLE}{d.DISCUSSION * 2}<p><b>Report of Independent Auditors</b></p>{d.STATEMENTS}</html>"
)


def submission(*documents):
    bodies = "".join(f"<DOCUMENT>\n<TYPE>{kind}\n<TEXT>\n{text}\n</TEXT>\n</DOCUMENT>\n" for kind, text in documents)
    return f"<SEC-HEADER>\nACCESSION NUMBER: 01-2\nFILED AS OF DATE: 20240201\n</SEC-HEADER>\n{bodies}"


def plain(html):
    return re.sub("<[^>]*>", " ", re.sub("</p>|</tr>", "\n", html.replace("\n", " ")))


RECORD = {"cik": 1, "year": "2023", "section_7": plain(d.DISCUSSION), "section_8": plain(d.STATEMENTS)}
FORMS = {
    "k.htm": d.filing(),
    "k.html.gz": gzip.compress(d.filing().encode()),
    "full.txt": submission(("10-K", d.filing()), ("GRAPHIC", "begin 644 x.jpg")),
    "exhibit.txt": submission(("10-K", d.filing(POINTER, "")), ("EX-13", REPORT)),
    "record.jsonl": json.dumps(RECORD),
}


@pytest.mark.parametrize("name", FORMS)
def test_item_7_is_the_artifact_and_the_rest_is_its_corpus(tmp_path, name):
    ((_, artifact),) = read("financial", d.write(tmp_path, {name: FORMS[name]}) / name)
    rest = " ".join(document.text for document in artifact.documents)
    assert (artifact.text[:19], artifact.text[-13:]) == ("Net sales\n\nSECRETLY", "under review.")
    assert ("SECRETLY" in rest, "selling a warehouse" in rest, "2023" in artifact.context) == (False, True, True)


def test_a_table_keeps_its_columns_and_its_unit(tmp_path):
    ((_, artifact),) = read("financial", d.write(tmp_path, {"k.htm": d.filing()}) / "k.htm")
    table = next(document for document in artifact.documents if "Net sales" in document.text)
    expected = ["(In millions, except per share amounts)", "|  | 2023 | 2022 |", "| Net sales | $4,512 | $4,011 |"]
    assert table.text.splitlines()[:3] == expected
    assert table.id in {artifact.references[cue.references[0]].key for cue in artifact.cues if cue.section == 0}
    change = find_change(table.text, "cost of goods")
    assert (change.new, change.period, change.expression) == ("$3,100 million", "2023", "(3100 - 2870) / 2870 * 100")
    assert find_change(table.text, "per share").label != "per share"
    assert find_change(table.text.partition("\n")[2], "net sales") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (d.filing(POINTER), "incorporated by reference"),
        (d.filing().replace("10-K", "10-Q"), "Form 10-Q"),
        ("<p>Hi", "no Item 7"),
    ],
)
def test_a_file_without_item_7_says_why(tmp_path, text, cause):
    (bad,) = read("financial", d.write(tmp_path, {"k.htm": text}) / "k.htm")
    assert cause in bad.cause


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 150)), max_size=30))
def test_splitting_loses_no_paragraph_and_keeps_parts_small(shape):
    blocks = [
        Block("heading", f"H{at}", level) if level else Block("paragraph", f"p{at} " * size)
        for at, (level, size) in enumerate(shape)
    ]
    parts = [[word for s in part for word in s.text.split() if word[0] == "p"] for part in split_parts(blocks, 200)]
    assert [word for part in parts for word in part] == [w for b in blocks if not b.level for w in b.text.split()]
    assert all(len(part) <= 214 for part in parts)


def test_the_real_filings(data):
    manifest = {
        row["file"]: row for row in map(json.loads, (data / "financial-manifest.jsonl").read_text().splitlines())
    }
    filings, causes = defaultdict(list), {}
    for item in read("financial", data / "financial"):
        if isinstance(item, BadRecord):
            causes[item.file.rpartition("/")[2]] = "incorporated by reference" in item.cause
        else:
            filings[item[0].file.rpartition("/")[2]].append(item[1])
    assert (causes, len(filings)) == ({"ibm-2024.html.gz": True, "medicis-1999.html.gz": True}, 9)
    for name, parts in filings.items():
        text = " ".join(part.text for part in parts)
        if not manifest[name]["item7_by_reference"]:
            assert 0.8 < len(text.replace("|", " ").split()) / manifest[name]["item7_words_approx"] < 1.15, name
        assert copied_share(text, grams(*(document.text for document in parts[0].documents))) < 0.5, name
