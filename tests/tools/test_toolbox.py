import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.errors import ToolError
from backtrail.records.document import Scope
from tests.support.pipeline import toolbox

SECRET = " ".join(f"cache s{n}" for n in range(60))
OPEN = Scope()


def row(name, text="cache memory", **more):
    return {"id": name, "title": f"Paper {name}", "abstract": text, **more}


async def found(tools, query, scope=OPEN, top_k=10):
    return [hit.id for hit in (await tools.search([query], scope, top_k))[0]]


async def test_a_query_is_plain_words(tools):
    plain = await found(tools, "title dense retrieval")
    assert plain
    assert await found(tools, 'title:"dense" AND -(retrieval*^') == plain
    assert await found(tools, "the of") == await found(tools, "") == []


@given(query=st.text(max_size=60))
async def test_no_query_breaks_the_search(tools, query):
    assert len(await found(tools, query, top_k=3)) <= 3


async def test_hidden_documents_are_dropped_before_the_cut(tmp_path):
    rows = [row(f"later{n}", "cache cache", year=2024) for n in range(30)]
    rows += [row(f"copy{n}", SECRET) for n in range(30)]
    rows += [row("same-year", "cache and more words", year=2023), row("undated", "cache and yet more words here")]
    scope = Scope(not_after="2023-01-15", secrets=(SECRET,))
    assert sorted(await found(toolbox(tmp_path, rows), "cache", scope, top_k=2)) == ["same-year", "undated"]


@pytest.mark.parametrize(
    "planted",
    [
        row("own"),
        {"id": "x", "title": "THE OWN PAPER.", "abstract": "cache"},
        row("x", f"Padding. {SECRET[: len(SECRET) * 2 // 3]}"),
        row("x", " ".join(SECRET.split()[20:36])),
        row("x", " ".join(SECRET.split()[20:60]) + " filler" * 300),
        row("x", date="2023-01-16"),
    ],
    ids=["own id", "own title", "near copy", "short excerpt", "buried excerpt", "a day later"],
)
async def test_no_tool_returns_what_the_scope_hides(tmp_path, planted):
    tools = toolbox(tmp_path, [planted])
    scope = Scope(not_after="2023-01-15", own_id="own", own_title="The own paper", secrets=(SECRET,))
    assert await found(tools, "cache") == [planted["id"]]
    assert await found(tools, "cache", scope) == []
    with pytest.raises(ToolError):
        await tools.open(planted["id"], scope, 1000)
    with pytest.raises(ToolError):
        await tools.extract(planted["id"], "cache", scope)


async def test_a_source_that_the_artifact_quotes_stays_visible_unless_it_is_a_copy(tmp_path):
    tools = toolbox(tmp_path, [row("quoted", " ".join(SECRET.split()[:40])), row("impostor", SECRET)])
    assert await found(tools, "cache", Scope(secrets=(SECRET,), quotable=("quoted", "impostor"))) == ["quoted"]


async def test_authors_and_addresses_play_no_part_in_ranking(tmp_path):
    tools = toolbox(tmp_path, [row("a", authors="Jimmy Ba", url="arxiv"), row("b")])
    assert await found(tools, "jimmy ba arxiv") == []
    assert await found(tools, "cache") == ["a", "b"]


async def test_extract_reaches_past_the_part_that_open_shows(tmp_path):
    tools = toolbox(tmp_path, [row("long", "Filler words stand here. " * 200 + "Latency falls by half.")])
    opened = await tools.open("long", OPEN, 300)
    assert opened.text.endswith("here. …")
    assert len(opened.text) <= 302
    assert (await tools.extract("long", "latency", OPEN)).text == "Latency falls by half."
