"""How well each mode ranks, over HTTP, with the default models.

python -m benchmarks.retrieval_quality DATA FOLDER

The question-answering corpus is the passages of 100 HotpotQA questions, distractors included, and 1,500 of NQ.
"""

import csv
import json
import math
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import httpx

from benchmarks.passages import rows
from tests.support.command import Command
from tests.support.pipeline import write_jsonl

WAYS = {mode: {"mode": mode, "rerank": False} for mode in ("bm25", "dense", "hybrid")} | {"hybrid, reranked": {}}
Judged = dict[str, dict[str, int]]


def cranfield(folder: Path) -> Judged:
    texts, judged = {row["_id"]: row["text"] for row in rows(folder / "queries.jsonl")}, defaultdict(dict)
    for row in csv.DictReader((folder / "qrels/test.tsv").open(), delimiter="\t"):
        judged[texts[row["query-id"]]][row["corpus-id"]] = max(0, int(row["score"]))
    return judged


def question_sets(folder: Path, out: Path) -> tuple[Judged, Judged]:
    ids: dict[tuple[str, str], str] = {}

    def named(title: str, text: str) -> str:
        return ids.setdefault((title, text), str(len(ids)))

    nq = {
        row["question"]: {named(row["ctxs"][0]["title"], row["ctxs"][0]["text"]): 1}
        for row in rows(folder / "nq_open_oracle.jsonl.gz")
    }
    hotpot = {}
    for row in rows(folder / "hotpotqa_dev_distractor.json.gz")[:100]:
        own = {title: named(title, "".join(parts)) for title, parts in row["context"]}
        hotpot[row["question"]] = {own[title]: 1 for title, _ in row["supporting_facts"]}
    write_jsonl(out, ({"id": found, "title": title, "text": text} for (title, text), found in ids.items()))
    return dict(list(nq.items())[:100]), hotpot


def ndcg(found: list[str], grades: dict[str, int]) -> float:
    def gain(values: list[int]) -> float:
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(one, 0) for one in found]) / gain(sorted(grades.values(), reverse=True))


def recall(found: list[str], grades: dict[str, int]) -> float:
    return len(grades.keys() & found[:5]) / len(grades)


def main(data: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    command, (nq, hotpot) = Command(folder, None), question_sets(data / "qa", folder / "qa.jsonl")
    for name, path in (("cranfield", data / "retrieval/cranfield"), ("qa", folder / "qa.jsonl")):
        built = command("index", path, "--name", name, "--mode", "hybrid", "--rerank", timeout=3600)
        assert built.returncode == 0, built.stderr
    sets = {
        "Cranfield nDCG@10": ("cranfield", cranfield(data / "retrieval/cranfield"), ndcg),
        "NQ recall@5": ("qa", nq, recall),
        "HotpotQA recall@5": ("qa", hotpot, recall),
    }
    with command.serving("serve", "tools", "--corpus", "qa") as (url, _):
        for way, options in WAYS.items():
            result, started = {"way": way}, time.monotonic()
            for name, (corpus, judged, metric) in sets.items():
                body = {"corpus": corpus, "queries": list(judged), "topk": 12, **options}
                lists = httpx.post(f"{url}/retrieve", json=body, timeout=3600).raise_for_status().json()["result"]
                found = (list(dict.fromkeys(hit["id"] for hit in hits)) for hits in lists)
                result[name] = round(fmean(map(metric, found, judged.values())), 4)
            pace = sum(len(judged) for _, judged, _ in sets.values()) / (time.monotonic() - started)
            print(json.dumps(result | {"queries a second": round(pace, 1)}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
