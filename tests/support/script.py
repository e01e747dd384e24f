"""A stand-in for a language model. It answers each of our prompts from that prompt's own text."""

import json
import math
import re
import tomllib

from backtrail.llm.request import Choice, ModelInfo, Reply
from backtrail.records.usage import Usage
from backtrail.text.sentences import sentences
from backtrail.text.words import STOP_WORDS, segments, terms
from backtrail_verification.jobs import PROMPTS

PROBE = tomllib.loads((PROMPTS / "judge_probe.toml").read_text())


def content_words(text):
    return [word for word in re.findall(r"\b[a-z][a-z-]+\b", text) if word not in STOP_WORDS]


def paraphrase(text, marker="This paper"):
    """A sentence of the source with every sixth word left out, so that it is faithful and not a copy."""
    parts = sentences(text)
    sentence = next((part for part in parts if marker in part), parts[0])
    kept = [word for at, word in enumerate(re.findall(r"[A-Za-z][\w-]*", sentence)[2:26]) if at % 6 != 5]
    kept = [word for word in kept if word.lower() not in ("we", "our", "i")]
    while kept and kept[-1].lower() in STOP_WORDS:
        kept.pop()
    return " ".join(kept)


def field(name, text):
    return re.findall(rf"^{name}: (.*)$", text, re.MULTILINE)[-1]


def probe_answer(prompt):
    """The right answer, if this is one of the probe's questions."""
    for case in PROBE["claims"]:
        if case["passage"] in prompt:
            return any(text in prompt for text in case["true"])
    for case in PROBE["drafts"]:
        if case["task"] in prompt:
            return case["good"] in prompt and not any(text in prompt for text in case["missed"])
    return None


class Script:
    """`capable` says whether it can draft whole. `queries` are offered ahead of its own.

    If it is `discerning` it passes the judge's probe. To any other question it says yes with `agreement`.
    """

    def __init__(self, capable=False, agreement=0.9, queries=(), discerning=True):
        self.discerning = discerning
        self.capable = capable
        self.agreement = agreement
        self.queries = list(queries)
        self.conclusion = None

    def first_token(self, messages):
        yes = probe_answer(messages[-1]["content"]) if self.discerning else None
        yes = self.agreement if yes is None else 0.95 if yes else 0.05
        return [("Yes", math.log(yes)), ("No", math.log(1 - yes))]

    def text(self, messages, prefill, schema, sample):
        last, everything = messages[-1]["content"], "\n".join(message["content"] for message in messages)
        if schema:
            return json.dumps(self.structured(schema, last, everything, sample))
        if "Now write the draft" in last:
            return self.draft(everything) if self.capable else "Many papers exist [1]."
        if prefill == "The paper studies the problem of":
            return " " + " ".join(content_words(field("Abstract", last))[:4])
        if prefill == "The paragraph reviews prior work on":
            return " " + " ".join(content_words(last)[:3])
        if prefill == 'Query: "':
            theme = re.search(r"(?:area of|query about) (.*?)\.", last)[1]
            return self.query(theme, last, sample)
        if prefill == "The authors":
            return f" describe what {paraphrase(field('Abstract', last))}"
        if prefill == "The authors report that":
            return f" {paraphrase(field('Passage', last), 'Experiments')}"
        if prefill == "Both papers focus on":
            return f" {field('Both mention', last).split(';')[0]}"
        return self.other_domains(last, prefill, sample)

    def other_domains(self, last, prefill, sample):
        if prefill in ("The passage is about", "The document is about"):
            return " " + " ".join(content_words(last.replace("Title:", "").replace("Text:", ""))[:3])
        if prefill in ("The filing says that", "The source says that", "The source adds that"):
            return f" {paraphrase(field('Passage', last))}"
        if prefill == "Both sources focus on":
            return f" {field('Both mention', last).split(';')[0]}"
        if prefill == '检索词："':
            return " ".join([word for word in terms(last.partition("\n")[0]) if len(word) > 1][sample + 2 :: 4][:6])
        if prefill in ("其要点是：", "其中指出："):
            clause = re.findall("内容：(.*)", last)[0].partition("。")[0]
            return "".join(word for at, word in enumerate(segments(clause)[:30]) if at % 6 != 5).rstrip("的了和或")
        if prefill == "判决结果：":
            return self.conclusion or re.findall("判令(.*?)[。；]|$", last)[0] or "驳回诉讼请求"
        return "Yes"

    def query(self, theme, text, sample):
        if sample < len(self.queries):
            return self.queries[sample]
        return " ".join([theme, *content_words(text)[3 * sample :][:2]])

    def structured(self, schema, last, everything, sample):
        opened = opened_documents(everything)
        match schema["title"]:
            case "_Items":
                about = " ".join(content_words(last)[3:9])
                return {
                    "items": [{"category": "synthesis", "description": f"The review contrasts RUBRICMARK {about}."}]
                }
            case "Picks":
                ids = schema["properties"]["ids"]
                return {"ids": ids["items"].get("enum", [ids["items"].get("const")])[: ids["maxItems"]]}
            case "_Search":
                theme = re.search(r'search for the theme "(.*?)"', last)[1]
                return {
                    "note": f"I lack work on {theme}.",
                    "query": self.query(theme, " ".join(opened.values()), sample),
                }
            case "Outline":
                gathered = re.findall(r"^- (.*): (.*)$", last.partition("Outline the draft")[2], re.MULTILINE)
                return {"sections": [{"heading": h, "sources": ids.split(", "), "points": []} for h, ids in gathered]}
            case "_Calculation":
                new, old = re.findall(r"\| \$?([\d,]+) \| \$?([\d,]+) \|", everything)[-1]
                return {"expression": f"({new} - {old}) / {old} * 100"}
            case "Answer":
                return {"answer": "no" if self.discerning and probe_answer(last) is False else "yes"}
            case "_Score":
                return {"score": 8}
        ids = re.findall(r"\[(.*?)\]", last.rpartition("\n\n")[2])
        return {
            "note": f"It {paraphrase(opened[ids[0]])} [{ids[0]}]."
            if ids and ids[0] in opened
            else "I will search, read and write."
        }

    def draft(self, transcript):
        opened = opened_documents(transcript)
        outline = json.JSONDecoder().raw_decode(transcript[transcript.rindex('{"sections"') :])[0]
        return "\n\n".join(
            f"## {section['heading']}\n\n"
            + " ".join(f"One study {paraphrase(opened[i])} [{i}]." for i in section["sources"] if i in opened)
            for section in outline["sections"]
        )


def opened_documents(transcript):
    return dict(re.findall(r"\[([^\]\n]+)\] [^\n]*\n([^\[<\n][^\n]{80,})", transcript))


class ScriptedBackend:
    """A backend in this process that records every request."""

    def __init__(self, script=None, context_tokens=8192):
        self.script = script or Script()
        self.info = ModelInfo(name="scripted", identity="scripted@1", context_tokens=context_tokens, max_samples=64)
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        messages = [message.model_dump() for message in request.messages]
        choices = [
            Choice(
                text=self.script.text(messages, request.prefill, request.json_schema, sample),
                finish="stop",
                first_token=self.script.first_token(messages) if request.top_logprobs else (),
            )
            for sample in range(request.samples)
        ]
        return Reply(choices=choices, usage=Usage(calls=1, prompt_tokens=10, completion_tokens=len(choices)))
