import csv
import gzip
import io
import json
import tarfile
import zipfile
from datetime import date

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from backtrail.formats.grid import Cell, table_blocks
from backtrail.formats.html import html_blocks, parse_html
from backtrail.formats.plain import plain_blocks
from backtrail.formats.sheets import csv_records, xlsx_records
from backtrail.records.artifact import BadRecord
from tests.support import documents as d
from tests.support.pipeline import ARTIFACTS, read, read_jsonl

ROWS = [row | {"id": n, "date": "2024-03-05"} for n, row in enumerate(read_jsonl(ARTIFACTS), 1)]
KEYS = ("id", "title", "abstract", "date", "related_work", "references")


def table(dump=json.dumps, day="2024-03-05"):
    header = [key.replace("_", " ").title() for key in KEYS]
    rows = [[(row | {"references": dump(row["references"]), "date": day})[key] for key in KEYS] for row in ROWS]
    return [["My papers, spring list"], [], header, rows[0], [], *rows[1:]]


def separated(separator, **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(table(**options))
    return file.getvalue()


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in table(day=date(2024, 3, 5)):
        book.active.append(row)
    return saved(book.save)


def zipped(files):
    def save(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return saved(save)


LINES = "\n".join(map(json.dumps, ROWS))
FORMS = {
    "a.csv": separated(",", dump=repr),
    "excel.CSV": separated(";", day="5 March 2024").encode("utf-8-sig"),
    "a.tsv.gz": gzip.compress(separated("\t").encode("utf-16")),
    "a.xlsx": workbook(),
    "a.parquet": saved(lambda file: parquet.write_table(pyarrow.Table.from_pylist(ROWS), file)),
    "a.zip": zipped({"__MACOSX/._a.jsonl": "junk", "README.md": "Read me.", "logo.png": "png", "in/a.jsonl": LINES}),
    "a.tgz": d.tarball({"../../a.zip": zipped({"a.json": json.dumps(ROWS, indent=1)})}),
}


@pytest.mark.parametrize("name", FORMS)
def test_records_read_alike_in_every_kind_of_file(tmp_path, name):
    d.write(tmp_path, {name: FORMS[name], "clean.jsonl": LINES})
    found, clean = ([artifact for _, artifact in read("scientific", tmp_path / file)] for file in (name, "clean.jsonl"))
    assert found == clean


def test_other_column_names_are_mapped(tmp_path):
    file = d.write(tmp_path, {"a.csv": separated(",").replace("Related Work,", "Section Two,", 1)}) / "a.csv"
    assert "related_work" in read("scientific", file)[0].cause
    assert [a.id for _, a in read("scientific", file, columns={"related_work": "section two"})] == ["1", "2", "3"]
    assert "has no column 'nope'" in read("scientific", file, columns={"related_work": "nope"})[0].cause


def test_a_damaged_file_in_a_folder_costs_no_other(tmp_path):
    damaged = {
        f"bad.{suffix}": b"\x1f\x8b\x00" if suffix == "gz" else b"PK\x00\xff"
        for suffix in ["docx", "gz", "parquet", "pdf", "tar", "xlsx", "xml", "zip", "doc"]
    }
    items = read("scientific", d.write(tmp_path, damaged | {"good.jsonl": LINES}))
    assert sorted(item.file.rpartition("/")[2] for item in items if isinstance(item, BadRecord)) == sorted(damaged)
    assert len(items) == len(damaged) + 3
    assert not any("reader failed" in item.cause for item in items if isinstance(item, BadRecord))


@pytest.mark.parametrize("name", ["a.txt.gz", "a.zip", "deep.gz"])
def test_an_archive_cannot_expand_without_bound(tmp_path, name):
    content = bytes(80 * 2**20) if name != "deep.gz" else b"x"
    for _ in range(6 if name == "deep.gz" else 1):
        content = zipped({"a.txt": content}) if name == "a.zip" else gzip.compress(content, 1 + 8 * (len(content) > 9))
    (bad,) = read("scientific", d.write(tmp_path, {name: content}) / name)
    assert "unpacks to over" in bad.cause or "nested too deep" in bad.cause


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    def save(file):
        with tarfile.open(fileobj=file, mode="w") as archive:
            link = tarfile.TarInfo("a.jsonl")
            link.type, link.linkname = tarfile.SYMTYPE, str(ARTIFACTS)
            archive.addfile(link)

    assert read("scientific", d.write(tmp_path, {"a.tar": saved(save)}) / "a.tar") == []


cells = st.text('ab ,;"\n\té', min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_cells_come_back_whatever_the_separator(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *rows])
    found = [json.loads(raw.content) for raw in csv_records(io.BytesIO(file.getvalue().encode()), "a.csv")]
    assert found == [{"id": one, "text": other} for one, other in rows]


@given(
    st.lists(
        st.lists(st.tuples(st.integers(1, 3), st.integers(0, 999)), min_size=3, max_size=5), min_size=2, max_size=5
    )
)
def test_no_figure_of_a_table_is_lost_repeated_or_moved_past_another(shape):
    rows = [
        [
            Cell(at := sum(span for span, _ in row[:n]), at + span, str(value or ""))
            for n, (span, value) in enumerate(row)
        ]
        for row in shape
    ]
    text = " ".join(block.text for block in table_blocks(rows))
    assert text.replace("|", " ").split() == [cell.text for row in rows for cell in row if cell.text]


@given(
    st.lists(st.sampled_from(["<p>", "</p>", "<b>", "<br>", "<table><tr><td>", "</table>", "<div>", "\n\n", " word "]))
)
def test_no_markup_loses_a_word(pieces):
    text = "<body>" + "".join(pieces)
    assert " ".join(block.text for block in html_blocks(parse_html(text))).count("word") == text.count("word")
    assert " ".join(block.text for block in plain_blocks(text)).count("word") == text.count("word")


def test_a_sheet_of_notes_beside_the_table_is_passed_over():
    book = openpyxl.Workbook()
    book.active.append(["Exported from the library"])
    book.active.append(["Do not edit"])
    for row in (("id", "text"), ("a", "words")):
        (book["Table"] if "Table" in book else book.create_sheet("Table")).append(row)
    book.save(file := io.BytesIO())
    assert [json.loads(raw.content) for raw in xlsx_records(file.getvalue(), "a")] == [{"id": "a", "text": "words"}]
