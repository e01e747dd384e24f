"""Reading other trainers' rollouts: what the actor wrote, and what the environment returned.

An actor can write anything, including evidence blocks of its own, so no text makes this fail. Only spans or
message roles say who wrote what. In flat text, blocks are marked as unvouched, and the caller decides.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backtrail.agent.passages import Passage, passages
from backtrail.records.teacher import ChatMessage, Rollout

_CLOSING = {
    "<information>": "</information>",
    "<tool_response>": "</tool_response>",
    "<|begin_of_documents|>": "<|end_of_documents|>",
}
_OPENING = re.compile("|".join(map(re.escape, _CLOSING)))
_BLOCK_TAG = re.compile("|".join(map(re.escape, [*_CLOSING, *_CLOSING.values()])))
_CALL_ENDS = ("</search>", "</tool_call>", "<|end_of_query|>")
_ACTION = re.compile(r"<think>|<search>|<tool_call>|<\|begin_of_query\|>|<answer>")
_RESUMES = re.compile(
    r"<think>|<search>|<tool_call>|<\|begin_of_query\|>|<answer>(?=[^<]*</answer>\s*(?:<[^<>]*>\s*)?$)"
)
_ASSISTANT_TURN = re.compile(r"<\|im_start\|>assistant|assistant<\|end_header_id\|>|\[/INST\]|<start_of_turn>model")
_CHAT_START = re.compile(r"<\|(?:im_start|begin_of_text|start_header_id)\|>|(?:<s>)? ?\[INST\]|<bos>|<start_of_turn>")
_QUESTION_LABEL = re.compile(r"(?:Question|User|Q): ?\n?", re.IGNORECASE)
_OTHER_TURN = re.compile(r"<\|im_start\|>(?:system|user)\b.*?(?:<\|im_end\|>|(?=<\|im_start\|>)|\Z)", re.DOTALL)
_CHAT_MARKUP = re.compile(r"<\|im_start\|>\w*|<\|start_header_id\|>\w*|<\|\w+\|>|</?think>|\[/?TOOL_RESULTS\]")
_INSTRUCTION = re.compile(
    r"(?:between|inside|within) <\w+> and </\w+>|For example, <answer> Beijing </answer>|<search> query </search>"
)


@dataclass(frozen=True)
class Episode:
    answer: str | None
    """The last answer that the actor closed; None if that is empty or there is none."""
    searches: int
    observations: Sequence[str]
    vouched: bool = True
    """False where the observations are blocks in flat text, which the actor may have written."""
    forged: bool = False
    """Whether the actor is known to have written an evidence block."""

    def passages(self) -> list[Passage]:
        return [passage for observation in self.observations for passage in passages(observation)]


def read_rollout(rollout: Rollout, question: str) -> Episode:
    if rollout.messages is not None:
        return _from_messages(rollout.messages)
    if rollout.text is None:
        return Episode((rollout.answer or "").strip() or None, 0, rollout.evidence or ())
    if rollout.observation_spans is None:
        return _from_flat_text(rollout.text, question)
    return _from_spans(rollout.text, sorted(rollout.observation_spans), question)


def _from_spans(text: str, spans: list[tuple[int, int]], question: str) -> Episode:
    if (
        spans
        and spans[0][0] == 0
        and not _OPENING.match(text.lstrip())
        and _holds_question(text[: spans[0][1]], question)
    ):
        start = spans.pop(0)[1]
    else:
        start = _prompt_end(text[: spans[0][0] if spans else None], question)
    written: list[str] = []
    observations: list[str] = []
    for begin, end in spans:
        written.append(text[start:begin])
        observations += _contents(text[begin:end])
        start = end
    return _episode([*written, text[start:]], observations)


def _from_flat_text(text: str, question: str) -> Episode:
    text = _INSTRUCTION.sub("", text[_prompt_end(text, question) :])
    written, observations, start = [], [], 0
    while opening := _OPENING.search(text, start):
        written.append(text[start : opening.start()])
        following = _OPENING.search(text, opening.end())
        limit, closing = following.start() if following else len(text), _CLOSING[opening[0]]
        if (end := text.find(closing, opening.end(), limit)) >= 0:
            start = end + len(closing)
        else:
            # A trainer that cuts a long observation takes its closing tag, so it ends where the actor resumes.
            resumed = _RESUMES.search(text, opening.end(), limit)
            start = end = resumed.start() if resumed else limit
        observations.append(text[opening.end() : end])
    return _episode([*written, text[start:]], observations, vouched=not observations)


def _from_messages(messages: Sequence[ChatMessage]) -> Episode:
    written: list[str] = []
    observations: list[str] = []
    tagged = False
    for message in messages:
        if message.role == "assistant":
            written.append(message.content)
        elif message.role in ("tool", "function", "ipython") or (
            written and _OPENING.search(_INSTRUCTION.sub("", message.content))
        ):
            observations += _contents(message.content)
        else:
            tagged |= "<answer>" in message.content
    episode = _episode(written, observations, calls=sum(len(message.tool_calls or ()) for message in messages))
    if tagged or not written or messages[-1].role != "assistant" or messages[-1].tool_calls:
        return episode
    # Where no prompt asks for tags and the actor uses none, ending the conversation closes the answer.
    final = written[-1].rpartition("</think>")[2].strip()
    if _ACTION.search(final) or any("<answer>" in text for text in written):
        return episode
    return Episode(final or None, episode.searches, observations, forged=episode.forged)


def _episode(written: Sequence[str], observations: Sequence[str], vouched: bool = True, calls: int = 0) -> Episode:
    # A log can hold further prompts, and an actor can echo one, example answer and all.
    own = [_without_prompts(text) for text in written]
    answer = next((found for text in reversed(own) if (found := last_between(text, "answer")) is not None), None)
    searches = calls + sum(text.count(end) for text in own for end in _CALL_ENDS)
    return Episode(answer or None, searches, observations, vouched, any(map(_OPENING.search, own)))


def _without_prompts(text: str) -> str:
    return _INSTRUCTION.sub("", _OTHER_TURN.sub("", text))


def last_between(text: str, tag: str) -> str | None:
    """What the last closed pair of such tags holds."""
    opening, closing = f"<{tag}>", f"</{tag}>"
    at = text.rfind(opening, 0, max(text.rfind(closing), 0))
    return None if at < 0 else text[at + len(opening) : text.index(closing, at)].strip()


def _contents(observation: str) -> Iterator[str]:
    """What the environment returned, without the tags and chat markup around it."""
    opening = _OPENING.search(observation)
    inside = observation[opening.start() :] if opening else observation
    end = inside.rfind(_CLOSING[opening[0]]) if opening else -1
    for piece in _BLOCK_TAG.split(inside[:end] if end >= 0 else inside):
        if piece := _CHAT_MARKUP.sub("", piece).strip():
            yield piece


def _holds_question(text: str, question: str) -> bool:
    return question.strip().rstrip("?").lower() in text.lower()


def _prompt_end(text: str, question: str) -> int:
    """Where the actor's own text starts, if the text begins with its prompt; otherwise 0."""
    start = text.lstrip()[:40]
    if _ACTION.match(start) or _OPENING.match(start):
        return 0
    asked = re.escape(question.strip().rstrip("?"))
    if _CHAT_START.match(start):
        # Worked examples come before the question, in assistant turns of their own.
        question_at = re.search(asked, text, re.IGNORECASE)
        turn = _ASSISTANT_TURN.search(text, question_at.start() if question_at else 0) or _ASSISTANT_TURN.search(text)
        if turn:
            return turn.end()
    # A base model's prompt has no markup. It shows the answer tags, and then asks the question.
    if "</answer>" not in text or not (label := _QUESTION_LABEL.search(text)):
        return 0
    labelled = re.compile(rf"{_QUESTION_LABEL.pattern}{asked}", re.IGNORECASE).search(text, label.start())
    return labelled.end() if labelled and "</answer>" in text[: labelled.start()] else 0
