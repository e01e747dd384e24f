import io
import json
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from backtrail.text import json_stream
from backtrail.text.json_stream import JsonStream

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a"\\\n{}[],é😀')
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab}"), inner), max_leaves=8)
objects = st.lists(st.dictionaries(st.text("ab"), values, max_size=3), max_size=5)


def records(text, block=2**18, most=10**6):
    with patch.object(json_stream, "_BLOCK", block):
        found = list(JsonStream(io.StringIO(text), most).records())
    return [json.loads(item) if isinstance(item, str) else str(item) for item in found]


@given(objects, st.sampled_from([None, 0, 2]), st.booleans(), st.integers(1, 40))
def test_an_array_gives_its_records_wherever_the_reads_fall(rows, indent, escaped, block):
    assert records(json.dumps(rows, indent=indent, ensure_ascii=escaped), block) == rows


@given(objects.filter(bool), st.data())
def test_an_array_that_is_cut_short_says_so(rows, data):
    text = json.dumps(rows, indent=2)
    *read, last = records(text[: data.draw(st.integers(1, len(text) - 1))], 7)
    assert isinstance(last, str)
    assert read == rows[: len(read)]


def test_a_bad_record_in_an_indented_array_costs_no_other():
    text = json.dumps([{"a": 1}, {"a": "BAD", "b": {"c": 1}}, {"a": "x" * 99}, {"a": 3}], indent=2)
    first, bad, long, last = records(text.replace('"BAD"', "oops"), 5, most=60)
    assert (first, "not valid JSON" in bad, "may hold 60" in long, last) == ({"a": 1}, True, True, {"a": 3})
