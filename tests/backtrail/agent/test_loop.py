from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.agent import answering, researching
from backtrail.agent.chat_actor import ChatActor
from backtrail.agent.execution import View
from backtrail.agent.formats import read_call, read_draft, turn
from backtrail.agent.loop import play_out
from backtrail.agent.tools import Call, Search
from backtrail.errors import ToolError
from backtrail.llm.model import Model
from backtrail.llm.transport import Transport
from backtrail.records.document import Scope
from backtrail.records.training import Assignment, Question
from backtrail.records.trajectory import Action, Step
from tests.support.pipeline import MemoryJournal
from tests.support.script import ScriptedBackend

FORMATS = st.sampled_from(["json", "react"])
PIECES = ["<tool_call>", "</tool_call>", "\nAction: ", "\nAction Input: ", "search", "[", "{", "}", '"\\ud800"']
PIECES += ['{"name": "search", "arguments": ', '{"query": ', '{"name": [], "arguments": {}}', '"a"', "1e999"]


class Turns:
    def __init__(self, *texts):
        self.texts, self.seen = iter(texts), []

    def first_token(self, messages):
        return []

    def text(self, messages, prefill, schema, sample):
        self.seen.append((messages[-1]["content"], prefill))
        return next(self.texts)


def actor_of(script):
    return ChatActor(Model(Transport(ScriptedBackend(script)), MemoryJournal()), 100)


def written(call_format, action, **arguments):
    return turn(Step(action=action, arguments=arguments), call_format)[0].content


@given(st.text(min_size=1), st.sampled_from([None, "A note."]), FORMATS)
def test_a_written_call_is_read_back(query, note, call_format):
    text = turn(Step(action=Action.SEARCH, arguments={"query": query}, note=note), call_format)[0].content
    assert (read_call(text, call_format), read_draft(text, call_format)) == ((note, Search(query=query)), None)


@given(st.lists(st.sampled_from(PIECES)).map("".join), FORMATS)
def test_any_turn_is_a_call_or_a_tool_error(text, call_format):
    with suppress(ToolError):
        assert isinstance(read_call(text, call_format)[1], Call)


@pytest.mark.parametrize("call_format", ["json", "react"])
async def test_only_a_call_that_can_be_made_is_valid(tools, call_format):
    ((hit, unshown),) = await tools.rank(["learning"], Scope(), 2)
    script = Turns(
        written(call_format, Action.SEARCH, query="learning"),
        written(call_format, Action.OPEN, id=unshown),
        written(call_format, Action.OPEN, id=hit)[:-3],
        written(call_format, Action.COMPARE, ids=[hit, unshown]),
        written(call_format, Action.OPEN, id=hit),
        "Final Answer:\nDone." if call_format == "react" else "Done.",
    )
    fields = {"system": "S", "task": "T", "domain": "scientific", "rubric": (), "scope": Scope(), "corpus": ""}
    task = researching.Researching(Assignment(call_format=call_format, **fields), tools, View(1, 8192))
    (play,) = await play_out([task], actor_of(script), 9)
    assert [step.action for step in task.transcript.steps] == ["search", "open"]
    assert (task.invalid_calls, researching.draft_of(play)) == (3, "Done.")
    assert f"no search has shown {unshown}" in script.seen[2][0]


async def test_a_served_actor_goes_on_in_its_own_message_after_the_tag_that_it_stopped_at():
    async def search(query):
        return f"All about {query}."

    script, question = (
        Turns("I will <answer> later. <search>rivers", "<answer>Nile"),
        Question(text="Q", references=("Nile",)),
    )
    (play,) = await play_out([answering.Answering(question, "{question}", search)], actor_of(script), 6)
    assert script.seen[1] == ("Q", f"{play.turns[0]}\n\n<information>All about rivers.</information>\n\n")
    assert answering.is_right(play)
