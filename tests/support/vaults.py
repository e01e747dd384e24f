"""Made-up cases, a scripted teacher whose mistakes depend on its prompts, and a scripted controller that reads them."""

import json
import math
import re
from random import Random

KINDS = {"plain": "S", "oblique": "S", "empty": "I", "rumoured": "I", "outdated": "I"}
WEIGHTS = (42, 8, 26, 12, 12)
HINTS = {"rumoured": "A rumour is no fact.", "outdated": "What once was need not be now."}
IDLE = ("Be careful.", "Think it over.", "Read every word.", "Be strict but fair.")
_TEXTS = {
    "plain": "{vault} holds old {item} coins.",
    "oblique": "{vault} holds, to put it obliquely, old {item} coins.",
    "empty": "{vault} holds its secrets.",
    "rumoured": "{vault} is rumoured: it holds old {item} coins.",
    "outdated": "{vault} is outdated: it holds old {item} coins.",
}


def groups(count=200, labelled=True, seed=0):
    """Every passage has the question's words, so overlap tells nothing."""
    random = Random(seed)
    for number in range(count):
        (kind,), vault, item = random.choices(list(KINDS), WEIGHTS), f"Vault{number}x", f"metal{random.randrange(999)}"
        rollout = {"evidence": [_TEXTS[kind].format(vault=vault, item=item)], "answer": "nothing"}
        group = {"question": f"What does {vault} hold?", "references": [item], "rollouts": [rollout]}
        yield group | ({"labels": [KINDS[kind]]} if labelled else {})


def _kind(text):
    signs = {"oblique": "obliquely", "empty": "its secrets", "rumoured": "is rumoured", "outdated": "is outdated"}
    return next((kind for kind, sign in signs.items() if sign in text), "plain")


class Teacher:
    """It believes what it is not warned of. Without a reference, it is also wordy and misses oblique evidence."""

    def first_token(self, messages):
        prompt = messages[-1]["content"]
        kind = _kind(prompt.partition("<passages>")[2].partition("</passages>")[0])
        enough = kind == "plain" or (kind in HINTS and HINTS[kind] not in prompt)
        return [("Yes", math.log(0.9 if enough else 0.1)), ("No", math.log(0.1 if enough else 0.9))]

    def text(self, messages, prefill, schema, sample):
        prompt = messages[-1]["content"]
        reference = re.search(r"(?m)^Reference answers?: (.*)", prompt)
        if schema:
            found = _kind(prompt) == "oblique" if "A first reader" in prompt else _kind(prompt) != "empty"
            return json.dumps({"reason": "So it seems.", "status": "S" if found else "I", "answer": reference[1]})
        if not prefill:
            return "It needs a fact."
        return (
            reference[1]
            if reference
            else [*re.findall(r"old \w+ coins", prompt), "unknown"][-2 + ("old" not in prompt)]
        )


def mended(status, shown, random):
    """The status question, with a warning of a failure that was shown, or else with idle words."""
    needed = [hint for kind, hint in HINTS.items() if f"is {kind}" in shown and hint not in status]
    return f"{status} {needed[0] if needed and random.random() < 0.6 else random.choice(IDLE)}"


class Controller:
    """It labels rightly. Once only oblique cases fail, it asks to open the gate."""

    def __init__(self):
        self.prompts = []

    def first_token(self, messages):
        return []

    def text(self, messages, prefill, schema, sample):
        self.prompts.append(prompt := messages[-1]["content"])
        if "label" in schema["properties"]:
            return json.dumps({"reason": "By the rules.", "label": KINDS[_kind(prompt)]})
        status, shown = (
            re.search(r"(?m)^- status \(.*?\): (.*)", prompt)[1],
            prompt.partition("Cases that it gets wrong")[2],
        )
        change = {"field": "status", "value": mended(status, shown, Random(prompt))}
        if (
            all(hint in status for hint in HINTS.values())
            and "disqualified" not in prompt.partition("\n- A second stage")[2]
        ):
            change = {"field": "gate", "value": "false"}
        return json.dumps({"hypothesis": f"It needs a new {change['field']}.", "changes": [change]})
