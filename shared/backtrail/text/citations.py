"""Citations in the agent's own writing: document ids in square brackets."""

import re
from collections.abc import Container

from backtrail.text.markup import inert
from backtrail.text.words import one_line

_BRACKET = re.compile(r" ?\[([^\[\]\n]{1,600})\]")


def is_citable(document_id: str) -> bool:
    if document_id.isalnum():
        return len(document_id) <= 200
    return len(document_id) <= 200 and not {"[", "]"} & {*document_id} and inert(one_line(document_id)) == document_id


def cited_ids(text: str, known: Container[str] = ()) -> list[str]:
    """Everything cited, once each, in order. `known` lets an id that holds a comma stay whole."""
    found = []
    for content in _BRACKET.findall(text):
        parts = [content] if content in known else re.split("[,;]", content)
        found += [part.strip() for part in parts if part.strip()]
    return list(dict.fromkeys(found))


def without_citations(text: str) -> str:
    return _BRACKET.sub("", text)
