"""Builds all-zero GRPO groups from question-answering data, with a real model's queries and real retrieval.

python -m benchmarks.teacher_groups QA_FOLDER URL OUT_FOLDER

Each rollout makes one search of five passages. Its label is I unless they hold every supporting passage that the
data set's authors marked. Its answer is sampled from the model without the evidence.
"""

import asyncio
import gzip
import json
import random
import sys
from itertools import islice
from pathlib import Path

from backtrail.formats.sources import entries_of
from backtrail.llm.prompts import Prompt
from backtrail.llm.replicas import connect
from backtrail.llm.request import Request
from backtrail.llm.server import Endpoint
from backtrail.llm.transport import Transport
from backtrail.scoring.answers import exact_match
from backtrail_tools.building import Recipe, index_of
from backtrail_tools.index import Index
from tests.support.pipeline import write_jsonl

SPLITS = {"calibration": (48, 2), "test": (40, 8)}
"""Questions, and rollouts for each. No question is in both."""


def questions(folder: Path) -> list[dict]:
    """NQ, HotpotQA, 2Wiki and MuSiQue in turn. A supporting passage is known by its text without white space."""

    def load(name: str) -> list[dict]:
        text = (gzip.decompress if name.endswith(".gz") else bytes)((folder / name).read_bytes())
        return [json.loads(line) for line in text.splitlines()] if ".jsonl" in name else json.loads(text)

    def by_title(row: dict) -> tuple:
        titles = {title for title, _ in row["supporting_facts"]}
        return row["question"], [row["answer"]], ["".join(text) for title, text in row["context"] if title in titles]

    def by_flag(row: dict) -> tuple:
        supporting = [part["paragraph_text"] for part in row["paragraphs"] if part["is_supporting"]]
        return row["question"], [row["answer"], *row["answer_aliases"]], supporting

    sets = [
        [(row["question"], row["answers"], [row["ctxs"][0]["text"]]) for row in load("nq_open_oracle.jsonl.gz")],
        [by_title(row) for row in load("hotpotqa_dev_distractor.json.gz")],
        [by_title(row) for row in load("2wiki_dev.json")],
        [by_flag(row) for row in load("musique_dev.jsonl.gz")],
    ]
    for rows in sets:
        random.Random(0).shuffle(rows)
    return [
        {"question": question, "references": references, "supporting": {"".join(text.split()) for text in supporting}}
        for turn in zip(*sets, strict=False)
        for question, references, supporting in turn
    ]


async def build_group(item: dict, size: int, model: Transport, index: Index) -> dict | None:
    async def sample(text: str, prefill: str) -> list[str]:
        prompt = Prompt(f"Question: {item['question']}\n{text}", prefill)
        request = Request.of(prompt, max_tokens=32, samples=size, temperature=1.0, stop=('"', "\n"))
        return [choice.text.strip() for choice in (await model.send(request)).choices]

    queries, answers = await asyncio.gather(
        sample("Write a search query that would find the answer.", 'Search query: "'),
        sample("Answer in a few words.", 'The answer is "'),
    )
    if any(exact_match(answer, item["references"]) for answer in answers):
        return None
    rollouts, labels = [], []
    for query, answer in zip(queries, answers, strict=True):
        hits = [index.passage(match.row) for match in islice(index.ranked(query, None, 5), 5)]
        before = f"<search> {query} </search>"
        found = "\n".join(f'Doc {rank}(Title: "{hit.title}") {hit.text}' for rank, hit in enumerate(hits, 1))
        observation = f"\n\n<information>{found}</information>\n\n"
        spans = [[len(before), len(before) + len(observation)]]
        rollouts.append({"text": f"{before}{observation}<answer> {answer} </answer>", "observation_spans": spans})
        labels.append("S" if item["supporting"] <= {"".join(hit.text.split()) for hit in hits} else "I")
    return {"question": item["question"], "references": item["references"], "rollouts": rollouts, "labels": labels}


async def main(folder: Path, url: str, out: Path) -> None:
    index = index_of(entries_of([folder / "passages.jsonl.gz"]), out / "indexes", Recipe())
    items = iter(questions(folder))
    async with connect(Endpoint(url)) as server:
        model = Transport(server)
        for split, (count, size) in SPLITS.items():
            groups: list[dict] = []
            while missing := count - len(groups):
                built = await asyncio.gather(*(build_group(next(items), size, model, index) for _ in range(missing)))
                groups += filter(None, built)
            write_jsonl(out / f"{split}.jsonl", groups)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
