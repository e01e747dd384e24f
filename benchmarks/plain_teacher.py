"""The baseline: EviBack as its paper states it, written plainly, with concurrent calls."""

import asyncio
import json

import aiohttp

from backtrail.agent.rollouts import read_rollout
from backtrail.records.teacher import Rollout
from backtrail.scoring.answers import Spans, is_yes_no, token_f1

STAGE_A = """Judge whether the evidence answers the question. Use only the evidence.
Status S: it supports a complete answer. Status I: a needed fact, relation or link is missing. \
Status A: several incompatible answers remain.
Reply as JSON with a brief reason, the status, and the short answer span if there is one.

Question: {question}

Evidence:
{evidence}"""
STAGE_B = """The evidence was judged to answer the question. Align the answer's form with the reference answers. \
Use a reference's wording only if it occurs in the evidence.
Reply as JSON with a brief reason and the short answer.

Question: {question}

Evidence:
{evidence}

First answer: {answer}
Reference answers: {references}"""
FIELDS = {
    "reason": {"type": "string", "maxLength": 240},
    "status": {"enum": ["S", "I", "A"]},
    "answer": {"type": "string", "maxLength": 100},
}


class PlainTeacher:
    def __init__(self, session: aiohttp.ClientSession, url: str, model: str) -> None:
        self.session, self.url, self.model = session, url, model
        self.slots = asyncio.Semaphore(32)
        self.usage = dict.fromkeys(("calls", "prompt_tokens", "cached_tokens", "completion_tokens"), 0)

    async def ask(self, prompt: str, *fields: str) -> dict | None:
        properties = {name: FIELDS[name] for name in fields}
        schema = {"type": "object", "properties": properties, "required": fields, "additionalProperties": False}
        body = {
            "model": self.model,
            "messages": [{"role": "user", "content": prompt}],
            "temperature": 0,
            "max_tokens": 160,
            "response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}},
        }
        async with self.session.post(f"{self.url}/chat/completions", json=body, raise_for_status=True) as response:
            reply = await response.json()
        counts = reply["usage"] | (reply["usage"]["prompt_tokens_details"] or {}) | {"calls": 1}
        for name in self.usage:
            self.usage[name] += counts.get(name) or 0
        try:
            return json.loads(reply["choices"][0]["message"]["content"], strict=False)
        except ValueError:
            return None

    async def score(self, group: dict, rollout: dict) -> dict:
        question, references = group["question"], group["references"]
        episode = read_rollout(Rollout(**rollout), question)
        values = {"question": question, "evidence": "\n".join(episode.observations)}
        async with self.slots:
            first = await self.ask(STAGE_A.format(**values), "reason", "status", "answer")
            if first is None or first["status"] == "I":
                return {"status": first and "I", "teacher_answer": None, "reward": first and 0.0}
            prompt = STAGE_B.format(**values, answer=first["answer"], references=json.dumps(references))
            second = await self.ask(prompt, "reason", "answer")
        # The same rule for adopting Stage B's answer as ours, so that the two Gold-F1s mean the same.
        answers = [first["answer"]]
        if second and not is_yes_no(references) and Spans(episode.observations).holds(second["answer"]):
            answers.append(second["answer"])
        answer = max(answers, key=lambda text: token_f1(text, references))
        reward = 0.1 + 0.1 * bool(episode.answer) * token_f1(answer, references)
        return {"status": first["status"], "teacher_answer": answer, "reward": reward}
