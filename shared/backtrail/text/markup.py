"""Keeping outside text from being read as the markup of a chat, a prompt or a tool call."""

import re

_TAG = re.compile(r"<(?=/?[A-Za-z_|｜][^<>\s]{0,60}(?: [^<>]{0,60})?>)")
_BRACKETED_TOKEN = re.compile(r"\[(/?(?:INST|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS|SYSTEM_PROMPT|gMASK))\]")
_REACT_LABEL = re.compile(
    r"^([ \t]*(?:Thought|Action|Action Input|Observation|Final Answer)):", re.MULTILINE | re.IGNORECASE
)


def inert(text: str) -> str:
    """Swap in look-alike characters wherever the text could end a turn, close a tag or forge a call."""
    text = _BRACKETED_TOKEN.sub(r"(\1)", text)
    # Defusing an inner tag can expose an outer one, so a text that nests them loses every `<`.
    text = _TAG.sub("‹", text)
    return _REACT_LABEL.sub(r"\1꞉", text.replace("<", "‹") if _TAG.search(text) else text)
