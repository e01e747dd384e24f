"""Long documents."""

import pytest

from backtrail.errors import ToolError
from backtrail.records.document import Scope
from backtrail.records.trajectory import Action
from backtrail_verification.gates import tripped_gates
from tests.support.pipeline import CORPUS, Pipeline, read_jsonl, toolbox

FILLER = "Nothing much happens in this part of the book. "
TEXT = f"{FILLER * 200}The lighthouse keeper rowed to Skerry. {FILLER * 200}The lighthouse fell. {FILLER * 50}".strip()
OPEN = Scope()


@pytest.fixture
def book(tmp_path):
    return toolbox(tmp_path, [{"id": "book", "title": "A Book", "text": TEXT}, {"id": "note", "text": "A lighthouse."}])


async def test_a_hit_has_offsets_that_open_and_extract_honour(book):
    ((hit, other),) = await book.search(["lighthouse keeper"], OPEN, 5)
    assert (hit.id, other.id, other.start) == ("book", "note", None)
    assert "keeper" in TEXT[hit.start : hit.end]
    opened = await book.open("book", OPEN, 2000, hit.start)
    assert opened.text == f"{TEXT[hit.start : opened.end]} …"
    assert "keeper" in opened.text
    assert (await book.extract("book", "lighthouse", OPEN, hit.end)).text == "The lighthouse fell."
    assert (await book.extract("book", "fell", OPEN, hit.start, hit.end)).text == ""
    with pytest.raises(ToolError, match="ends at"):
        await book.open("book", OPEN, 10, len(TEXT) + 1)


async def test_following_the_ends_reads_the_whole_text(book):
    parts, start = [], 0
    while start is not None:
        parts.append((opened := await book.open("book", OPEN, 700, start)).text.removesuffix(" …"))
        start = opened.end
    assert "".join(parts) == TEXT


async def test_every_passage_is_hidden_with_its_document(book):
    for scope in (Scope(marks=("Skerry",)), Scope(hidden=("book",)), Scope(own_title="a book")):
        assert [[hit.id for hit in hits] for hits in await book.search(["lighthouse fell"], scope, 5)] == [["note"]]


async def test_a_quotation_may_run_across_passages(book):
    across = TEXT[TEXT.index("The lighthouse keeper") : TEXT.index("fell.") + 5]
    assert await book.holds([("A Book", across), ("A Book", "The lighthouse keeper swam")]) == [True, False]


async def test_an_agent_opens_a_long_document_where_it_was_found(tmp_path, artifacts):
    rows = [row | {"abstract": FILLER * 64 + row["abstract"]} for row in read_jsonl(CORPUS)]
    pipeline = Pipeline(toolbox(tmp_path, rows), context_tokens=32_768)
    trajectory, anchor = await pipeline.reconstruct(artifacts[0])
    starts = [step.arguments["start"] for step in trajectory.steps if "start" in step.arguments]
    searched = "".join(step.observation for step in trajectory.steps if step.action == Action.SEARCH)
    assert starts
    assert all(f"(start {start})" in searched for start in starts)
    assert tripped_gates(trajectory, anchor) == []
